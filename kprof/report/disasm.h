/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function's instructions, cut into blocks, with the view's counts at each. */
#pragma once

#include "kprof/object/func.h"
#include "kprof/report/profile_view.h"

/* .call_sites lists every direct call. It is by far the largest table, and marks nothing of note.
 */
#define MARKED_TABLES (ALL_TABLES & ~TABLE_BIT(TABLE_CALL_SITES))

/*
 * For a function whose code is not known there is a line for each address that has a count, and
 * @insn has no bytes.
 */
struct disasm_line {
	struct insn insn;
	uint64_t origin; /* its address before any rewrite; 0 for a jump that a rewrite added */
	bool starts_block;
	uint32_t sites;	     /* the TABLE_BIT() of each table that marks it */
	uint64_t key_target; /* for a static key's site: where it jumps when it does */
	uint64_t key;	     /* the address of that key */
	uint64_t count;	     /* of its block: how often that ran, or the sum of its samples */
	uint64_t samples, taken, fell_through, mispredicts;
};

typedef VEC(struct disasm_line) disasm;

/* Replaces @lines with the instructions of @func. A byte that does not decode gets its own line. */
void disasm_from_func(const struct func *func, disasm *lines);
/*
 * Replaces @lines with the instructions of @entry, and marks its patch sites and where its blocks
 * start.
 */
void disasm_blocks(const struct profile_view *view, const struct hist_entry *entry, disasm *lines);
/* The same, with the counts. */
void disasm_with_counts(const struct profile_view *view, const struct hist_entry *entry,
			disasm *lines);

/* The line whose instruction covers @addr, or NULL. */
struct disasm_line *disasm_line_at(const disasm *lines, uint64_t addr);
/* The last line of the block that @line is in. */
struct disasm_line *disasm_block_end(const disasm *lines, struct disasm_line *line);

/* Whether it can both branch and fall through. */
static inline bool disasm_line_is_conditional(const struct disasm_line *line)
{
	return line->insn.kind == INSN_COND_JUMP || line->insn.kind == INSN_LOOP ||
	       line->key_target;
}
