/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function as blocks that can be put in any order, with counts from the profile. These differ
 * from the blocks that BOLT cuts: internal jumps are left out, and code that must stay together is
 * one block.
 */
#pragma once

#include "arch/x86/encode.h"
#include "kprof/safety/plan.h"

/* Consecutive instructions, with at most one branch whose encoding depends on the order. */
struct block {
	uint64_t addr;
	uint32_t first,
		end;   /* indexes of its instructions; an internal jump after them is left out */
	uint32_t size; /* without its branch */
	uint32_t next; /* the block that it falls into, or NO_BLOCK */

	const struct insn *branch; /* or NULL */
	uint32_t branch_at;	   /* the bytes before it */
	uint32_t taken;		   /* NO_BLOCK if it leaves the function */
	uint8_t shortest, longest;
	bool invertible;

	bool ends_in_long_insn; /* of five bytes or more, which the boot does not replace */
	bool is_side_entry;	/* other code jumps to it */
	bool stays_hot;		/* it may not go to a cold part */
	uint64_t count, next_count, taken_count;
};

struct graph {
	const struct func *func;
	bool moves;		  /* the function goes to another section */
	bool needs_kprobe_guards; /* if it is split */
	VEC(struct block) blocks; /* by address, so the entry is first */
	int count_shift;	  /* the counts are those of the profile, shifted right by this */
	bool ends_in_noreturn;	  /* the last block ends in a call or trap that never returns */
};

/* Returns SKIP_NONE or why the function must stay. */
enum skip_reason graph_build(struct graph *graph, const struct safety *safety,
			     const struct func *func, bool moves);
/* The graph of a function that moves as it is: one block. */
void graph_build_whole(struct graph *graph, const struct func *func);
/* Fills in the counts, scaled so that a sum over all blocks cannot overflow. */
void graph_weigh(struct graph *graph, const struct plan *plan, const struct func_profile *profile);
/* The last step of that for plain samples, which @graph has as the counts of its blocks. */
void graph_weigh_by_samples(struct graph *graph);
void graph_deinit(struct graph *graph);

/* The address after a block's last instruction. */
static inline uint64_t graph_block_end(const struct graph *graph, const struct block *block)
{
	return insn_end(&graph->func->insns.at[block->end - 1]);
}

/* The block that control reaches from @addr, through any jumps; or NO_BLOCK. */
uint32_t graph_block_from(const struct graph *graph, uint64_t addr);
