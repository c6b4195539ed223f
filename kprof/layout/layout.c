// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/layout.h"

/* The excess, in bytes, that we charge for a block or a branch that is in a forbidden place. */
#define MISPLACED 64

void layout_init(struct layout *layout, const struct graph *graph, uint32_t capacity)
{
	*layout = (struct layout){ .graph = graph,
				   .capacity = capacity,
				   .placed = xcalloc(graph->blocks.len, sizeof(*layout->placed)) };
	for (uint32_t i = 0; i < graph->blocks.len; i++)
		vec_push(&layout->order, i);
}

void layout_deinit(struct layout *layout)
{
	vec_free(&layout->order);
	free(layout->placed);
	layout->placed = NULL;
}

uint64_t layout_branch_cost(const struct graph *graph, uint32_t index, uint32_t following)
{
	if (index == COLD_START)
		return 0;

	const struct block *block = &graph->blocks.at[index];
	uint64_t cost = 0;

	if (block->next != following && block->next != NO_BLOCK)
		cost += block->next_count * COST_UNIT + (block->next == index + 1);
	if (block->invertible && block->taken != following)
		cost += block->taken_count * COST_UNIT;
	return cost;
}

/* Every branch starts short. */
static void choose_branches(struct layout *layout)
{
	const order_vec *order = &layout->order;

	for (size_t at = 0; at < order->len; at++) {
		uint32_t index = order->at[at];
		uint32_t following = at + 1 < order->len ? order->at[at + 1] : COLD_START;

		if (index == COLD_START)
			continue;

		const struct block *block = &layout->graph->blocks.at[index];
		struct placed_block *placed = &layout->placed[index];

		placed->inverted =
			block->invertible && block->next != following &&
			(block->taken == following || block->next_count > block->taken_count);
		placed->target = placed->inverted ? block->next : block->taken;
		placed->fallthrough = placed->inverted ? block->taken : block->next;
		if (placed->fallthrough == following)
			placed->fallthrough = NO_BLOCK;
		placed->branch_length = block->shortest;
		placed->jump_length = placed->fallthrough == NO_BLOCK ? 0 : SHORT_BRANCH;
		placed->has_kprobe_guard = false;
		layout->cost += layout_branch_cost(layout->graph, index, following);
	}
}

static uint32_t length_of(const struct layout *layout, uint32_t index)
{
	const struct placed_block *placed = &layout->placed[index];

	return layout->graph->blocks.at[index].size + placed->branch_length + placed->jump_length;
}

static void assign_offsets(struct layout *layout, uint32_t cold_guards)
{
	uint32_t offset = 0;

	layout->size = layout->cold_size = 0;
	vec_for_each(index, &layout->order) {
		if (*index == COLD_START) {
			layout->size = offset;
			offset = COLD_BASE + cold_guards;
		} else {
			layout->placed[*index].offset = offset;
			offset += length_of(layout, *index);
		}
	}
	if (layout->size)
		layout->cold_size = offset - COLD_BASE;
	else
		layout->size = offset;
}

static bool reaches(int64_t from, int64_t to)
{
	return to - from == (int8_t)(to - from);
}

static bool branch_reaches(const struct layout *layout, uint32_t index)
{
	const struct block *block = &layout->graph->blocks.at[index];
	const struct placed_block *placed = &layout->placed[index];
	uint32_t end = placed->offset + block->branch_at + SHORT_BRANCH;

	if (placed->target != NO_BLOCK)
		return reaches(end, layout->placed[placed->target].offset);
	return reaches(end, (int64_t)(block->branch->target - layout->graph->func->addr));
}

/* Lengthens what does not reach. @stuck counts the branches that cannot grow. */
static bool grow_branches(struct layout *layout, uint32_t *stuck)
{
	bool grew = false;

	*stuck = 0;
	for (uint32_t i = 0; i < layout->graph->blocks.len; i++) {
		struct placed_block *placed = &layout->placed[i];

		if (placed->jump_length == SHORT_BRANCH &&
		    !reaches(placed->offset + length_of(layout, i),
			     layout->placed[placed->fallthrough].offset)) {
			placed->jump_length = NEAR_JUMP;
			grew = true;
		}
		if (placed->branch_length != SHORT_BRANCH || branch_reaches(layout, i))
			continue;
		placed->branch_length = layout->graph->blocks.at[i].longest;
		if (placed->branch_length == SHORT_BRANCH)
			++*stuck;
		else
			grew = true;
	}
	return grew;
}

static bool is_cold(const struct layout *layout, uint32_t index)
{
	return layout->placed[index].offset >= COLD_BASE;
}

/*
 * Sets the flag of the blocks that the other part jumps to, or clears that of the blocks that their
 * own part jumps to.
 */
static void mark_entered(struct layout *layout, bool from_other_part)
{
	for (uint32_t i = 0; i < layout->graph->blocks.len; i++) {
		const struct placed_block *placed = &layout->placed[i];
		bool lasting = from_other_part || layout->graph->blocks.at[i].invertible;
		uint32_t targets[] = { placed->fallthrough, lasting ? placed->target : NO_BLOCK };

		for (size_t j = 0; j < ARRAY_SIZE(targets); j++)
			if (targets[j] != NO_BLOCK &&
			    (is_cold(layout, i) != is_cold(layout, targets[j])) == from_other_part)
				layout->placed[targets[j]].has_kprobe_guard = from_other_part;
	}
}

/* Whether block @previous ends in an instruction that holds all five bytes of a probe. */
static bool ends_long(const struct layout *layout, uint32_t previous)
{
	const struct graph *graph = layout->graph;
	const struct block *block = &graph->blocks.at[previous];
	const struct placed_block *placed = &layout->placed[previous];
	const struct insn *last = &graph->func->insns.at[block->end - 1];
	uint32_t target = placed->jump_length ? placed->fallthrough : placed->target;

	/* A branch to the other part is sure to be long. */
	if (placed->jump_length || (last == block->branch && block->invertible))
		return is_cold(layout, target) != is_cold(layout, previous);
	return block->ends_in_long_insn;
}

/*
 * An optimised kprobe overwrites five bytes, unless a jump leads into them. can_optimize() in
 * arch/x86/kernel/kprobes/opt.c sees jumps within one symbol only, and so misses those of a
 * function's other part. A block that the other part enters therefore gets a guard: a jump to it
 * that never runs, placed after the hot part or before the cold one. So does a cold block that any
 * other code enters. It needs none if it is the first of its part, or follows a long instruction.
 */
static void find_kprobe_guards(struct layout *layout, uint32_t bytes[2])
{
	const struct graph *graph = layout->graph;
	uint32_t previous = COLD_START;

	for (uint32_t i = 0; i < graph->blocks.len; i++)
		layout->placed[i].has_kprobe_guard =
			graph->blocks.at[i].is_side_entry && is_cold(layout, i);
	mark_entered(layout, true);
	mark_entered(layout, false);
	vec_for_each(index, &layout->order) {
		if (*index != COLD_START) {
			struct placed_block *placed = &layout->placed[*index];

			if (!graph->needs_kprobe_guards || previous == COLD_START ||
			    ends_long(layout, previous))
				placed->has_kprobe_guard = false;
			bytes[is_cold(layout, *index)] += placed->has_kprobe_guard ? NEAR_JUMP : 0;
			if (is_cold(layout, *index) && graph->blocks.at[*index].stays_hot)
				layout->excess += MISPLACED;
		}
		previous = *index;
	}
}

/*
 * Kernel code is rarely still in the cache, so we count each cache line once for each call that
 * needs it.
 */
uint64_t layout_line_cost(const struct layout *layout, uint64_t entry)
{
	const struct graph *graph = layout->graph;
	uint64_t calls = MAX(graph->blocks.at[0].count, 1), cost = 0, line = 0, heat = 0;

	vec_for_each(index, &layout->order) {
		if (*index == COLD_START || !graph->blocks.at[*index].count)
			continue;

		const struct placed_block *placed = &layout->placed[*index];
		uint64_t count = MIN(graph->blocks.at[*index].count, calls);
		uint64_t start = entry % CACHE_LINE + placed->offset;
		uint64_t last = (start + length_of(layout, *index) - 1) / CACHE_LINE;

		if (start / CACHE_LINE != line)
			heat = 0;
		cost += MAX(heat, count) - heat + (last - start / CACHE_LINE) * count;
		heat = last == start / CACHE_LINE ? MAX(heat, count) : count;
		line = last;
	}
	return cost * COST_UNIT;
}

void layout_measure(struct layout *layout)
{
	uint32_t guards[2] = { 0 }, stuck;

	layout->cost = layout->excess = 0;
	choose_branches(layout);
	if (layout->order.len > layout->graph->blocks.len) {
		assign_offsets(layout, 0);
		find_kprobe_guards(layout, guards);
	}
	do
		assign_offsets(layout, guards[1]);
	while (grow_branches(layout, &stuck));
	layout->size += guards[0];
	layout->excess += layout->size - MIN(layout->size, layout->capacity) + stuck * MISPLACED;
	layout->cost +=
		layout_line_cost(layout, layout->graph->moves ? 0 : layout->graph->func->addr);
}
