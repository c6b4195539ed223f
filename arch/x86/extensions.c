// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/extensions.h"

#define PREFIX_REX2 0xd5
#define PREFIX_VEX2 0xc5
#define PREFIX_VEX3 0xc4
#define PREFIX_EVEX 0x62
#define OPCODE_JMPABS 0xa1

/* Legacy opcodes with a ModRM byte and no immediate, one of 8 bits, and one of 16 or 32. */
#define WITHOUT_IMMEDIATE 0x8b
#define WITH_IMMEDIATE8 0x6b
#define WITH_IMMEDIATE32 0x69

/* APX's map 4 holds the legacy integer instructions, which mostly keep their opcodes. */
static uint8_t promoted_opcode(uint8_t opcode)
{
	switch (opcode) {
	case 0x24: /* shld */
	case 0x2c: /* shrd */
		return WITH_IMMEDIATE8;
	case 0x69:
	case 0x6b:
	case 0x80 ... 0x83:
	case 0xc0 ... 0xc1:
	case 0xf6 ... 0xf7:
		return opcode;
	default:
		return WITHOUT_IMMEDIATE;
	}
}

/* The legacy opcode with the same fields as @opcode of a VEX or EVEX map, or 0. */
static uint8_t vector_opcode(unsigned int map, uint8_t opcode)
{
	switch (map) {
	case 1:
		if ((opcode & 0xfc) == 0x70 || opcode == 0xc2 || (opcode >= 0xc4 && opcode <= 0xc6))
			return WITH_IMMEDIATE8;
		return WITHOUT_IMMEDIATE;
	case 2:
	case 5:
	case 6:
		return WITHOUT_IMMEDIATE;
	case 3:
		return WITH_IMMEDIATE8;
	case 7:
		return WITH_IMMEDIATE32;
	default:
		return 0;
	}
}

static void put(struct legacy_form *form, uint8_t byte)
{
	form->bytes[form->size++] = byte;
}

static void put_operand_size(struct legacy_form *form, bool is_16bit, bool is_64bit)
{
	if (is_64bit)
		put(form, 0x48);
	else if (is_16bit)
		put(form, 0x66);
}

/* Each of these writes the legacy opcode, and returns the number of bytes that it stands for. */
static size_t replace_rex2(struct legacy_form *form, const uint8_t *code, bool is_16bit)
{
	bool is_map1 = code[1] & 0x80;

	put_operand_size(form, is_16bit, code[1] & 8);
	if (is_map1)
		put(form, 0x0f);
	return is_map1 || code[2] != OPCODE_JMPABS ? 2 : 0;
}

static size_t replace_vector(struct legacy_form *form, unsigned int map, const uint8_t *code,
			     size_t opcode_at)
{
	uint8_t opcode = vector_opcode(map, code[opcode_at]);

	put(form, opcode);
	return opcode ? opcode_at + 1 : 0;
}

static size_t replace_evex(struct legacy_form *form, const uint8_t *code)
{
	if ((code[1] & 7) != 4)
		return replace_vector(form, code[1] & 7, code, 4);
	put_operand_size(form, (code[2] & 3) == 1, code[2] & 0x80);
	put(form, promoted_opcode(code[4]));
	return 5;
}

/* New system instructions go into these groups, and other new ones after 0f 38 and 0f 3a. */
static size_t replace_two_byte(struct legacy_form *form, const uint8_t *code)
{
	if (code[1] == 0x38 || code[1] == 0x3a)
		return replace_vector(form, code[1] == 0x38 ? 2 : 3, code, 2);
	put(form, WITHOUT_IMMEDIATE);
	return code[1] <= 1 || code[1] == 0xae || code[1] == 0xc7 ? 2 : 0;
}

static size_t replace_opcode(struct legacy_form *form, const uint8_t *code, bool is_16bit)
{
	switch (code[0]) {
	case PREFIX_REX2:
		return replace_rex2(form, code, is_16bit);
	case PREFIX_VEX2:
		return replace_vector(form, 1, code, 2);
	case PREFIX_VEX3:
		return replace_vector(form, code[1] & 0x1f, code, 3);
	case PREFIX_EVEX:
		return replace_evex(form, code);
	case 0x0f:
		return replace_two_byte(form, code);
	default:
		return 0;
	}
}

bool legacy_form_of(struct legacy_form *form, const uint8_t *opcode, size_t size, bool is_16bit)
{
	uint8_t code[INSN_MAX_LENGTH] = { 0 };

	memcpy(code, opcode, size);
	form->size = 0;

	size_t replaced = replace_opcode(form, code, is_16bit);

	if (!replaced || replaced >= size)
		return false;
	form->shorter_by = replaced - form->size;
	memcpy(form->bytes + form->size, code + replaced, size - replaced);
	form->size += size - replaced;
	return true;
}
