// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives a function's blocks their counts, and infers the edges that a profile cannot state. */
#include "kprof/layout/graph.h"

#define COUNT_BITS 28
/* graph_weigh_by_samples() scales its counts up. */
#define SAMPLE_BITS 20
#define INFERENCE_ROUNDS 3

/* The block that holds @addr, or NULL for a jump between blocks. */
static struct block *block_at(const struct graph *graph, uint64_t addr)
{
	struct block *block = vec_floor(&graph->blocks, addr);

	return block && addr < graph_block_end(graph, block) ? block : NULL;
}

static bool is_entered_by_jump(const struct func *func, uint64_t addr)
{
	vec_for_each(insn, &func->insns)
		if (insn->target == addr)
			return true;
	return false;
}

static void add_edge(struct graph *graph, uint64_t from, uint64_t to, uint64_t count)
{
	const struct func *func = graph->func;
	struct block *block = block_at(graph, from);
	uint32_t target =
		graph->moves && func_is_internal(func, to) ? graph_block_from(graph, to) : NO_BLOCK;

	/* A patched jump is no edge of the graph, and its target must not be taken for cold. */
	if (target != NO_BLOCK)
		graph->blocks.at[target].count = MAX(graph->blocks.at[target].count, count);
	if (!block) {
		/* A profile has no edge into the jump of `jcc; jmp`, so we use the jump's count. */
		block = vec_floor(&graph->blocks, from);
		if (block && block->branch && graph_block_end(graph, block) == from &&
		    !is_entered_by_jump(func, from))
			block->next_count = MAX(block->next_count, count);
		return;
	}
	block->count = MAX(block->count, count);
	if (to == graph_block_end(graph, block))
		block->next_count += block->next == NO_BLOCK ? 0 : count;
	else if (func_is_internal(func, to) && block->taken != NO_BLOCK &&
		 graph_block_from(graph, to) == block->taken)
		block->taken_count += count;
}

static void count_blocks(struct graph *graph)
{
	AUTO_FREE uint64_t *inflow = xcalloc(graph->blocks.len, sizeof(*inflow));

	vec_for_each(block, &graph->blocks) {
		if (block->next != NO_BLOCK)
			inflow[block->next] += block->next_count;
		if (block->taken != NO_BLOCK)
			inflow[block->taken] += block->taken_count;
	}
	vec_for_each(block, &graph->blocks) {
		block->count = MAX(block->count, inflow[block - graph->blocks.at]);
		block->count = MAX(block->count, block->next_count + block->taken_count);
	}
}

/* An alternative or a conditional tail call may leave the block without an edge in the profile. */
static bool may_leave_unseen(const struct graph *graph, const struct block *block)
{
	for (uint32_t i = block->first; i < block->end; i++)
		if (func_jump_target(graph->func, &graph->func->insns.at[i]))
			return true;
	return false;
}

static void infer_fall_throughs(struct graph *graph)
{
	for (int round = 0; round < INFERENCE_ROUNDS; round++) {
		count_blocks(graph);
		vec_for_each(block, &graph->blocks) {
			if (block->next == NO_BLOCK || block->next_count || block->invertible)
				continue;
			block->next_count = block->count - block->taken_count;
			if (may_leave_unseen(graph, block))
				block->next_count =
					MIN(block->next_count, graph->blocks.at[block->next].count);
		}
	}
	count_blocks(graph);
}

void graph_weigh(struct graph *graph, const struct plan *plan, const struct func_profile *profile)
{
	enum fdata_kind kind = plan->profile->fdata.kind;
	uint64_t addr = graph->func->addr;
	int shift = 0;

	while (MAX(profile->weight, profile->calls) >> shift >>
	       (kind == FDATA_BRANCHES ? COUNT_BITS : SAMPLE_BITS))
		shift++;
	graph->count_shift = shift;
	if (graph->moves)
		graph->blocks.at[0].count = profile->calls >> shift;
	vec_for_each(each, &profile->edges) {
		const struct fdata_record *edge = *each;
		uint64_t from = addr + edge->from.offset, count = edge->count >> shift;
		struct block *block = block_at(graph, from);

		if (kind == FDATA_BRANCHES)
			add_edge(graph, from, addr + edge_internal_target(&plan->bound, edge),
				 count);
		else if (block)
			block->count += count;
	}
	if (kind == FDATA_BRANCHES)
		infer_fall_throughs(graph);
	else
		graph_weigh_by_samples(graph);
}
