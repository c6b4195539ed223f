// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/encode.h"

#include "lib/base/cursor.h"

#define OPCODE_MOV_TO_EAX 0xb8
#define OPCODE_CLD 0xfc

/* __jump_label_patch() in arch/x86/kernel/jump_label.c compares a site with exactly these. */
static const uint8_t nop2[] = { 0x66, 0x90 }, nop5[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };

bool encode_jump(uint8_t *code, size_t length, int condition, uint64_t distance)
{
	bool always = condition == UNCONDITIONAL;

	if (length == SHORT_BRANCH) {
		code[0] = always ? OPCODE_SHORT_JUMP : 0x70 | condition;
		code[1] = distance;
		return true;
	}
	if (length != (always ? NEAR_JUMP : NEAR_COND_JUMP))
		return false;
	if (!always)
		*code++ = 0x0f;
	*code++ = always ? OPCODE_JUMP : 0x80 | condition;
	store_u32(code, distance);
	return true;
}

void encode_nop(uint8_t *code, size_t length)
{
	memset(code, 0x66, length - 1);
	code[length - 1] = OPCODE_NOP;
	if (length == sizeof(nop5))
		memcpy(code, nop5, sizeof(nop5));
}

bool is_static_key_form(const struct insn *insn)
{
	if (insn->kind == INSN_JUMP)
		return !insn->opcode_at;
	return (insn->len == sizeof(nop2) && !memcmp(insn->bytes, nop2, sizeof(nop2))) ||
	       (insn->len == sizeof(nop5) && !memcmp(insn->bytes, nop5, sizeof(nop5)));
}

/* `mov $NUMBER, %eax`, then `movabs $CONSTANT, %rcx` as often as it fits, then `cld`. */
void encode_numbered_filler(uint8_t *code, size_t size, uint32_t number)
{
	static const uint8_t movabs[] = { 0x48, 0xb9, 1, 1, 1, 1, 1, 1, 1, 1 };
	size_t at = NUMBERED_FILLER_MIN;

	code[0] = OPCODE_MOV_TO_EAX;
	store_u32(code + 1, number);
	for (; size - at >= sizeof(movabs); at += sizeof(movabs))
		memcpy(code + at, movabs, sizeof(movabs));
	memset(code + at, OPCODE_CLD, size - at);
}

bool filler_number(const struct insn *insn, uint32_t *number)
{
	if (insn->bytes[0] != OPCODE_MOV_TO_EAX)
		return false;
	*number = load_u32(insn->bytes + 1);
	return true;
}

uint64_t near_jump_target(const uint8_t *code, uint64_t addr)
{
	return code && *code == OPCODE_JUMP ? addr + NEAR_JUMP + load_s32(code + 1) : 0;
}
