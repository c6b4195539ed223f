/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An order of a function's blocks: the branches that it needs, its size and its cost. */
#pragma once

#include "kprof/layout/graph.h"

/* In an order, it stands between the hot and the cold part. */
#define CUT (NO_BLOCK - 1)
/* The offset of a cold part until it has a place. No short branch gets there. */
#define COLD_BASE (1U << 28)
/* The cost of one count of the profile. Keeping a fall-through that the compiler chose gains 1. */
#define COST_UNIT 32

typedef VEC(uint32_t) order_vec;

struct placed_block {
	uint32_t offset;
	uint32_t goal;	 /* of its branch */
	uint32_t onward; /* of the jump that is added after it, or NO_BLOCK */
	uint8_t branch_length, jump_length;
	bool inverted;
	bool witnessed; /* it needs a jump that never runs; see layout.c */
};

struct layout {
	const struct graph *graph;
	uint32_t room;
	order_vec order; /* the entry first, and a dead end last */

	/* Set by layout_measure(). */
	struct placed_block *placed; /* for each block */
	uint32_t size, cold_size;
	uint32_t excess; /* the bytes by which it fails to fit; 0 if it can be used */
	uint64_t cost;	 /* taken branches and cache lines, as often as the profile has them */
};

/* Starts with the original order. */
void layout_init(struct layout *layout, const struct graph *graph, uint32_t room);
void layout_deinit(struct layout *layout);
void layout_measure(struct layout *layout);
/* The part of the cost that depends on the block that follows block @index. */
uint64_t layout_branch_cost(const struct graph *graph, uint32_t index, uint32_t following);

/*
 * Turns BOLT's order, which may not fit, into the best one that it finds within the room. Returns
 * REASON_NONE, or why the original is no worse.
 */
enum reason layout_fit(struct layout *layout, bool may_split);
