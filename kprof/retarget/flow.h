/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries the counts on a function's edges over to its new control-flow graph. */
#pragma once

#include "kprof/retarget/match.h"

/* From block to block. For a new edge @way says which of the source's, or is 2 for a switch's. */
struct flow_edge {
	uint64_t addr; /* the source block */
	uint32_t to, way;
	uint64_t count, mispredicts;
};

typedef VEC(struct flow_edge) flow_edges;

#define WAY_SWITCH 2

/* Sorts @old and adds to @new, which may repeat an edge. Returns the part of @old that it kept. */
uint64_t flow_carry(const struct match *match, flow_edges *old, flow_edges *new);
