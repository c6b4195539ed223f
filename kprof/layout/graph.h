/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function as blocks that can be put in any order, weighed by the profile. */
#pragma once

#include "kprof/safety/plan.h"

#define NO_BLOCK UINT32_MAX
#define SHORT_BRANCH 2
#define NEAR_JUMP 5
#define NEAR_COND_JUMP 6

/* A run of instructions with at most one branch whose encoding depends on the order. */
struct block {
	uint64_t addr;
	uint32_t first, end; /* its instructions, without the jump that led on from it */
	uint32_t size;	     /* without its branch */
	uint32_t next;	     /* the block that it falls into, or NO_BLOCK */

	const struct insn *branch; /* or NULL */
	uint32_t branch_at;	   /* the bytes before it */
	uint32_t taken;		   /* NO_BLOCK if it leaves the function */
	uint8_t shortest, longest;
	bool invertible;

	bool pinned; /* it must stay out of a cold part */
	uint64_t count, next_count, taken_count;
};

struct graph {
	const struct body *body;
	VEC(struct block) blocks; /* by address, so the entry is first */
	bool dead_end;		  /* the last block does not return and has nothing after it */
};

/* Returns REASON_NONE or why the function must stay. */
enum reason graph_build(struct graph *graph, const struct body *body);
/* Fills in the counts, scaled so that a sum over all blocks cannot overflow. */
void graph_weigh(struct graph *graph, const struct candidate *candidate, enum fdata_kind kind);
void graph_deinit(struct graph *graph);

/* The address after a block's last instruction. */
static inline uint64_t graph_block_end(const struct graph *graph, const struct block *block)
{
	return insn_end(&graph->body->insns.at[block->end - 1]);
}

/* The block that control reaches from @addr, through any jumps; or NO_BLOCK. */
uint32_t graph_block_from(const struct graph *graph, uint64_t addr);
