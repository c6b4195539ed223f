// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/frame.h"

#include "lib/dwarf/relocs.h"

/* Three opcodes have their first operand in their low bits. */
#define INLINE_OPERAND 0x3f

struct cfi_machine {
	const struct frame_cie *cie;
	struct cursor program;
	struct frame_row row;
	frame_rows remembered;
	frame_rows *rows;
};

/*
 * Sets the rule of register @number to the instruction that began at @start. NULL restores the rule
 * of the CIE.
 */
static void set_rule(struct cfi_machine *machine, uint64_t number, const uint8_t *start)
{
	if (number >= FRAME_REGISTERS)
		machine->program.overrun = true;
	else
		machine->row.registers[number] =
			(struct frame_rule){ start, start ? machine->program.at - start : 0 };
}

static void advance_to(struct cfi_machine *machine, uint64_t addr)
{
	if (addr < machine->row.addr || !machine->rows)
		machine->program.overrun = true;
	else if (addr > machine->row.addr)
		vec_push(machine->rows, machine->row);
	machine->row.addr = addr;
}

static void restore_state(struct cfi_machine *machine)
{
	uint64_t addr = machine->row.addr;

	if (machine->remembered.len)
		machine->row = machine->remembered.at[--machine->remembered.len];
	else
		machine->program.overrun = true;
	machine->row.addr = addr;
}

static bool apply_register_rule(struct cfi_machine *machine, uint8_t opcode, const uint8_t *start)
{
	struct cursor *program = &machine->program;
	uint64_t number = cursor_uleb(program);

	switch (opcode) {
	case DW_CFA_restore_extended:
		start = NULL;
		break;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		break;
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_uleb(program);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		cursor_take(program, cursor_uleb(program), 1);
		break;
	default:
		return false;
	}
	set_rule(machine, number, start);
	return true;
}

static bool apply_cfa_rule(struct cfi_machine *machine, uint8_t opcode, const uint8_t *start)
{
	struct cursor *program = &machine->program;
	struct frame_row *row = &machine->row;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register) {
		row->cfa_register = cursor_uleb(program);
		row->cfa_expression = (struct frame_rule){ 0 };
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset) {
		row->cfa_offset = cursor_uleb(program);
	} else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf) {
		row->cfa_offset = cursor_sleb(program) * machine->cie->data_alignment;
	} else if (opcode == DW_CFA_def_cfa_expression) {
		cursor_take(program, cursor_uleb(program), 1);
		row->cfa_expression = (struct frame_rule){ start, program->at - start };
	} else {
		return opcode == DW_CFA_def_cfa_register;
	}
	return true;
}

static void step(struct cfi_machine *machine)
{
	struct cursor *program = &machine->program;
	const uint8_t *start = program->at;
	uint8_t opcode = cursor_u8(program), operand = opcode & INLINE_OPERAND;

	switch (opcode > INLINE_OPERAND ? opcode - operand : opcode) {
	case DW_CFA_nop:
		break;
	case DW_CFA_advance_loc:
		advance_to(machine, machine->row.addr + operand);
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance_to(machine,
			   machine->row.addr +
				   cursor_number(program, 1 << (opcode - DW_CFA_advance_loc1)));
		break;
	case DW_CFA_set_loc:
		advance_to(machine, cursor_u64(program));
		break;
	case DW_CFA_offset:
		cursor_uleb(program);
		set_rule(machine, operand, start);
		break;
	case DW_CFA_restore:
		set_rule(machine, operand, NULL);
		break;
	case DW_CFA_remember_state:
		vec_push(&machine->remembered, machine->row);
		break;
	case DW_CFA_restore_state:
		restore_state(machine);
		break;
	case DW_CFA_GNU_args_size:
		/* This matters only for C++ exceptions, which use .eh_frame, so it is dropped. */
		cursor_uleb(program);
		break;
	default:
		if (!apply_cfa_rule(machine, opcode, start) &&
		    !apply_register_rule(machine, opcode, start))
			program->overrun = true;
	}
}

static bool execute(struct cfi_machine *machine)
{
	while (cursor_left(&machine->program) && !machine->program.overrun)
		step(machine);
	vec_free(&machine->remembered);
	return !machine->program.overrun;
}

bool frame_cie_read(struct frame_cie *cie, struct cursor body)
{
	if (cursor_u32(&body) != FRAME_CIE_ID)
		return false;

	uint8_t version = cursor_u8(&body), augmentation = cursor_u8(&body);

	if (augmentation || (version != 1 && version != 3 && version != 4) ||
	    (version == 4 && cursor_u16(&body) != DWARF_ADDRESS_SIZE) || cursor_uleb(&body) != 1)
		return false;
	cie->data_alignment = cursor_sleb(&body);
	/*
	 * Skip the return address's column. Version 1 has a byte here, which reads the same below
	 * 128.
	 */
	cursor_uleb(&body);

	struct cfi_machine machine = { .cie = cie, .program = body };

	if (!execute(&machine) || cie->data_alignment + 64 > 128 || !cie->data_alignment)
		return false;
	cie->initial = machine.row;
	memset(cie->initial.registers, 0, sizeof(cie->initial.registers));
	return true;
}

bool frame_rows_read(frame_rows *rows, const struct frame_cie *cie, uint64_t start,
		     struct cursor program)
{
	struct cfi_machine machine = {
		.cie = cie, .program = program, .row = cie->initial, .rows = rows
	};

	rows->len = 0;
	machine.row.addr = start;
	if (!execute(&machine))
		return false;
	vec_push(rows, machine.row);
	return true;
}

static bool same_rule(const struct frame_rule *a, const struct frame_rule *b)
{
	return a->size == b->size && (!a->size || !memcmp(a->bytes, b->bytes, a->size));
}

static void put_cfa(struct dwarf_section *section, const struct frame_cie *cie,
		    const struct frame_row *from, const struct frame_row *to)
{
	byte_vec *out = &section->tail;
	bool same_register = !from->cfa_expression.size && from->cfa_register == to->cfa_register;

	if (to->cfa_expression.size) {
		if (!same_rule(&from->cfa_expression, &to->cfa_expression))
			put_copy(section, to->cfa_expression.bytes, to->cfa_expression.size);
		return;
	}
	if (same_register && from->cfa_offset == to->cfa_offset)
		return;
	if ((int32_t)to->cfa_offset < 0) {
		put_u8(out, DW_CFA_def_cfa_sf);
		put_uleb(out, to->cfa_register);
		put_sleb(out, (int32_t)to->cfa_offset / (int64_t)cie->data_alignment);
		return;
	}
	put_u8(out, same_register ? DW_CFA_def_cfa_offset : DW_CFA_def_cfa);
	if (!same_register)
		put_uleb(out, to->cfa_register);
	put_uleb(out, to->cfa_offset);
}

static void put_changes(struct dwarf_section *section, const struct frame_cie *cie,
			const struct frame_row *from, const struct frame_row *to)
{
	put_cfa(section, cie, from, to);
	for (size_t i = 0; i < FRAME_REGISTERS; i++) {
		if (same_rule(&from->registers[i], &to->registers[i]))
			continue;
		if (to->registers[i].size)
			put_copy(section, to->registers[i].bytes, to->registers[i].size);
		else
			put_u8(&section->tail, DW_CFA_restore | i);
	}
}

static void put_advance(byte_vec *out, uint64_t distance)
{
	if (distance > INLINE_OPERAND) {
		unsigned int order = (distance > UINT8_MAX) + (distance > UINT16_MAX);

		put_u8(out, DW_CFA_advance_loc1 + order);
		put_number(out, distance, 1 << order);
	} else if (distance) {
		put_u8(out, DW_CFA_advance_loc | distance);
	}
}

void frame_rows_encode(const frame_rows *rows, const struct frame_cie *cie,
		       struct dwarf_section *section)
{
	byte_vec *out = &section->tail;
	const struct frame_row *state = &cie->initial;
	uint64_t addr = rows->at->addr;

	vec_for_each(row, rows) {
		size_t start = out->len;

		put_advance(out, row->addr - addr);

		size_t changes = out->len;

		put_changes(section, cie, state, row);
		if (out->len == changes) {
			out->len = start;
			continue;
		}
		addr = row->addr;
		state = row;
	}
}
