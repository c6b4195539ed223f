/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the blocks of two versions of a function. Empty blocks are never paired. */
#pragma once

#include "kprof/profile/block_hashes.h"

struct block_match {
	const struct block_hashes *old, *new;
	uint32_t *new_of, *old_of; /* for each block, its partner or NO_BLOCK */
};

void match_init(struct block_match *match, const struct block_hashes *old,
		const struct block_hashes *new);
/* Pairs two blocks that are known to match for another reason, unless either has a partner. */
void match_add(struct block_match *match, uint32_t old, uint32_t new);
void match_deinit(struct block_match *match);
