// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/signature.h"

#include "lib/base/cursor.h"

/* Larger numbers may be addresses. */
#define CONSTANT_LIMIT 0x10000
#define PREFIX_GS 0x65
#define REGISTER_SP 4
#define REGISTER_BP 5

/* Compilers use an add or sub of %rsp interchangeably with a pop or a push. */
static bool adjusts_stack(const struct insn *insn)
{
	return insn->bytes[0] == 0x48 &&
	       (insn->bytes[insn->modrm_at] & 0xc7) == (0xc0 | REGISTER_SP);
}

uint64_t insn_operation(const struct insn *insn)
{
	unsigned int first = insn->bytes[insn->opcode_at];
	unsigned int group = insn->modrm_at ? insn->bytes[insn->modrm_at] >> 3 & 7 : 0;
	unsigned int last = insn->bytes[(insn->modrm_at ? insn->modrm_at : insn->disp_at) - 1];

	if (insn->kind == INSN_COND_JUMP)
		return 0x70 | (insn->condition & ~1);
	if (insn->kind == INSN_JUMP)
		return 0xe9;
	switch (first) {
	case 0x00 ... 0x0e:
	case 0x10 ... 0x3f:
		return first & 0x38;
	case 0x80 ... 0x83:
		return adjusts_stack(insn) ? OPERATION_MOVE : group << 3;
	case 0x50 ... 0x5f:
	case 0x63:
	case 0x88 ... 0x8d:
	case 0xb0 ... 0xbf:
	case 0xc6 ... 0xc7:
		return OPERATION_MOVE;
	case 0x84 ... 0x85:
	case 0xa8 ... 0xa9:
		return 0x84;
	case 0xf6 ... 0xf7:
		return group ? 0xf6 | group << 8 : 0x84;
	case 0xc0 ... 0xc1:
	case 0xd0 ... 0xd3:
	case 0xfe ... 0xff:
		return (first & ~1) | group << 8;
	case 0x0f:
		if ((last & 0xf6) == 0xb6)
			return OPERATION_MOVE;
		return 0x0f00 | ((last & 0xf8) == 0xc8 ? 0xc8 : last);
	default:
		return first << 16 | last;
	}
}

static uint64_t small_constant(const uint8_t *bytes, size_t size)
{
	uint64_t value = size == 1 ? (uint64_t)(int8_t)*bytes : size == 4 ? load_s32(bytes) : 0;

	return value + CONSTANT_LIMIT < 2 * (uint64_t)CONSTANT_LIMIT ? value : 0;
}

uint64_t insn_member_offset(const struct insn *insn)
{
	if (insn->disp_at == insn->imm_at || insn->bytes[insn->modrm_at] >> 6 == 0 ||
	    memchr(insn->bytes, PREFIX_GS, insn->opcode_at))
		return 0;

	bool extended = insn->opcode_at && (insn->bytes[insn->opcode_at - 1] & 0xf1) == 0x41;
	unsigned int base = insn->bytes[insn->disp_at - 1] & 7;

	if (!extended && (base == REGISTER_SP || base == REGISTER_BP))
		return 0;
	return small_constant(insn->bytes + insn->disp_at, insn->imm_at - insn->disp_at);
}

uint64_t insn_small_immediate(const struct insn *insn)
{
	return small_constant(insn->bytes + insn->imm_at, insn->len - insn->imm_at);
}
