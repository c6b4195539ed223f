// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shrinks an order to the function's capacity, by moving runs of blocks. Each excess byte has a
 * price that starts low and rises, so code that never ran is shrunk first, and hot fall-throughs
 * are given up last. The search uses integers and a fixed seed, so its result depends only on the
 * function and its profile.
 */
#include "kprof/layout/layout.h"

/* Moves to try in one pass, for each block. */
#define TRIES_PER_BLOCK 12
/* A try costs a visit of every block, so very large functions get fewer. */
#define MOST_VISITS 1000000
#define PRICE_STEP 4
#define UNAFFORDABLE (1ULL << 44)
/* About the most that one move saves. */
#define MOVE_BYTES 12

struct order_search {
	struct layout *layout;
	const struct graph *graph;
	uint32_t *position; /* of each block in the order */
	order_vec hot;	    /* the blocks that ran */
	uint32_t end;	    /* of the part of the order that may change, which starts at 1 */
	uint64_t random;
	uint64_t cost;
	uint32_t excess;
};

/* The blocks at [from, middle) change places with those at [middle, to). */
struct swap {
	uint32_t from, middle, to;
};

static uint32_t pick(struct order_search *search, size_t count)
{
	search->random = search->random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (uint32_t)((search->random >> 33) * count >> 31);
}

static uint32_t block_in(const struct order_search *search, uint32_t at)
{
	return at < search->layout->order.len ? search->layout->order.at[at] : COLD_START;
}

static void reverse(uint32_t *order, uint32_t from, uint32_t to)
{
	for (; from + 1 < to; from++, to--) {
		uint32_t first = order[from];

		order[from] = order[to - 1];
		order[to - 1] = first;
	}
}

static void apply(struct order_search *search, struct swap swap)
{
	uint32_t *order = search->layout->order.at;

	reverse(order, swap.from, swap.middle);
	reverse(order, swap.middle, swap.to);
	reverse(order, swap.from, swap.to);
}

static void accept_order(struct order_search *search)
{
	const struct layout *layout = search->layout;

	search->cost = layout->cost;
	search->excess = layout->excess;
	for (uint32_t at = 0; at < layout->order.len; at++)
		if (layout->order.at[at] != COLD_START)
			search->position[layout->order.at[at]] = at;
}

/* Whether the block before @at falls into the one there. */
static bool is_linked(const struct order_search *search, uint32_t at)
{
	uint32_t before = block_in(search, at - 1), after = block_in(search, at);

	if (before == COLD_START)
		return false;

	const struct block *block = &search->graph->blocks.at[before];

	return block->next == after || (block->invertible && block->taken == after);
}

/* The end of the linked run that goes through @at; with @partial, it may stop early. */
static uint32_t run_end(struct order_search *search, uint32_t at, bool partial)
{
	for (at++; at < search->end && is_linked(search, at); at++)
		if (partial && !pick(search, 3))
			break;
	return at;
}

static uint32_t run_start(struct order_search *search, uint32_t at, bool partial)
{
	for (; at > 1 && is_linked(search, at); at--)
		if (partial && !pick(search, 3))
			break;
	return at;
}

static struct swap move_run(uint32_t from, uint32_t to, uint32_t position)
{
	return position < from ? (struct swap){ position, from, to } :
				 (struct swap){ from, to, position };
}

/* Takes an edge, and makes it a fall-through or brings its ends closer. */
static struct swap propose(struct order_search *search)
{
	uint32_t index = search->hot.len && pick(search, 2) ?
				 search->hot.at[pick(search, search->hot.len)] :
				 pick(search, search->graph->blocks.len);
	const struct block *block = &search->graph->blocks.at[index];
	uint32_t successor =
		block->taken != NO_BLOCK && pick(search, 2) ? block->taken : block->next;
	uint32_t source = search->position[index];
	uint32_t target =
		successor == NO_BLOCK ? pick(search, search->end) : search->position[successor];
	uint32_t kind = pick(search, 8);
	bool partial = pick(search, 2);

	if (kind < 3)
		return move_run(target, run_end(search, target, partial), source + 1);
	if (kind < 5)
		return move_run(run_start(search, source, partial), source + 1, target);

	uint32_t moved = kind == 5 ? source : target;
	uint32_t near = kind == 7 ? pick(search, search->end) : source + target - moved;

	return move_run(run_start(search, moved, false), run_end(search, moved, false),
			partial ? run_start(search, near, false) : run_end(search, near, false));
}

static int64_t cost_between(const struct order_search *search, uint32_t before, uint32_t after)
{
	return (int64_t)layout_branch_cost(search->graph, block_in(search, before),
					   block_in(search, after));
}

/* Rules out, in constant time, a move that costs more branches than it could save otherwise. */
static bool is_promising(const struct order_search *search, struct swap swap, uint64_t price)
{
	if (!swap.from || swap.from >= swap.middle || swap.middle >= swap.to ||
	    swap.to > search->end)
		return false;

	int64_t extra = cost_between(search, swap.from - 1, swap.middle) +
			cost_between(search, swap.to - 1, swap.from) +
			cost_between(search, swap.middle - 1, swap.to) -
			cost_between(search, swap.from - 1, swap.from) -
			cost_between(search, swap.middle - 1, swap.middle) -
			cost_between(search, swap.to - 1, swap.to);

	return extra <= COST_UNIT / 8 + (int64_t)(MIN(search->excess, MOVE_BYTES) * price);
}

/* Keeps each move that is no worse at @price a byte. With @until_small, stops once the order fits.
 */
static void descend(struct order_search *search, uint64_t price, bool until_small)
{
	struct layout *layout = search->layout;
	size_t blocks = search->graph->blocks.len;

	for (size_t left = MIN(TRIES_PER_BLOCK * blocks, MOST_VISITS / blocks);
	     left && (search->excess || !until_small); left--) {
		struct swap swap = propose(search);

		if (!is_promising(search, swap, price))
			continue;
		apply(search, swap);
		layout_measure(layout);
		if (layout->cost + MIN(layout->excess, UINT16_MAX) * price <=
		    search->cost + MIN(search->excess, UINT16_MAX) * price)
			accept_order(search);
		else
			apply(search, (struct swap){ swap.from, swap.from + swap.to - swap.middle,
						     swap.to });
	}
}

static void start_from(struct order_search *search, const order_vec *order)
{
	struct layout *layout = search->layout;

	layout->order.len = 0;
	vec_append(&layout->order, order->at, order->len);
	search->end = order->len - search->graph->ends_in_noreturn;
	layout_measure(layout);
	accept_order(search);
}

/* An order that fits, and its cost. */
struct best_order {
	order_vec order;
	uint64_t cost;
};

static void shrink_from(struct order_search *search, const order_vec *start,
			struct best_order *best)
{
	start_from(search, start);
	for (uint64_t price = 1;
	     search->excess && price < PRICE_STEP * best->cost && search->cost < best->cost;
	     price *= PRICE_STEP)
		descend(search, MIN(price, UNAFFORDABLE), true);
	if (search->excess)
		return;
	descend(search, UNAFFORDABLE, false);
	if (search->cost < best->cost) {
		best->cost = search->cost;
		best->order.len = 0;
		vec_append(&best->order, search->layout->order.at, search->layout->order.len);
	}
}

/* Whether @cost exceeds @ideal by more than the profile can tell. */
static bool falls_short(uint64_t cost, uint64_t ideal)
{
	return cost > ideal + ideal / 256 + COST_UNIT;
}

static enum skip_reason find_best(struct order_search *search, struct best_order *best)
{
	struct layout *layout = search->layout;
	CLEANUP(layout_deinit) struct layout original;
	AUTO_VEC order_vec ideal = { 0 };

	layout_init(&original, search->graph, layout->capacity);
	layout_measure(&original);
	vec_append(&ideal, layout->order.at, layout->order.len);
	start_from(search, &ideal);
	descend(search, 0, false);
	memcpy(ideal.at, layout->order.at, ideal.len * sizeof(*ideal.at));

	uint64_t ideal_cost = search->cost;

	/* A rewrite has to gain at least one count. */
	best->cost = original.cost - MIN(original.cost, COST_UNIT - 1);
	if (ideal_cost >= best->cost)
		return SKIP_UNCHANGED;
	shrink_from(search, &ideal, best);
	if (falls_short(best->cost, ideal_cost))
		shrink_from(search, &original.order, best);
	if (!best->order.len)
		return SKIP_TOO_LARGE;
	start_from(search, &best->order);
	return SKIP_NONE;
}

/* The original order competes too, since the function moves even if no order is better. */
static enum skip_reason find_best_to_move(struct order_search *search, struct best_order *best)
{
	struct layout *layout = search->layout;
	CLEANUP(layout_deinit) struct layout original;
	AUTO_VEC order_vec from_bolt = { 0 };

	layout_init(&original, search->graph, layout->capacity);
	layout_measure(&original);
	best->cost = UNAFFORDABLE;
	if (!original.excess) {
		best->cost = original.cost;
		vec_append(&best->order, original.order.at, original.order.len);
	}
	vec_append(&from_bolt, layout->order.at, layout->order.len);
	shrink_from(search, &from_bolt, best);
	if (!best->order.len)
		return SKIP_TOO_LARGE;
	start_from(search, &best->order);
	return SKIP_NONE;
}

enum skip_reason layout_shrink(struct layout *layout)
{
	const struct graph *graph = layout->graph;
	AUTO_FREE uint32_t *position = xcalloc(graph->blocks.len, sizeof(*position));
	struct order_search search = { .layout = layout, .graph = graph, .position = position };
	struct best_order best = { 0 };

	vec_for_each(block, &graph->blocks)
		if (block->count)
			vec_push(&search.hot, (uint32_t)(block - graph->blocks.at));

	enum skip_reason reason =
		graph->moves ? find_best_to_move(&search, &best) : find_best(&search, &best);

	vec_free(&search.hot);
	vec_free(&best.order);
	return reason;
}
