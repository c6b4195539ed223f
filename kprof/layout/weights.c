// SPDX-License-Identifier: GPL-2.0-or-later
/* Lays a function's profile over its blocks, and infers the edges that no line can describe. */
#include "kprof/layout/graph.h"

#define COUNT_BITS 28
#define INFERENCE_ROUNDS 3

/* The block that holds @addr, or NULL for a jump between blocks. */
static struct block *block_at(const struct graph *graph, uint64_t addr)
{
	struct block *block = vec_floor(&graph->blocks, addr);

	return block && addr < graph_block_end(graph, block) ? block : NULL;
}

static bool is_entered_by_jump(const struct body *body, uint64_t addr)
{
	vec_for_each(insn, &body->insns)
		if (insn->target == addr)
			return true;
	return false;
}

static void add_line(struct graph *graph, uint64_t from, uint64_t to, uint64_t count)
{
	const struct body *body = graph->body;
	struct block *block = block_at(graph, from);

	if (!block) {
		/* `jcc; jmp` has no line into the jump, so the jump's own line stands for it. */
		block = vec_floor(&graph->blocks, from);
		if (block && block->branch && graph_block_end(graph, block) == from &&
		    !is_entered_by_jump(body, from))
			block->next_count = MAX(block->next_count, count);
		return;
	}
	block->count = MAX(block->count, count);
	if (to == graph_block_end(graph, block))
		block->next_count += block->next == NO_BLOCK ? 0 : count;
	else if (body_holds(body, to) && block->taken != NO_BLOCK &&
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

/* An alternative or a conditional tail call may take control elsewhere, with no line to say so. */
static bool may_leave_unseen(const struct graph *graph, const struct block *block)
{
	for (uint32_t i = block->first; i < block->end; i++)
		if (body_target(graph->body, &graph->body->insns.at[i]))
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

/* Samples give blocks only. A block's count is shared among its successors as theirs are. */
static void share_samples(struct graph *graph)
{
	vec_for_each(block, &graph->blocks)
		block->count = (block->count + block->end - block->first - 1) /
			       (block->end - block->first);
	vec_for_each(block, &graph->blocks) {
		uint64_t next = block->next == NO_BLOCK ? 0 : graph->blocks.at[block->next].count;
		uint64_t taken = block->invertible ? graph->blocks.at[block->taken].count : 0;

		if (next + taken) {
			block->taken_count = block->count * taken / (next + taken);
			block->next_count = block->count - block->taken_count;
		}
	}
}

void graph_weigh(struct graph *graph, const struct candidate *candidate, enum fdata_kind kind)
{
	uint64_t addr = graph->body->addr;
	int shift = 0;

	while (candidate->weight >> shift >> COUNT_BITS)
		shift++;
	vec_for_each(line, &candidate->lines) {
		uint64_t count = line->count >> shift;
		struct block *block = block_at(graph, addr + line->from);

		if (kind == FDATA_BRANCHES)
			add_line(graph, addr + line->from, addr + line->to, count);
		else if (block)
			block->count += count;
	}
	if (kind == FDATA_BRANCHES)
		infer_fall_throughs(graph);
	else
		share_samples(graph);
}
