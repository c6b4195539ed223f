/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function's blocks, with what identifies each in another build. Meta files store this, so the
 * hashes must never change. docs/profiles.md has the text form.
 */
#pragma once

#include "kprof/object/func.h"

struct hashed_block {
	uint64_t offset;
	/* Both are 0 for an empty block: one with nothing but NOPs and an internal jump. */
	uint16_t strict; /* of the operations, callees and small constants, in any order */
	uint16_t loose;	 /* of the callees and the operations other than moves */
	/*
	 * Its @ways successors, with NO_BLOCK for leaving the function. The order of a branch's two
	 * stays the same when the compiler inverts it.
	 */
	uint32_t next[2];
	uint8_t ways;
	/* These come from block_hashes_of(), and are not stored. */
	bool traps, calls, switches;
	uint64_t source[2]; /* the offset of the instruction that each way starts from */
};

/* Zero-initialised means empty. */
struct block_hashes {
	VEC(struct hashed_block) blocks;
	uint64_t size;
};

/* Replaces @hashes. @func is from func_load_blocks(), and must have decoded. */
void block_hashes_of(struct block_hashes *hashes, const struct func *func);
/* Replaces @hashes. False unless @text describes a function of @size bytes. */
bool block_hashes_parse(struct block_hashes *hashes, const char *text, uint64_t size);
/* The text form of the function in @func, or NULL if it did not decode. The caller frees it. */
char *block_hashes_text(const struct func *func);
void block_hashes_deinit(struct block_hashes *hashes);

/* The index of the block that holds @offset, or NO_BLOCK. */
uint32_t block_hashes_find(const struct block_hashes *hashes, uint64_t offset);

static inline bool block_is_empty(const struct hashed_block *block)
{
	return !block->strict && block->ways == 1 && block->next[0] != NO_BLOCK;
}
