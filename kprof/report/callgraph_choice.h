/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses the part of all calls that a graph shows. */
#pragma once

#include "kprof/report/callgraph.h"

/*
 * Fills in the nodes and edges of @graph from @edges, which are sorted with the heaviest first. If
 * the options name functions, it grows from the nodes in @focus. The chosen edges lose their
 * counts.
 */
void callgraph_choose(struct callgraph *graph, dso_branch_vec *edges, const u64_vec *focus,
		      const struct callgraph_options *options);
