// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * capstone says whether bytes are an instruction, how long it is and what its operands are. We find
 * the offsets of the operands' bytes ourselves, because capstone 4 reports some of them wrongly.
 */
#include "kprof/verify/decode.h"

#include <capstone.h>

#include "lib/base/cursor.h"

#define LONGEST_INSTRUCTION 15

/* An opcode is its byte plus 0x100 times its map: 1 after 0f, 2 after 0f 38 and 3 after 0f 3a. */
#define MAP(number) ((number) << 8)
#define VECTOR 0x10000 /* after a VEX or EVEX prefix */
#define XOP 0x20000
#define ASK_CAPSTONE (-1)

/* Operands double the cost of decoding and few are needed, so there is a handle without them. */
struct disassembler {
	csh plain, detailed;
	cs_insn *plain_insn, *detailed_insn;
};

struct error *disassembler_open(struct disassembler **result)
{
	struct disassembler *disassembler = xcalloc(1, sizeof(*disassembler));

	*result = disassembler;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->plain) ||
	    cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->detailed) ||
	    cs_option(disassembler->detailed, CS_OPT_DETAIL, CS_OPT_ON))
		return error_failed("the capstone library cannot decode x86-64");
	disassembler->plain_insn = cs_malloc(disassembler->plain);
	disassembler->detailed_insn = cs_malloc(disassembler->detailed);
	if (!disassembler->plain_insn || !disassembler->detailed_insn)
		return error_failed("out of memory for the capstone library");
	return NULL;
}

void disassembler_close(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	if (disassembler->plain_insn)
		cs_free(disassembler->plain_insn, 1);
	if (disassembler->detailed_insn)
		cs_free(disassembler->detailed_insn, 1);
	cs_close(&disassembler->plain);
	cs_close(&disassembler->detailed);
	free(disassembler);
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
static size_t read_modrm(struct cursor *cursor, unsigned int opcode, struct instr *instr)
{
	unsigned int modrm = cursor_u8(cursor), mod = modrm >> 6, base = modrm & 7;

	/* Moves of control and debug registers ignore mod. */
	if (mod == 3 || (opcode >= 0x120 && opcode <= 0x123))
		return 0;
	instr->rip_relative = mod == 0 && base == 5;
	if (base == 4)
		base = cursor_u8(cursor) & 7;
	if (mod == 0)
		return base == 5 ? 4 : 0;
	return mod == 1 ? 1 : 4;
}

/*
 * capstone 4 cuts ud0 and ud1 short, and lacks the newer system and vector instructions, such as
 * rdpkru, serialize, tpause, rdpid, rdssp and much of AVX-512. In their opcode groups, the opcode
 * alone says how long the immediate is.
 */
static int immediate_size(unsigned int opcode)
{
	switch (opcode) {
	case 0x100 ... 0x101:
	case 0x118 ... 0x11f:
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
		return (opcode & ~0xff) == (VECTOR | MAP(1)) ? 0 : ASK_CAPSTONE;
	}
}

/* Other prefixes turn 90 into pause or xchg, and make 0f 1f invalid. */
static bool has_only_nop_prefixes(const struct instr *instr)
{
	for (size_t i = 0; i < instr->opcode_at; i++)
		if (instr->bytes[i] != 0x66 && instr->bytes[i] != 0x2e)
			return false;
	return true;
}

static enum instr_kind classify(const struct instr *instr, unsigned int opcode)
{
	static const uint8_t group5[8] = { [2] = INSTR_INDIRECT_CALL,
					   [3] = INSTR_INDIRECT_CALL,
					   [4] = INSTR_INDIRECT_JUMP,
					   [5] = INSTR_FAR };
	unsigned int modrm = instr->modrm_at ? instr->bytes[instr->modrm_at] : 0;

	switch (opcode) {
	case 0x70 ... 0x7f:
	case 0x180 ... 0x18f:
		return INSTR_JCC;
	case 0xe9:
	case 0xeb:
		return INSTR_JUMP;
	case 0xe8:
		return INSTR_CALL;
	case 0xe0 ... 0xe3:
		return INSTR_LOOP;
	case 0xc7:
		return modrm == 0xf8 ? INSTR_LOOP : INSTR_OTHER;
	case 0xc2 ... 0xc3:
		return INSTR_RETURN;
	case 0xca ... 0xcb:
	case 0xcf:
	case 0x107:
	case 0x135:
		return INSTR_FAR;
	case 0xff:
		return group5[modrm >> 3 & 7];
	case 0xcc:
		return INSTR_INT3;
	case 0x10b:
	case 0x1b9:
	case 0x1ff:
		return INSTR_TRAP;
	case 0x11e:
		return modrm == 0xfa && instr->bytes[0] == 0xf3 ? INSTR_ENDBR : INSTR_OTHER;
	case 0x90:
	case 0x11f:
		return has_only_nop_prefixes(instr) && !(modrm & 0x38) ? INSTR_NOP : INSTR_OTHER;
	default:
		return INSTR_OTHER;
	}
}

/* Sets the length of an instruction whose other offsets are known. */
static bool measure(struct disassembler *disassembler, struct instr *instr, unsigned int opcode,
		    size_t size)
{
	int immediate = immediate_size(opcode);
	const uint8_t *bytes = instr->bytes;
	uint64_t addr = instr->addr;

	if (immediate != ASK_CAPSTONE) {
		instr->len = instr->imm_at + immediate;
		return instr->len <= size;
	}
	if (!cs_disasm_iter(disassembler->plain, &bytes, &size, &addr, disassembler->plain_insn))
		return false;
	instr->len = disassembler->plain_insn->size;
	return instr->len >= instr->imm_at;
}

/* Intel and AMD disagree about the length of a branch with a 16-bit displacement, so it fails. */
static bool find_target(struct instr *instr)
{
	size_t at = instr_relative_at(instr), width = instr_relative_width(instr);

	if (!at)
		return true;
	if (width == 4)
		instr->target = instr_end(instr) + load_s32(instr->bytes + at);
	else if (width == 1)
		instr->target = instr_end(instr) + (uint64_t)(int8_t)instr->bytes[at];
	return width == 1 || width == 4;
}

struct instr instr_decode(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
			  uint64_t addr)
{
	struct instr instr = { .addr = addr, .bytes = bytes };
	struct cursor cursor = cursor_over(bytes, MIN(size, LONGEST_INSTRUCTION));
	size_t disp_size = 0;

	while (cursor_left(&cursor) && is_prefix(*cursor.at))
		cursor.at++;
	instr.opcode_at = cursor.at - bytes;

	unsigned int opcode = read_opcode(&cursor);

	if (has_modrm(opcode)) {
		instr.modrm_at = cursor.at - bytes;
		disp_size = read_modrm(&cursor, opcode, &instr);
	}
	instr.disp_at = cursor.at - bytes;
	cursor_take(&cursor, disp_size, 1);
	instr.imm_at = cursor.at - bytes;
	if (!cursor.overrun &&
	    measure(disassembler, &instr, opcode, MIN(size, LONGEST_INSTRUCTION))) {
		instr.kind = classify(&instr, opcode);
		instr.condition = instr.kind == INSTR_JCC ? opcode & 15 : 0;
		if (find_target(&instr))
			return instr;
	}
	return (struct instr){
		.addr = addr, .bytes = bytes, .kind = INSTR_BAD, .len = 1, .disp_at = 1, .imm_at = 1
	};
}

#define OLD_GPR(name, word, byte)                                                        \
	{                                                                                \
#name,                                                                   \
		{                                                                        \
			X86_REG_R##word, X86_REG_E##word, X86_REG_##word, X86_REG_##byte \
		}                                                                        \
	}
#define NEW_GPR(n)                                                                      \
	{                                                                               \
		"r" #n,                                                                 \
		{                                                                       \
			X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B \
		}                                                                       \
	}

static const struct {
	const char *name;
	x86_reg sizes[4];
} gprs[GPR_COUNT] = {
	OLD_GPR(rax, AX, AL),
	OLD_GPR(rcx, CX, CL),
	OLD_GPR(rdx, DX, DL),
	OLD_GPR(rbx, BX, BL),
	OLD_GPR(rsp, SP, SPL),
	OLD_GPR(rbp, BP, BPL),
	OLD_GPR(rsi, SI, SIL),
	OLD_GPR(rdi, DI, DIL),
	NEW_GPR(8),
	NEW_GPR(9),
	NEW_GPR(10),
	NEW_GPR(11),
	NEW_GPR(12),
	NEW_GPR(13),
	NEW_GPR(14),
	NEW_GPR(15),
};

uint8_t gpr_named(const char *name)
{
	uint8_t number = 0;

	while (number < GPR_COUNT && strcmp(gprs[number].name, name) != 0)
		number++;
	return number;
}

static uint8_t gpr_number(x86_reg reg)
{
	for (int number = 0; number < GPR_COUNT; number++)
		for (size_t i = 0; i < ARRAY_SIZE(gprs->sizes); i++)
			if (gprs[number].sizes[i] == reg)
				return number;
	return GPR_NONE;
}

static struct instr_operand read_operand(const struct instr *instr, const cs_x86_op *raw)
{
	struct instr_operand operand = { .reg = GPR_NONE, .index = GPR_NONE, .size = raw->size };

	if (raw->type == X86_OP_REG && gpr_number(raw->reg) != GPR_NONE) {
		operand.kind = OPERAND_REGISTER;
		operand.reg = gpr_number(raw->reg);
	} else if (raw->type == X86_OP_IMM) {
		operand.kind = OPERAND_IMMEDIATE;
		operand.value = raw->size == 4 ? (uint64_t)(int32_t)raw->imm : (uint64_t)raw->imm;
	} else if (raw->type == X86_OP_MEM) {
		operand.kind = OPERAND_MEMORY;
		operand.reg = gpr_number(raw->mem.base);
		operand.index = gpr_number(raw->mem.index);
		operand.scale = raw->mem.scale;
		operand.value = instr->rip_relative ? instr->target : (uint64_t)raw->mem.disp;
	}
	return operand;
}

static int operation_of(const struct disassembler *disassembler, const cs_insn *insn)
{
	switch (insn->id) {
	case X86_INS_CMP:
	case X86_INS_TEST:
	case X86_INS_BT:
	case X86_INS_MUL:
	case X86_INS_DIV:
	case X86_INS_IDIV:
	case X86_INS_CALL:
	case X86_INS_JMP:
		return FLOW_NONE;
	case X86_INS_MOV:
	case X86_INS_MOVABS:
	case X86_INS_MOVSX:
	case X86_INS_MOVSXD:
	case X86_INS_MOVZX:
		return FLOW_COPY;
	case X86_INS_XCHG:
		return FLOW_SWAP;
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		return FLOW_PUSH;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		return FLOW_POP;
	case X86_INS_LEA:
		return FLOW_ADDRESS;
	case X86_INS_ADD:
	case X86_INS_INC:
		return FLOW_ADD;
	case X86_INS_SUB:
	case X86_INS_DEC:
		return FLOW_SUBTRACT;
	case X86_INS_AND:
		return FLOW_MASK;
	default:
		break;
	}
	if (cs_insn_group(disassembler->detailed, insn, X86_GRP_CMOV))
		return FLOW_MAYBE_COPY;
	return insn->detail->x86.operands[0].access == CS_AC_WRITE ? FLOW_DERIVE : FLOW_COMPUTE;
}

/* Gives each operand that an instruction only implies, or only reads, its usual place. */
static void normalize(struct data_flow *flow, unsigned int id)
{
	const struct instr_operand none = { .reg = GPR_NONE, .index = GPR_NONE };
	struct instr_operand constant = none;
	bool same_register = flow->dst.kind == OPERAND_REGISTER &&
			     flow->src.kind == OPERAND_REGISTER && flow->dst.reg == flow->src.reg;

	constant.kind = OPERAND_IMMEDIATE;
	if (id == X86_INS_INC || id == X86_INS_DEC) {
		constant.value = 1;
		flow->src = constant;
	} else if (same_register && (id == X86_INS_XOR || id == X86_INS_SUB || id == X86_INS_SBB)) {
		flow->operation = FLOW_COPY;
		flow->src = constant;
	} else if (flow->src.kind == OPERAND_IMMEDIATE &&
		   ((id == X86_INS_OR && flow->src.value == UINT64_MAX) ||
		    (id == X86_INS_AND && flow->dst.size >= 4 && flow->src.value <= UINT16_MAX))) {
		/* Too little is left of the old value for it to be an address. */
		flow->operation = FLOW_COPY;
	} else if (id == X86_INS_PUSH || id == X86_INS_CALL || id == X86_INS_JMP) {
		flow->src = flow->dst;
		flow->dst = none;
	}
}

/* An instruction that capstone lacks is a system or vector instruction, and moves no address. */
struct data_flow instr_data_flow(struct disassembler *disassembler, const struct instr *instr)
{
	const struct instr_operand none = { .reg = GPR_NONE, .index = GPR_NONE };
	struct data_flow flow = { .dst = none, .src = none };
	cs_insn *insn = disassembler->detailed_insn;
	const uint8_t *bytes = instr->bytes;
	size_t size = instr->len;
	uint64_t addr = instr->addr;

	if ((instr->kind != INSTR_OTHER && instr->kind != INSTR_INDIRECT_JUMP &&
	     instr->kind != INSTR_INDIRECT_CALL) ||
	    !cs_disasm_iter(disassembler->detailed, &bytes, &size, &addr, insn))
		return flow;

	const cs_detail *detail = insn->detail;

	flow.operation = operation_of(disassembler, insn);
	if (detail->x86.op_count > 0)
		flow.dst = read_operand(instr, &detail->x86.operands[0]);
	if (detail->x86.op_count > 1)
		flow.src = read_operand(instr, &detail->x86.operands[1]);
	normalize(&flow, insn->id);
	for (size_t i = 0; i < detail->regs_write_count; i++)
		flow.clobbers |= 1U << gpr_number(detail->regs_write[i]);
	if (flow.operation == FLOW_PUSH || flow.operation == FLOW_POP || instr_is_call(instr))
		flow.clobbers &= ~(1U << GPR_RSP);
	return flow;
}
