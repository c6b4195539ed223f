/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What counts as hot in one profile. Its counts mean something only beside each other. */
#pragma once

#include "kprof/layout/layout.h"

struct hotness {
	uint64_t
		rare; /* the blocks with at most this count are a negligible part of all that ran */
	uint64_t hot; /* from this count on, code is worth some padding and a place by its caller */
};

struct hotness hotness_measure(const layout_vec *layouts);
