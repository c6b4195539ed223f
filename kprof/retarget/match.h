/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the blocks of two versions of a function. Glue is never paired. */
#pragma once

#include "kprof/profile/block_hashes.h"

struct match {
	const struct shape *old, *new;
	uint32_t *new_of, *old_of; /* for each block, its partner or NO_BLOCK */
};

void match_init(struct match *match, const struct shape *old, const struct shape *new);
/* Pairs two blocks on other evidence, unless either has a partner. */
void match_add(struct match *match, uint32_t old, uint32_t new);
void match_deinit(struct match *match);
