/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function's instructions, cut into blocks, with what a view counted at each. */
#pragma once

#include "arch/x86/insn.h"
#include "kprof/report/profile_view.h"

struct disasm_line {
	struct insn
		insn;	 /* no @bytes if there is no code: then only counted addresses are listed */
	uint64_t origin; /* its address in the view's code; 0 for a jump that a rewrite added */
	bool starts_block;
	uint32_t sites;	     /* a bit for each table_id that lists it */
	uint64_t key_target; /* where a static key's site jumps when it does */
	uint64_t key;	     /* the address of that key */
	uint64_t count;	     /* of its block: executions, or the sum of its samples */
	uint64_t samples, taken, fell_through, mispredicts;
};

typedef VEC(struct disasm_line) disasm;

/* Appends the instructions of @size bytes. A byte that starts none is listed by itself. */
void disasm_decode(const uint8_t *bytes, size_t size, uint64_t addr, disasm *lines);
/* Replaces @lines with the blocks of @entry, cut also where the view's jumps arrive. */
void disasm_blocks(const struct profile_view *view, const struct hist_entry *entry, disasm *lines);
/* The same, with the counts. */
void disasm_with_counts(const struct profile_view *view, const struct hist_entry *entry,
			disasm *lines);

/* The line whose instruction covers @addr, or NULL. */
struct disasm_line *disasm_line_at(const disasm *lines, uint64_t addr);
/* The last line of the block that @line is in. */
struct disasm_line *disasm_block_end(const disasm *lines, struct disasm_line *line);

/* Whether it goes one of two ways. */
static inline bool disasm_line_is_conditional(const struct disasm_line *line)
{
	return line->insn.kind == INSN_COND_JUMP || line->insn.kind == INSN_LOOP ||
	       line->key_target;
}

static inline bool disasm_line_is_call(const struct disasm_line *line)
{
	return line->insn.kind == INSN_CALL || line->insn.kind == INSN_INDIRECT_CALL;
}
