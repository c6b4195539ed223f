// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/line.h"

#include "lib/dwarf/relocs.h"

bool line_format_read(struct line_format *format, struct cursor *table)
{
	unsigned int version = cursor_u16(table);

	if (version >= 5 && cursor_u16(table) != DWARF_ADDRESS_SIZE)
		return false;

	struct cursor header = cursor_record(table);
	unsigned int instruction_length = cursor_u8(&header);
	unsigned int operations = version >= 4 ? cursor_u8(&header) : 1;

	format->default_is_stmt = cursor_u8(&header);
	format->line_base = (int8_t)cursor_u8(&header);
	format->line_range = cursor_u8(&header);
	format->opcode_base = cursor_u8(&header);
	format->operand_counts = cursor_take(&header, format->opcode_base - 1, 1);
	format->version = version;
	format->paths = header;
	return !header.overrun && version >= 2 && version <= 5 && instruction_length == 1 &&
	       operations == 1 && format->line_range &&
	       format->opcode_base > DW_LNS_fixed_advance_pc;
}

static struct line_row initial_row(const struct line_format *format)
{
	return (struct line_row){ .file = 1, .line = 1, .is_stmt = format->default_is_stmt };
}

static void add_row(struct line_sequence *sequence, struct line_row *row)
{
	if (!sequence->rows.len || vec_last(&sequence->rows)->addr != row->addr)
		row->marks &= ~LINE_RESETS_VIEW;
	vec_push(&sequence->rows, *row);
	row->marks = 0;
	row->discriminator = 0;
}

static void apply_standard(struct line_row *row, const struct line_format *format, uint8_t opcode,
			   struct cursor *program)
{
	switch (opcode) {
	case DW_LNS_advance_pc:
		row->addr += cursor_uleb(program);
		break;
	case DW_LNS_advance_line:
		row->line += cursor_sleb(program);
		break;
	case DW_LNS_set_file:
		row->file = cursor_uleb(program);
		break;
	case DW_LNS_set_column:
		row->column = cursor_uleb(program);
		break;
	case DW_LNS_negate_stmt:
		row->is_stmt = !row->is_stmt;
		break;
	case DW_LNS_set_basic_block:
		row->marks |= LINE_BASIC_BLOCK;
		break;
	case DW_LNS_const_add_pc:
		row->addr += (UINT8_MAX - format->opcode_base) / format->line_range;
		break;
	case DW_LNS_fixed_advance_pc:
		row->addr += cursor_u16(program);
		break;
	case DW_LNS_set_prologue_end:
		row->marks |= LINE_PROLOGUE_END;
		break;
	case DW_LNS_set_epilogue_begin:
		row->marks |= LINE_EPILOGUE_BEGIN;
		break;
	case DW_LNS_set_isa:
		row->isa = cursor_uleb(program);
		break;
	default:
		for (unsigned int i = 0; i < format->operand_counts[opcode - 1]; i++)
			cursor_uleb(program);
	}
}

/* Returns whether the sequence ends here. */
static bool apply_extended(struct line_row *row, struct cursor *program)
{
	struct cursor operands = cursor_slice(program, cursor_uleb(program));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address) {
		row->addr = cursor_u64(&operands);
		row->marks |= LINE_RESETS_VIEW;
	} else if (opcode == DW_LNE_set_discriminator) {
		row->discriminator = cursor_uleb(&operands);
	}
	/*
	 * A sequence that defines a file could not be written again, so it is refused. No compiler
	 * emits one.
	 */
	program->overrun |= operands.overrun || opcode == DW_LNE_define_file;
	return opcode == DW_LNE_end_sequence;
}

bool line_sequence_read(struct line_sequence *sequence, const struct line_format *format,
			struct cursor *program)
{
	struct line_row row = initial_row(format);
	bool ended = false;

	sequence->rows.len = 0;
	while (!ended && !program->overrun) {
		uint8_t opcode = cursor_u8(program);

		if (opcode >= format->opcode_base) {
			row.addr += (opcode - format->opcode_base) / format->line_range;
			row.line += format->line_base +
				    (opcode - format->opcode_base) % format->line_range;
			add_row(sequence, &row);
		} else if (opcode == DW_LNS_copy) {
			add_row(sequence, &row);
		} else if (opcode) {
			apply_standard(&row, format, opcode, program);
		} else {
			ended = apply_extended(&row, program);
		}
	}
	sequence->end = row.addr;
	return !program->overrun;
}

static void put_extended(byte_vec *out, uint8_t opcode, size_t operand_size)
{
	put_u8(out, 0);
	put_uleb(out, 1 + operand_size);
	put_u8(out, opcode);
}

static void put_if_changed(byte_vec *out, uint8_t opcode, uint64_t from, uint64_t to)
{
	if (from != to) {
		put_u8(out, opcode);
		put_uleb(out, to);
	}
}

static void put_registers(byte_vec *out, const struct line_row *from, const struct line_row *to)
{
	put_if_changed(out, DW_LNS_set_file, from->file, to->file);
	put_if_changed(out, DW_LNS_set_column, from->column, to->column);
	put_if_changed(out, DW_LNS_set_isa, from->isa, to->isa);
	if (from->is_stmt != to->is_stmt)
		put_u8(out, DW_LNS_negate_stmt);
	if (to->discriminator) {
		put_extended(out, DW_LNE_set_discriminator, uleb_size(to->discriminator));
		put_uleb(out, to->discriminator);
	}
	if (to->marks & LINE_BASIC_BLOCK)
		put_u8(out, DW_LNS_set_basic_block);
	if (to->marks & LINE_PROLOGUE_END)
		put_u8(out, DW_LNS_set_prologue_end);
	if (to->marks & LINE_EPILOGUE_BEGIN)
		put_u8(out, DW_LNS_set_epilogue_begin);
}

/* The special opcode that advances by @bytes and @lines and adds a row, or 0 if there is none. */
static uint8_t special_opcode(const struct line_format *format, uint64_t bytes, int64_t lines)
{
	uint64_t line_part = lines - format->line_base;

	if (line_part >= format->line_range || bytes > UINT8_MAX)
		return 0;

	uint64_t opcode = format->opcode_base + bytes * format->line_range + line_part;

	return opcode <= UINT8_MAX ? opcode : 0;
}

static void put_step(byte_vec *out, const struct line_format *format, uint64_t bytes, int64_t lines)
{
	if (lines && !special_opcode(format, 0, lines)) {
		put_u8(out, DW_LNS_advance_line);
		put_sleb(out, lines);
		lines = 0;
	}
	if (!special_opcode(format, bytes, lines)) {
		put_if_changed(out, DW_LNS_advance_pc, 0, bytes);
		bytes = 0;
	}

	uint8_t opcode = special_opcode(format, bytes, lines);

	put_u8(out, opcode ? opcode : DW_LNS_copy);
}

void line_sequence_encode(const struct line_sequence *sequence, const struct line_format *format,
			  struct dwarf_section *section)
{
	byte_vec *out = &section->tail;
	struct line_row state = initial_row(format);

	vec_for_each(row, &sequence->rows) {
		if (row == sequence->rows.at || (row->marks & LINE_RESETS_VIEW)) {
			put_extended(out, DW_LNE_set_address, DWARF_ADDRESS_SIZE);
			put_address(section, row->addr);
			state.addr = row->addr;
		}
		put_registers(out, &state, row);
		put_step(out, format, row->addr - state.addr, (int64_t)row->line - state.line);
		state = *row;
	}
	put_if_changed(out, DW_LNS_advance_pc, 0, sequence->end - state.addr);
	put_extended(out, DW_LNE_end_sequence, 0);
}
