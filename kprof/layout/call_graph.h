/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An order of whole functions, from the calls between them. */
#pragma once

#include "kprof/layout/layout.h"

/*
 * Puts the measured @layouts, which are by address, in the order in which their hot parts should be
 * packed: each function after its main caller, and the code that runs most for its size first.
 * Calls with a count below @hot_count are left out.
 */
void call_graph_order(layout_vec *layouts, const struct plan *plan, uint64_t hot_count);
