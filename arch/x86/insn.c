// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/insn.h"

#include <Zydis/Zydis.h>

#include "arch/x86/extensions.h"
#include "lib/base/cursor.h"

#define PREFIX_OPERAND_SIZE 0x66

static bool is_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
	       byte == OPCODE_LOCK || byte == 0xf2 || byte == 0xf3;
}

/* The minimal mode finds lengths and fields, and leaves out the meaning of the operands. */
static bool decode_fields(const uint8_t *bytes, size_t size, ZydisDecodedInstruction *raw)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, raw));
}

static enum insn_kind classify(const ZydisDecodedInstruction *raw)
{
	static const uint8_t group5[8] = { [2] = INSN_INDIRECT_CALL,
					   [3] = INSN_INDIRECT_CALL,
					   [4] = INSN_INDIRECT_JUMP,
					   [5] = INSN_FAR };

	if (raw->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return INSN_OTHER;
	/* Opcodes that follow 0f count from 0x100. */
	switch (raw->opcode_map << 8 | raw->opcode) {
	case 0x70 ... 0x7f:
	case 0x180 ... 0x18f:
		return INSN_COND_JUMP;
	case 0xe9:
	case 0xeb:
		return INSN_JUMP;
	case 0xe8:
		return INSN_CALL;
	case 0xe0 ... 0xe3:
		return INSN_LOOP;
	case 0xc7:
		return raw->mnemonic == ZYDIS_MNEMONIC_XBEGIN ? INSN_LOOP : INSN_OTHER;
	case 0xc2 ... 0xc3:
		return INSN_RETURN;
	case 0xca ... 0xcb:
	case 0xcf:
	case 0x107:
	case 0x135:
		return INSN_FAR;
	case 0xff:
		return group5[raw->raw.modrm.reg];
	case OPCODE_INT3:
		return INSN_INT3;
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		return INSN_UD;
	case 0x11e:
		return raw->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? INSN_ENDBR : INSN_OTHER;
	case 0x90:
	case 0x11f:
		return raw->mnemonic == ZYDIS_MNEMONIC_NOP ? INSN_NOP : INSN_OTHER;
	default:
		return INSN_OTHER;
	}
}

/* The fields of @raw lie @shift bytes further on in @insn. */
static void set_fields(struct insn *insn, const ZydisDecodedInstruction *raw, size_t shift)
{
	bool has_modrm = raw->attributes & ZYDIS_ATTRIB_HAS_MODRM;
	size_t disp_size = raw->raw.disp.size / 8;
	size_t imm_size = (raw->raw.imm[0].size + raw->raw.imm[1].size) / 8;

	insn->len = raw->length + shift;
	insn->disp_at = insn->len - imm_size - disp_size;
	/* The address in a `movabs` has no ModRM byte, and counts as an immediate. */
	insn->imm_at = insn->disp_at + (has_modrm ? disp_size : 0);
	if (has_modrm) {
		insn->modrm_at = raw->raw.modrm.offset + shift;
		insn->rip_relative = disp_size && !raw->raw.modrm.mod && raw->raw.modrm.rm == 5;
	}
	insn->kind = classify(raw);
	insn->condition = insn->kind == INSN_COND_JUMP ? raw->opcode & 15 : 0;
}

static bool decode_extension(struct insn *insn, size_t size)
{
	ZydisDecodedInstruction raw;
	struct legacy_form form;

	if (!legacy_form_of(&form, insn->bytes + insn->opcode_at, size - insn->opcode_at,
			    memchr(insn->bytes, PREFIX_OPERAND_SIZE, insn->opcode_at)) ||
	    !decode_fields(form.bytes, form.size, &raw))
		return false;
	set_fields(insn, &raw, insn->opcode_at + form.shorter_by);
	if (insn->kind == INSN_NOP)
		insn->kind = INSN_OTHER;
	return insn->len <= size && !insn_is_direct_branch(insn);
}

static bool resolve_target(struct insn *insn)
{
	size_t width = insn->len - insn->imm_at;
	const uint8_t *field = insn->bytes + insn->imm_at;

	if (insn->rip_relative)
		insn->target = insn_end(insn) + load_s32(insn->bytes + insn->disp_at);
	if (!insn_is_direct_branch(insn))
		return true;
	/* Intel and AMD disagree about the length of a 16-bit branch, unless REX.W overrides it. */
	if (width != 1 && memchr(insn->bytes, PREFIX_OPERAND_SIZE, insn->opcode_at) &&
	    (insn->bytes[insn->opcode_at - 1] & 0xf8) != 0x48)
		return false;
	insn->target = insn_end(insn) + (width == 1 ? (uint64_t)(int8_t)*field : load_s32(field));
	return true;
}

bool insn_decode(const uint8_t *bytes, size_t size, uint64_t addr, struct insn *insn)
{
	ZydisDecodedInstruction raw;

	*insn = (struct insn){ .addr = addr, .bytes = bytes };
	size = MIN(size, INSN_MAX_LENGTH);
	while (insn->opcode_at < size && is_prefix(bytes[insn->opcode_at]))
		insn->opcode_at++;
	if (decode_fields(bytes, size, &raw))
		set_fields(insn, &raw, 0);
	else if (!decode_extension(insn, size))
		return false;
	return resolve_target(insn);
}

bool insns_decode(const uint8_t *bytes, size_t size, uint64_t addr, insn_vec *insns)
{
	insns->len = 0;
	for (size_t offset = 0; offset < size; offset += insns->at[insns->len++].len) {
		vec_reserve(insns, 1);
		if (!insn_decode(bytes + offset, size - offset, addr + offset,
				 &insns->at[insns->len]))
			return false;
	}
	return true;
}
