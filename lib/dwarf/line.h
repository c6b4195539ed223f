/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The programs of .debug_line, as rows. */
#pragma once

#include "lib/dwarf/sections.h"

struct line_format {
	unsigned int version;
	struct cursor paths; /* the rest of the header: the directories and the files */
	bool default_is_stmt;
	int8_t line_base;
	uint8_t line_range, opcode_base;
	const uint8_t *operand_counts; /* for the opcodes from 1 to below @opcode_base */
};

/* Flags that apply to one row only. */
enum line_mark {
	LINE_BASIC_BLOCK = 1 << 0,
	LINE_PROLOGUE_END = 1 << 1,
	LINE_EPILOGUE_BEGIN = 1 << 2,
	LINE_RESETS_VIEW = 1 << 3, /* DW_LNE_set_address repeats the address of the previous row */
};

struct line_row {
	uint64_t addr;
	uint32_t file, line, column, discriminator, isa;
	bool is_stmt;
	uint8_t marks;
};

struct line_sequence {
	VEC(struct line_row) rows;
	uint64_t end;
};

/* Takes a table's header from @table, which starts after the length. False if it is unsupported. */
bool line_format_read(struct line_format *format, struct cursor *table);
/* Replaces @sequence with the next one in @program. False if that is damaged. */
bool line_sequence_read(struct line_sequence *sequence, const struct line_format *format,
			struct cursor *program);
/* The rows must be in the order of their addresses. */
void line_sequence_encode(const struct line_sequence *sequence, const struct line_format *format,
			  struct dwarf_section *section);
