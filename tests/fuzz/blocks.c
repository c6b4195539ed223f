// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Block hashes of two functions, one on each line. Matches must be mutual, and counts may be
 * remapped only onto edges that exist.
 */
#include "kprof/retarget/flow.h"
#include "tests/fuzz/fuzz.h"

#define COUNT 1000

static bool parse(struct block_hashes *hashes, const char *text)
{
	/* The first call only finds the size of the function, which the second needs. */
	return text && !block_hashes_parse(hashes, text, 0) &&
	       block_hashes_parse(hashes, text, hashes->size);
}

static void remap(const struct block_match *match)
{
	AUTO_VEC flow_edges old = { 0 };
	AUTO_VEC flow_edges new = { 0 };

	for (uint32_t i = 0; i < match->old->blocks.len; i++) {
		const struct hashed_block *block = &match->old->blocks.at[i];

		REQUIRE(match->new_of[i] == NO_BLOCK || match->old_of[match->new_of[i]] == i);
		for (uint32_t way = 0; way < block->ways; way++)
			if (block->next[way] != NO_BLOCK)
				vec_push(&old,
					 (struct flow_edge){ i, block->next[way], way, COUNT, 1 });
	}
	REQUIRE(flow_remap(match, &old, &new) <= COUNT * old.len);
	vec_for_each(edge, &new) {
		const struct hashed_block *block = &match->new->blocks.at[edge->addr];

		REQUIRE(edge->way == WAY_SWITCH ? !block->ways :
						  block->next[edge->way] == edge->to);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(block_hashes_deinit) struct block_hashes old = { 0 };
	CLEANUP(block_hashes_deinit) struct block_hashes new = { 0 };
	CLEANUP(match_deinit) struct block_match match = { 0 };
	AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
	char *rest = text;

	if (!parse(&old, strsep(&rest, "\n")) || !parse(&new, strsep(&rest, "\n")))
		return 0;
	match_init(&match, &old, &new);
	remap(&match);
	return 0;
}
