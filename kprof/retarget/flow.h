/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves the counts on a function's edges to its new control-flow graph. */
#pragma once

#include "kprof/retarget/match.h"

/*
 * An edge between blocks. For a new edge, @way picks one of the source's successors or is
 * WAY_SWITCH.
 */
struct flow_edge {
	uint64_t addr; /* the source block */
	uint32_t to, way;
	uint64_t count, mispredicts;
};

typedef VEC(struct flow_edge) flow_edges;

#define WAY_SWITCH 2

/* Sorts @old and adds to @new, which may repeat an edge. Returns the part of @old that it kept. */
uint64_t flow_remap(const struct block_match *match, flow_edges *old, flow_edges *new);
