/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function's blocks, with what identifies each in another build. Meta files store this, so the
 * hashes must never change. docs/profiles.md has the text form.
 */
#pragma once

#include "kprof/convert/code.h"
#include "lib/fdata/meta.h"

#define NO_BLOCK UINT32_MAX

struct shape_block {
	uint64_t offset;
	/* Both are 0 for glue: a block of nothing but NOPs and a jump within the function. */
	uint16_t strict; /* of the operations, callees and small constants, in any order */
	uint16_t loose;	 /* of the callees and the operations other than moves */
	/*
	 * Where it goes, or NO_BLOCK for out of the function. A branch has its two ways in an order
	 * that stays when the compiler inverts it.
	 */
	uint32_t next[2];
	uint8_t ways;
	/* Only in a shape from shape_of(): */
	bool traps, calls, switches;
	uint64_t source[2]; /* the offset of the instruction that each way starts from */
};

/* Zero-initialised means empty. */
struct shape {
	VEC(struct shape_block) blocks;
	uint64_t size;
};

/* Replaces @shape. @code must have decoded. */
void shape_of(struct shape *shape, const struct code *code);
/* Replaces @shape. False unless @text describes a function of @size bytes. */
bool shape_parse(struct shape *shape, const char *text, uint64_t size);
/* The text form of the function in @code, or NULL if it did not decode. The caller frees it. */
char *shape_text(const struct code *code);
void shape_deinit(struct shape *shape);

/* The index of the block that holds @offset, or NO_BLOCK. */
uint32_t shape_block_at(const struct shape *shape, uint64_t offset);

static inline bool block_is_glue(const struct shape_block *block)
{
	return !block->strict && block->ways == 1 && block->next[0] != NO_BLOCK;
}

/* The name of the source file of a local symbol, or NULL. */
const char *symbol_source(const struct symbol *symbol);
/* Adds @function to @meta under its name in a profile. @blocks is from shape_text(). */
void meta_add_function(struct meta *meta, const struct function *function, uint64_t hash,
		       const char *blocks);
/* The same for the function in @code. */
void meta_add_code(struct meta *meta, const struct code *code);
