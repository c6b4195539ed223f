// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Estimates the counts of blocks and edges from plain samples. A short block often has no sample
 * although it runs, so each estimate leans on those of the neighbours. Where there is little
 * evidence, it leans on the compiler's order: an order that is built on noise is worse than that.
 */
#include "kprof/layout/graph.h"

/* These are tuned with `make bench-samples`. */
#define ROUNDS 10
/* The neighbours' counts weigh as much as the samples of this many instructions. */
#define NEIGHBOUR_INSNS 10
/* The compiler's choice of a fall-through weighs as much as this many samples of the function. */
#define COMPILER_SAMPLES 10
/* A function with fewer samples keeps its order, and stays whole. */
#define FEWEST_SAMPLES 20
/* One sample for each instruction gives a count of this. */
#define COUNT_SCALE 256

struct estimate {
	double samples, insns;
	double count, next_count, taken_count;
	double inflow, outflow; /* the count, as the blocks before and after it imply */
	uint32_t predecessors;
};

static uint32_t taken_block(const struct block *block)
{
	return block->invertible ? block->taken : NO_BLOCK;
}

/* The share of a conditional branch's count that falls through. */
static double next_share(const struct estimate *all, const struct block *block,
			 const struct estimate *own, double doubt)
{
	const struct estimate *next = &all[block->next], *taken = &all[block->taken];
	double next_count = next->count, taken_count = taken->count;

	/* A block that others lead to as well has only what the other way leaves. */
	if (next->predecessors == 1 && taken->predecessors > 1)
		taken_count = MIN(taken_count, MAX(own->count - next_count, 0));
	else if (taken->predecessors == 1 && next->predecessors > 1)
		next_count = MIN(next_count, MAX(own->count - taken_count, 0));

	double share = next_count + taken_count > 0 ? next_count / (next_count + taken_count) : 1;

	return share + doubt * (1 - share);
}

static void divide_counts(const struct graph *graph, struct estimate *all, double doubt)
{
	vec_for_each(block, &graph->blocks) {
		struct estimate *own = &all[block - graph->blocks.at];
		bool two_ways = block->next != NO_BLOCK && taken_block(block) != NO_BLOCK;

		own->inflow = 0;
		own->next_count = own->count * (two_ways ? next_share(all, block, own, doubt) :
							   block->next != NO_BLOCK);
		own->taken_count = two_ways ? own->count - own->next_count : 0;
	}
	vec_for_each(block, &graph->blocks) {
		const struct estimate *own = &all[block - graph->blocks.at];

		if (block->next != NO_BLOCK)
			all[block->next].inflow += own->next_count;
		if (taken_block(block) != NO_BLOCK)
			all[block->taken].inflow += own->taken_count;
	}
}

/* The part of a block's count that is due to an edge into it. */
static double due_to(const struct estimate *target, double edge_count)
{
	return target->inflow > 0 ? target->count * edge_count / target->inflow :
				    target->count / target->predecessors;
}

static void smooth_counts(const struct graph *graph, struct estimate *all)
{
	vec_for_each(block, &graph->blocks) {
		struct estimate *own = &all[block - graph->blocks.at];

		own->outflow = block->next == NO_BLOCK ? own->count :
							 due_to(&all[block->next], own->next_count);
		if (block->next != NO_BLOCK && taken_block(block) != NO_BLOCK)
			own->outflow += due_to(&all[block->taken], own->taken_count);
	}
	for (size_t i = 0; i < graph->blocks.len; i++) {
		struct estimate *own = &all[i];
		double implied =
			i && own->predecessors ? (own->inflow + own->outflow) / 2 : own->outflow;

		own->count =
			(own->samples + NEIGHBOUR_INSNS * implied) / (own->insns + NEIGHBOUR_INSNS);
	}
}

static void weigh_evenly(struct graph *graph, double samples)
{
	uint64_t count = 1 + (uint64_t)(samples * COUNT_SCALE / (double)graph->func->insns.len);

	vec_for_each(block, &graph->blocks) {
		block->count = count;
		block->next_count = block->next == block - graph->blocks.at + 1 ? count : 0;
	}
}

void graph_weigh_by_samples(struct graph *graph)
{
	AUTO_FREE struct estimate *all = xcalloc(graph->blocks.len, sizeof(*all));
	double samples = 0;

	vec_for_each(block, &graph->blocks) {
		struct estimate *own = &all[block - graph->blocks.at];

		own->samples = (double)block->count;
		own->insns = MAX(block->end - block->first, 1);
		own->count = own->samples / own->insns;
		samples += own->samples;
		if (block->next != NO_BLOCK)
			all[block->next].predecessors++;
		if (taken_block(block) != NO_BLOCK)
			all[block->taken].predecessors++;
	}

	if (samples < FEWEST_SAMPLES) {
		weigh_evenly(graph, samples);
		return;
	}

	for (int round = 0; round < ROUNDS; round++) {
		divide_counts(graph, all, 0);
		smooth_counts(graph, all);
	}
	divide_counts(graph, all, COMPILER_SAMPLES / (COMPILER_SAMPLES + samples));
	vec_for_each(block, &graph->blocks) {
		const struct estimate *own = &all[block - graph->blocks.at];

		block->count = (uint64_t)(own->count * COUNT_SCALE);
		block->next_count = (uint64_t)(own->next_count * COUNT_SCALE);
		block->taken_count = (uint64_t)(own->taken_count * COUNT_SCALE);
	}
}
