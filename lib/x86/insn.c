// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * capstone says whether bytes are an instruction and how long it is. The operand offsets are
 * worked out here: capstone 4 gets some wrong, and its detail mode doubles the cost.
 */
#include "lib/x86/insn.h"

#include <capstone.h>

#include "lib/base/cursor.h"

/* An opcode is its byte plus 0x100 times its map: 1 after 0f, 2 after 0f 38, 3 after 0f 3a. */
#define MAP(number) ((number) << 8)
#define VECTOR 0x10000 /* after a VEX or EVEX prefix */
#define XOP 0x20000
#define UNKNOWN_SIZE (-1)

struct error *decoder_init(struct decoder *decoder)
{
	static const uint8_t add_to_eax[] = { 0x05, 0, 0, 0, 0 };
	cs_err status = cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle);
	struct insn insn;

	decoder->scratch = status == CS_ERR_OK ? cs_malloc(decoder->handle) : NULL;
	/* capstone 4 sorts a shared table on first use, which must not happen in two threads. */
	if (!decoder->scratch || !insn_decode(decoder, add_to_eax, sizeof(add_to_eax), 0, &insn))
		return error_failed("the capstone library cannot decode x86-64: %s",
				    cs_strerror(status));
	return NULL;
}

void decoder_deinit(struct decoder *decoder)
{
	if (decoder->scratch) {
		cs_free(decoder->scratch, 1);
		cs_close(&decoder->handle);
	}
	decoder->scratch = NULL;
}

static bool is_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40 || (byte & 0xe7) == 0x26 || (byte & 0xfc) == 0x64 ||
	       byte == 0xf0 || byte == 0xf2 || byte == 0xf3;
}

static unsigned int read_opcode(struct cursor *cursor)
{
	unsigned int byte = cursor_u8(cursor), next = cursor_left(cursor) ? *cursor->at : 0;

	switch (byte) {
	case 0x0f:
		if (next != 0x38 && next != 0x3a)
			return MAP(1) | cursor_u8(cursor);
		cursor_take(cursor, 1, 1);
		return MAP(next == 0x38 ? 2 : 3) | cursor_u8(cursor);
	case 0xc5:
		cursor_take(cursor, 1, 1);
		return VECTOR | MAP(1) | cursor_u8(cursor);
	case 0xc4:
		cursor_take(cursor, 2, 1);
		return VECTOR | MAP(next & 0x1f) | cursor_u8(cursor);
	case 0x62:
		cursor_take(cursor, 3, 1);
		return VECTOR | MAP(next & 7) | cursor_u8(cursor);
	default:
		if (byte != 0x8f || (next & 0x1f) < 8)
			return byte;
		cursor_take(cursor, 2, 1);
		return XOP | cursor_u8(cursor);
	}
}

static bool has_modrm(unsigned int opcode)
{
	switch (opcode) {
	case 0x00 ... 0x3f:
		return (opcode & 7) < 4;
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x80 ... 0x8f:
	case 0xc0 ... 0xc1:
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
	case 0xd8 ... 0xdf:
	case 0xf6 ... 0xf7:
	case 0xfe ... 0xff:
		return true;
	case 0x105 ... 0x10b:
	case 0x10e:
	case 0x130 ... 0x137:
	case 0x177:
	case VECTOR | 0x177:
	case 0x180 ... 0x18f:
	case 0x1a0 ... 0x1a2:
	case 0x1a8 ... 0x1aa:
	case 0x1c8 ... 0x1cf:
		return false;
	default:
		return opcode >= MAP(1);
	}
}

/* Reads ModRM and SIB, and returns the size of the displacement that follows. */
static size_t read_modrm(struct cursor *cursor, unsigned int opcode, struct insn *insn)
{
	unsigned int modrm = cursor_u8(cursor), mod = modrm >> 6, base = modrm & 7;

	/* Moves of control and debug registers ignore mod. */
	if (mod == 3 || (opcode >= 0x120 && opcode <= 0x123))
		return 0;
	insn->rip_relative = mod == 0 && base == 5;
	if (base == 4)
		base = cursor_u8(cursor) & 7;
	if (mod == 0)
		return base == 5 ? 4 : 0;
	return mod == 1 ? 1 : 4;
}

static enum insn_kind classify(const struct insn *insn, unsigned int opcode)
{
	static const uint8_t group5[8] = { [2] = INSN_INDIRECT_CALL,
					   [3] = INSN_INDIRECT_CALL,
					   [4] = INSN_INDIRECT_JUMP,
					   [5] = INSN_FAR };
	unsigned int modrm = insn->modrm_at ? insn->bytes[insn->modrm_at] : 0;

	switch (opcode) {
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
		return modrm == 0xf8 ? INSN_LOOP : INSN_OTHER;
	case 0xc2 ... 0xc3:
		return INSN_RETURN;
	case 0xca ... 0xcb:
	case 0xcf:
	case 0x107:
	case 0x135:
		return INSN_FAR;
	case 0xff:
		return group5[modrm >> 3 & 7];
	case OPCODE_INT3:
		return INSN_INT3;
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		return INSN_UD;
	case 0x11e:
		return modrm == 0xfa && insn->bytes[0] == 0xf3 ? INSN_ENDBR : INSN_OTHER;
	case 0x90:
	case 0x11f:
		return insn->id == X86_INS_NOP ? INSN_NOP : INSN_OTHER;
	default:
		return INSN_OTHER;
	}
}

/*
 * capstone 4 cuts ud0 and ud1 short, and lacks the newer system and vector instructions: rdpkru,
 * serialize, tpause, rdpid, much of AVX-512. Their opcode alone says how long the immediate is.
 */
static int known_immediate_size(unsigned int opcode)
{
	switch (opcode) {
	case 0x100 ... 0x101:
	case 0x1ae:
	case 0x1b9:
	case 0x1c7:
	case 0x1ff:
	case 0x200 ... 0x2ff:
	case (VECTOR | 0x200)...(VECTOR | 0x2ff):
		return 0;
	case 0x300 ... 0x3ff:
	case (VECTOR | 0x300)...(VECTOR | 0x3ff):
	case (VECTOR | 0x170)...(VECTOR | 0x173):
	case VECTOR | 0x1c2:
	case (VECTOR | 0x1c4)...(VECTOR | 0x1c6):
		return 1;
	default:
		return (opcode & ~0xff) == (VECTOR | MAP(1)) ? 0 : UNKNOWN_SIZE;
	}
}

static bool resolve_target(struct insn *insn)
{
	size_t width = insn->len - insn->imm_at;
	const uint8_t *field = insn->bytes + insn->imm_at;

	if (insn->rip_relative)
		insn->target = insn_end(insn) + load_s32(insn->bytes + insn->disp_at);
	if (!insn_is_direct_branch(insn))
		return true;
	/* Intel and AMD disagree about the length of a 16-bit branch. */
	if (width != 1 && width != 4)
		return false;
	insn->target = insn_end(insn) + (width == 4 ? load_s32(field) : (uint64_t)(int8_t)*field);
	return true;
}

bool insn_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t addr,
		 struct insn *insn)
{
	struct cursor cursor = cursor_over(bytes, MIN(size, INSN_MAX_LENGTH));

	*insn = (struct insn){ .addr = addr, .bytes = bytes };
	while (cursor_left(&cursor) && is_prefix(*cursor.at))
		cursor.at++;
	insn->opcode_at = cursor.at - bytes;

	unsigned int opcode = read_opcode(&cursor);
	size_t disp_size = 0;

	if (has_modrm(opcode)) {
		insn->modrm_at = cursor.at - bytes;
		disp_size = read_modrm(&cursor, opcode, insn);
	}
	insn->disp_at = cursor.at - bytes;
	cursor_take(&cursor, disp_size, 1);
	insn->imm_at = cursor.at - bytes;

	int immediate = known_immediate_size(opcode);

	cursor_take(&cursor, MAX(immediate, 0), 1);
	insn->len = cursor.at - bytes;
	if (cursor.overrun)
		return false;
	if (immediate == UNKNOWN_SIZE) {
		if (!cs_disasm_iter(decoder->handle, &bytes, &size, &addr, decoder->scratch) ||
		    decoder->scratch->size < insn->imm_at)
			return false;
		insn->len = decoder->scratch->size;
		insn->id = decoder->scratch->id;
	}
	insn->kind = classify(insn, opcode);
	insn->condition = insn->kind == INSN_COND_JUMP ? opcode & 15 : 0;
	return resolve_target(insn);
}

bool insns_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t addr,
		  insn_vec *insns)
{
	insns->len = 0;
	for (size_t offset = 0; offset < size; offset += insns->at[insns->len++].len) {
		vec_reserve(insns, 1);
		if (!insn_decode(decoder, bytes + offset, size - offset, addr + offset,
				 &insns->at[insns->len]))
			return false;
	}
	return true;
}
