// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Most blocks are short and look like many others. So blocks whose hash is unique become anchors,
 * and pairs spread from there along the edges. Strict hashes go first, then loose ones, and last
 * come blocks that changed but still lie between the same neighbours.
 */
#include "kprof/retarget/match.h"

#define EMPTY_HOPS_MAX 8

enum match_level {
	MATCH_STRICTLY,
	MATCH_LOOSELY,
	MATCH_IN_PLACE,
};

enum {
	OLD,
	NEW
};

/* A block under a key: its hash, or the successor that it reaches through any empty blocks. */
struct keyed_block {
	uint64_t addr; /* the key */
	uint32_t block;
};

typedef VEC(struct keyed_block) entries;

struct match_side {
	const struct block_hashes *hashes;
	uint32_t *partner;
	entries arrivals; /* by twice the target, plus the way */
};

struct matcher {
	struct match_side sides[2];
	VEC(uint32_t) paired; /* old blocks */
};

static const struct hashed_block *block_of(const struct match_side *side, uint32_t block)
{
	return &side->hashes->blocks.at[block];
}

static uint32_t skip_empty(const struct match_side *side, uint32_t block)
{
	for (int hops = 0; block != NO_BLOCK && block_is_empty(block_of(side, block)); hops++)
		block = hops < EMPTY_HOPS_MAX ? block_of(side, block)->next[0] : NO_BLOCK;
	return block;
}

static uint32_t successor(const struct match_side *side, uint32_t block, int way)
{
	const struct hashed_block *from = block_of(side, block);

	return way < from->ways ? skip_empty(side, from->next[way]) : NO_BLOCK;
}

static bool is_open(const struct match_side *side, uint32_t block)
{
	return block != NO_BLOCK && side->partner[block] == NO_BLOCK &&
	       block_of(side, block)->strict;
}

static uint32_t hash_of(const struct match_side *side, uint32_t block, enum match_level level)
{
	const struct hashed_block *it = block_of(side, block);

	if (level == MATCH_IN_PLACE)
		return it->ways;
	return (uint32_t)it->loose << 16 | (level == MATCH_STRICTLY ? it->strict : it->ways);
}

static void pair(struct matcher *matcher, uint32_t old, uint32_t new)
{
	matcher->sides[OLD].partner[old] = new;
	matcher->sides[NEW].partner[new] = old;
	vec_push(&matcher->paired, old);
}

/* Whether some way out of two blocks leads to the same place, and none to different ones. */
static bool lead_alike(const struct matcher *matcher, uint32_t old, uint32_t new)
{
	const struct match_side *a = &matcher->sides[OLD], *b = &matcher->sides[NEW];
	int agreeing = 0;

	for (int way = 0; way < 2; way++) {
		uint32_t was = successor(a, old, way), is = successor(b, new, way);

		if (was == NO_BLOCK || is == NO_BLOCK)
			continue;
		if (a->partner[was] == is ||
		    (is_open(a, was) && is_open(b, is) &&
		     hash_of(a, was, MATCH_LOOSELY) == hash_of(b, is, MATCH_LOOSELY)))
			agreeing++;
		else if (!is_open(a, was) && !is_open(b, is))
			return false;
	}
	return agreeing;
}

static void try_pair(struct matcher *matcher, uint32_t old, uint32_t new, enum match_level level)
{
	const struct match_side *a = &matcher->sides[OLD], *b = &matcher->sides[NEW];

	if (is_open(a, old) && is_open(b, new) &&
	    hash_of(a, old, level) == hash_of(b, new, level) &&
	    (level != MATCH_IN_PLACE || (!old && !new) || lead_alike(matcher, old, new)))
		pair(matcher, old, new);
}

/* Pairs the blocks whose key occurs once in each list. */
static void pair_unique(struct matcher *matcher, entries lists[2], enum match_level level)
{
	vec_sort_by_key(&lists[OLD]);
	vec_sort_by_key(&lists[NEW]);
	vec_for_each(entry, &lists[OLD]) {
		size_t first[2], count[2];

		for (int side = OLD; side <= NEW; side++) {
			first[side] = vec_lower_bound(&lists[side], entry->addr);
			count[side] = vec_lower_bound(&lists[side], entry->addr + 1) - first[side];
		}
		if (count[OLD] == 1 && count[NEW] == 1)
			try_pair(matcher, entry->block, lists[NEW].at[first[NEW]].block, level);
	}
	vec_free(&lists[OLD]);
	vec_free(&lists[NEW]);
}

static void pair_anchors(struct matcher *matcher, enum match_level level)
{
	entries lists[2] = { 0 };

	for (int i = OLD; i <= NEW; i++) {
		const struct match_side *side = &matcher->sides[i];

		for (uint32_t block = 0; block < side->hashes->blocks.len; block++)
			if (is_open(side, block))
				vec_push(&lists[i], (struct keyed_block){
							    hash_of(side, block, level), block });
	}
	pair_unique(matcher, lists, level);
}

static void pair_predecessors(struct matcher *matcher, const uint32_t blocks[2],
			      enum match_level level)
{
	entries lists[2] = { 0 };

	for (int i = OLD; i <= NEW; i++) {
		const struct match_side *side = &matcher->sides[i];
		uint64_t key = 2 * (uint64_t)blocks[i];

		vec_for_range(arrival, &side->arrivals, key, key + 2) {
			uint64_t hash = hash_of(side, arrival->block, level);

			if (is_open(side, arrival->block))
				vec_push(&lists[i],
					 (struct keyed_block){ hash << 1 | (arrival->addr & 1),
							       arrival->block });
		}
	}
	pair_unique(matcher, lists, level);
}

/* Goes on until the pairs that it adds lead to no more. */
static void spread(struct matcher *matcher, enum match_level level)
{
	const struct match_side *a = &matcher->sides[OLD], *b = &matcher->sides[NEW];

	try_pair(matcher, skip_empty(a, 0), skip_empty(b, 0), level);
	for (size_t i = 0; i < matcher->paired.len; i++) {
		const uint32_t blocks[2] = { matcher->paired.at[i],
					     a->partner[matcher->paired.at[i]] };

		for (int way = 0; way < 2; way++)
			try_pair(matcher, successor(a, blocks[OLD], way),
				 successor(b, blocks[NEW], way), level);
		if (level != MATCH_IN_PLACE)
			pair_predecessors(matcher, blocks, level);
	}
}

static uint32_t *side_init(struct match_side *side, const struct block_hashes *hashes)
{
	*side = (struct match_side){ .hashes = hashes,
				     .partner = xcalloc(hashes->blocks.len, sizeof(uint32_t)) };
	for (uint32_t block = 0; block < hashes->blocks.len; block++) {
		side->partner[block] = NO_BLOCK;
		for (int way = 0; way < 2; way++) {
			uint64_t next = successor(side, block, way);

			if (next != NO_BLOCK)
				vec_push(&side->arrivals,
					 (struct keyed_block){ 2 * next + way, block });
		}
	}
	vec_sort_by_key(&side->arrivals);
	return side->partner;
}

void match_init(struct block_match *match, const struct block_hashes *old,
		const struct block_hashes *new)
{
	struct matcher matcher = { 0 };

	*match = (struct block_match){ old, new, side_init(&matcher.sides[OLD], old),
				       side_init(&matcher.sides[NEW], new) };
	pair_anchors(&matcher, MATCH_STRICTLY);
	spread(&matcher, MATCH_STRICTLY);
	spread(&matcher, MATCH_LOOSELY);
	pair_anchors(&matcher, MATCH_STRICTLY);
	pair_anchors(&matcher, MATCH_LOOSELY);
	spread(&matcher, MATCH_LOOSELY);
	spread(&matcher, MATCH_IN_PLACE);
	spread(&matcher, MATCH_LOOSELY);
	vec_free(&matcher.sides[OLD].arrivals);
	vec_free(&matcher.sides[NEW].arrivals);
	vec_free(&matcher.paired);
}

void match_add(struct block_match *match, uint32_t old, uint32_t new)
{
	if (match->new_of[old] == NO_BLOCK && match->old_of[new] == NO_BLOCK) {
		match->new_of[old] = new;
		match->old_of[new] = old;
	}
}

void match_deinit(struct block_match *match)
{
	free(match->new_of);
	free(match->old_of);
}
