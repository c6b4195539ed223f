// SPDX-License-Identifier: GPL-2.0-or-later
/* Divides an order into a hot and a cold part. Within each part, the blocks keep their order. */
#include "kprof/layout/layout.h"

/* A cold part costs a symbol, so it has to take at least this many bytes out of the hot code. */
#define SPLIT_GAIN_MIN 16
/* A block that has run stays hot if it runs more than once in this many calls. */
#define SELDOM 4

static bool goes_cold(const struct graph *graph, uint32_t index, uint64_t rare_count)
{
	const struct block *block = &graph->blocks.at[index];

	/* That block must be the last of all. */
	if (graph->ends_in_noreturn && block == vec_last(&graph->blocks))
		return true;
	return !block->stays_hot && block->count <= MIN(rare_count >> graph->count_shift,
							graph->blocks.at[0].count / SELDOM);
}

static void swap_order(struct layout *layout, order_vec *other)
{
	order_vec old = layout->order;

	layout->order = *other;
	*other = old;
	layout_measure(layout);
}

void layout_split(struct layout *layout, uint64_t rare_count)
{
	AUTO_VEC order_vec other = { 0 };
	uint32_t whole_size = layout->size;

	if (layout->order.len < 2)
		return;
	for (int cold = 0; cold < 2; cold++) {
		vec_for_each(index, &layout->order)
			if (goes_cold(layout->graph, *index, rare_count) == cold)
				vec_push(&other, *index);
		if (!cold)
			vec_push(&other, COLD_START);
	}
	swap_order(layout, &other);
	if (layout->excess || !layout->cold_size || layout->size + SPLIT_GAIN_MIN > whole_size)
		swap_order(layout, &other);
}
