/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An order of a function's blocks: the branches that it needs, its size and its cost. */
#pragma once

#include "kprof/layout/graph.h"

#define CACHE_LINE 64
/* In an order, it stands between the hot and the cold part. */
#define COLD_START (NO_BLOCK - 1)
/* The offset of a cold part until it has an address. It is out of reach of every short branch. */
#define COLD_BASE (1U << 28)
/* The cost of one count of the profile. Keeping a fall-through that the compiler chose gains 1. */
#define COST_UNIT 32

typedef VEC(uint32_t) order_vec;

struct placed_block {
	uint32_t offset;
	uint32_t target;      /* the block that its branch leads to */
	uint32_t fallthrough; /* the block that an added jump leads to, or NO_BLOCK */
	uint8_t branch_length, jump_length;
	bool inverted;
	bool has_kprobe_guard; /* see find_kprobe_guards() */
};

struct layout {
	const struct graph *graph;
	uint32_t capacity;
	order_vec order; /* the entry first, and last a block that ends in a noreturn call */

	/* Set by layout_measure(). */
	struct placed_block *placed; /* for each block */
	uint32_t size, cold_size;
	uint32_t excess; /* the bytes by which it is too large; 0 if it can be used */
	uint64_t cost;	 /* taken branches and cache lines, as often as the profile has them */
};

typedef VEC(struct layout *) layout_vec;

/* Starts with the original order. */
void layout_init(struct layout *layout, const struct graph *graph, uint32_t capacity);
void layout_deinit(struct layout *layout);
void layout_measure(struct layout *layout);
/* The part of the cost that comes from cache lines, if the function starts at @entry. */
uint64_t layout_line_cost(const struct layout *layout, uint64_t entry);
/* The part of the cost that depends on the block that follows block @index. */
uint64_t layout_branch_cost(const struct graph *graph, uint32_t index, uint32_t following);

/*
 * Turns BOLT's order, which may be too large, into the best one that it finds within the capacity.
 * Returns SKIP_NONE, or why the function stays as it is. A function that moves has no limit on its
 * size.
 */
enum skip_reason layout_shrink(struct layout *layout);
/*
 * After that, for a function that moves: makes a cold part of the blocks that never ran, or ran at
 * most @rare_count times and seldom for this function, if the hot part gets smaller by it.
 */
void layout_split(struct layout *layout, uint64_t rare_count);
