// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A gap in the flow of counts would mislead the layout. So we follow what leaves a paired block
 * through the old function to the next paired blocks, and send it to their partners along the
 * cheapest path through the new function. Code that was inserted on a hot path thus becomes hot.
 */
#include "kprof/retarget/flow.h"

#define EXIT NO_BLOCK
/* How far flow is followed among old blocks that have no partner. */
#define FOLLOW_STEPS_MAX 256
/* The costs of a step along a new path. */
#define COST_BLOCK 2
#define COST_JUMP 1	 /* a compiler lets the likely way fall through */
#define COST_OTHER_WAY 6 /* leaving the first block by another way than the old edge */
#define COST_CALL 16	 /* a call that the old function was not seen to make */
#define COST_PAIRED 8	 /* that block's own counts do not include this flow */
#define COST_NEVER 32	 /* a trap, or a block that was never run */
#define COST_LIMIT 96
#define SEARCH_MAX 512 /* blocks */

/* The flow at a block. In a search, it is the cost of getting there and the step that led there. */
struct visit {
	uint32_t block, way;
	uint64_t amount;
	size_t previous;
	bool done;
};

typedef VEC(struct visit) visits;

struct router {
	const struct block_match *match;
	const flow_edges *old;
	flow_edges *new;
	bool *ran; /* for each old block */
};

static uint64_t share(uint64_t amount, uint64_t part, uint64_t whole)
{
	return whole ? (unsigned __int128)amount * part / whole : 0;
}

static struct visit *visit_of(visits *list, uint32_t block, uint64_t initial)
{
	vec_for_each(visit, list)
		if (visit->block == block)
			return visit;
	vec_push(list, (struct visit){ .block = block, .amount = initial });
	return vec_last(list);
}

static bool is_sink(const struct router *router, uint32_t block)
{
	return block == EXIT || router->match->new_of[block] != NO_BLOCK;
}

/*
 * Divides the flow at an old block in proportion to its edges. If it has none, the function
 * returned.
 */
static void pass_on(const struct router *router, visits *flow, uint32_t block, uint64_t amount)
{
	uint64_t total = 0;

	vec_for_range(edge, router->old, block, block + 1ULL)
		total += edge->count;
	if (!total)
		visit_of(flow, EXIT, 0)->amount += amount;
	vec_for_range(edge, router->old, block, block + 1ULL)
		visit_of(flow, edge->to, 0)->amount += share(amount, edge->count, total);
}

/* Leaves in @flow the proportions in which what enters @start reaches paired blocks. */
static uint64_t find_sinks(const struct router *router, visits *flow, uint32_t start)
{
	uint64_t arrived = 0;

	visit_of(flow, start, UINT32_MAX);
	for (int step = 0; step < FOLLOW_STEPS_MAX; step++) {
		struct visit *most = NULL;

		vec_for_each(visit, flow)
			if (!is_sink(router, visit->block) &&
			    visit->amount > (most ? most->amount : 0))
				most = visit;
		if (!most)
			break;

		uint64_t amount = most->amount;

		most->amount = 0;
		pass_on(router, flow, most->block, amount);
	}
	vec_for_each(visit, flow) {
		if (!is_sink(router, visit->block))
			visit->amount = 0;
		arrived += visit->amount;
	}
	return arrived;
}

static uint64_t cost_through(const struct router *router, uint32_t block)
{
	const struct hashed_block *it = &router->match->new->blocks.at[block];
	uint32_t partner = router->match->old_of[block];

	if (partner != NO_BLOCK)
		return router->ran[partner] ? COST_PAIRED : COST_NEVER;
	if (it->traps || it->calls)
		return it->traps ? COST_NEVER : COST_CALL;
	return block_is_empty(it) ? 0 : COST_BLOCK;
}

static bool returns(const struct hashed_block *block)
{
	return !block->traps && (!block->ways || (block->ways == 1 && block->next[0] == NO_BLOCK));
}

static void reach_successors(const struct router *router, visits *search, size_t index,
			     struct visit from)
{
	const struct hashed_block *block = &router->match->new->blocks.at[from.block];
	uint64_t cost = index ? from.amount + cost_through(router, from.block) : 0;

	for (uint32_t way = 0; way < block->ways && cost <= COST_LIMIT; way++) {
		uint32_t next = block->next[way];
		uint64_t total = cost + (next == from.block + 1 ? 0 : COST_JUMP);

		if (next == NO_BLOCK)
			continue;

		struct visit *visit = visit_of(search, next, UINT64_MAX);

		if (total < visit->amount)
			*visit = (struct visit){ next, way, total, index, false };
	}
}

/* Dijkstra's search. The first visit stands for the start, to which a loop may come back. */
static const struct visit *find_path(const struct router *router, visits *search, uint32_t from,
				     uint32_t way, uint32_t target)
{
	vec_push(search, (struct visit){ .block = NO_BLOCK, .done = true });
	reach_successors(router, search, 0, (struct visit){ .block = from });
	vec_for_each(visit, search)
		if (visit->way != way && visit->block != target)
			visit->amount += COST_OTHER_WAY;
	while (search->len < SEARCH_MAX) {
		struct visit *best = NULL;

		vec_for_each(visit, search)
			if (!visit->done && (!best || visit->amount < best->amount))
				best = visit;
		if (!best || best->block == target ||
		    (target == EXIT && returns(&router->match->new->blocks.at[best->block])))
			return best;
		best->done = true;
		reach_successors(router, search, best - search->at, *best);
	}
	return NULL;
}

/* The mispredictions stay with the first branch of the path. */
static bool route(const struct router *router, uint32_t from, uint32_t way, uint32_t target,
		  uint64_t count, uint64_t mispredicts)
{
	const struct hashed_block *start = &router->match->new->blocks.at[from];
	AUTO_VEC visits search = { 0 };

	if (start->switches && target != EXIT) {
		vec_push(router->new,
			 (struct flow_edge){ from, target, WAY_SWITCH, count, mispredicts });
		return true;
	}

	const struct visit *end = find_path(router, &search, from, way, target);

	for (const struct visit *step = end; step && step != search.at;
	     step = &search.at[step->previous])
		vec_push(router->new,
			 (struct flow_edge){
				 step->previous ? search.at[step->previous].block : from,
				 step->block, step->way, count, step->previous ? 0 : mispredicts });
	return end;
}

/* Returns how much of the edge's count found a path. */
static uint64_t remap_edge(const struct router *router, uint32_t from, const struct flow_edge *edge)
{
	const struct hashed_block *source = &router->match->old->blocks.at[edge->addr];
	uint32_t way = source->ways == 2 && source->next[1] == edge->to;
	AUTO_VEC visits sinks = { 0 };
	uint64_t whole = find_sinks(router, &sinks, edge->to), kept = 0;

	vec_for_each(sink, &sinks) {
		uint64_t count = share(edge->count, sink->amount, whole);
		uint32_t target = sink->block == EXIT ? EXIT : router->match->new_of[sink->block];

		if (count && route(router, from, way, target, count,
				   share(edge->mispredicts, sink->amount, whole)))
			kept += count;
	}
	return kept;
}

/*
 * No edge leads into the entry block. If its partner changed, we route its count from the new
 * entry.
 */
static void join_entry(const struct router *router)
{
	const struct block_match *match = router->match;
	struct flow_edge entry = { 0 };

	if (match->new_of[0] == 0)
		return;
	vec_for_range(edge, router->old, 0, 1)
		entry.count += edge->count;
	if (match->old_of[0] == NO_BLOCK)
		remap_edge(router, 0, &entry);
}

uint64_t flow_remap(const struct block_match *match, flow_edges *old, flow_edges *new)
{
	AUTO_FREE bool *ran = xcalloc(match->old->blocks.len, sizeof(*ran));
	struct router router = { match, old, new, ran };
	uint64_t kept = 0;

	vec_sort_by_key(old);
	vec_for_each(edge, old)
		ran[edge->addr] = ran[edge->to] = true;
	join_entry(&router);
	vec_for_each(edge, old) {
		if (is_sink(&router, edge->addr))
			kept += remap_edge(&router, match->new_of[edge->addr], edge);
		else if (block_is_empty(&match->old->blocks.at[edge->addr]) &&
			 is_sink(&router, edge->to))
			kept += edge->count;
	}
	return kept;
}
