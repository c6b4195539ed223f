/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The verifier's own view of x86-64 instructions. It decodes with capstone and the optimiser with
 * Zydis, so a fault in one decoder cannot pass both.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

#define OPCODE_INT3 0xcc

enum instr_kind {
	INSTR_OTHER,
	INSTR_BAD, /* one byte at which no instruction starts */
	INSTR_NOP,
	INSTR_ENDBR,
	INSTR_INT3,
	INSTR_TRAP, /* ud0, ud1 or ud2 */
	INSTR_JUMP,
	INSTR_JCC,
	INSTR_LOOP, /* loop, jrcxz or xbegin, which have no opposite condition */
	INSTR_CALL,
	INSTR_INDIRECT_JUMP,
	INSTR_INDIRECT_CALL,
	INSTR_RETURN,
	INSTR_FAR, /* iret, sysret, sysexit, a far jump or a far return */
};

struct instr {
	uint64_t addr;
	uint64_t target; /* of a direct branch or a RIP-relative operand */
	const uint8_t *bytes;
	struct instr *partner; /* its counterpart in the other file, once the walk has found it */
	uint8_t len;
	uint8_t kind;	   /* enum instr_kind */
	uint8_t condition; /* of a jcc; bit 0 inverts it */
	uint8_t opcode_at; /* the number of prefix bytes */
	uint8_t modrm_at;  /* 0 if it has no ModRM byte */
	uint8_t disp_at;   /* a memory operand's displacement lies from here up to @imm_at */
	uint8_t imm_at;	   /* an immediate or a branch's displacement lies from here up to @len */
	bool rip_relative : 1;
	bool has_site : 1;	   /* a table names one of its bytes */
	bool patched : 1;	   /* it lies in the site of an alternative or a paravirt call */
	bool ends_replacement : 1; /* it is the last of an alternative's replacement */
	bool internal : 1; /* a plain jump within a rewritten function, which only joins blocks */
	bool followed : 1; /* the walk went through this internal jump */
};

typedef VEC(struct instr) instr_vec;

/* The general registers have the numbers of their encoding. */
enum {
	GPR_RAX = 0,
	GPR_RSP = 4,
	GPR_COUNT = 16,
	GPR_NONE = GPR_COUNT,
};

struct instr_operand {
	enum {
		OPERAND_NONE,
		OPERAND_REGISTER,
		OPERAND_MEMORY,
		OPERAND_IMMEDIATE,
	} kind : 8;
	uint8_t reg; /* the register, or the base of an address */
	uint8_t index, scale, size;
	uint64_t value; /* an immediate or a displacement; if RIP-relative, the whole address */
};

/* How an instruction moves values between the general registers and memory. */
struct data_flow {
	enum {
		FLOW_NONE,	 /* it only reads its operands */
		FLOW_COPY,	 /* @dst = @src */
		FLOW_MAYBE_COPY, /* cmov */
		FLOW_SWAP,
		FLOW_PUSH,
		FLOW_POP,
		FLOW_ADDRESS, /* lea */
		FLOW_ADD,
		FLOW_SUBTRACT,
		FLOW_MASK,    /* and, which clears the flags in a pointer's low bits */
		FLOW_COMPUTE, /* @dst is any other function of @dst and @src */
		FLOW_DERIVE, /* @dst is some function of @src alone, as with a three-operand imul */
	} operation;
	uint16_t clobbers; /* a bit for each other register that it overwrites */
	struct instr_operand dst, src;
};

struct disassembler;

MUST_CHECK struct error *disassembler_open(struct disassembler **disassembler);
void disassembler_close(struct disassembler *disassembler);

/* Gives INSTR_BAD if no instruction of at most @size bytes starts at @bytes. */
struct instr instr_decode(struct disassembler *disassembler, const uint8_t *bytes, size_t size,
			  uint64_t addr);
struct data_flow instr_data_flow(struct disassembler *disassembler, const struct instr *instr);
/* The number of the register with this 64-bit name, or GPR_NONE. */
uint8_t gpr_named(const char *name);

static inline uint64_t instr_end(const struct instr *instr)
{
	return instr->addr + instr->len;
}

/* A jump of any kind whose target is in the instruction. */
static inline bool instr_is_direct_jump(const struct instr *instr)
{
	return instr->kind == INSTR_JUMP || instr->kind == INSTR_JCC || instr->kind == INSTR_LOOP;
}

static inline bool instr_is_direct_branch(const struct instr *instr)
{
	return instr_is_direct_jump(instr) || instr->kind == INSTR_CALL;
}

static inline bool instr_is_call(const struct instr *instr)
{
	return instr->kind == INSTR_CALL || instr->kind == INSTR_INDIRECT_CALL;
}

static inline bool instr_is_padding(const struct instr *instr)
{
	return instr->kind == INSTR_NOP || instr->kind == INSTR_INT3;
}

static inline bool instr_falls_through(const struct instr *instr)
{
	return instr->kind != INSTR_JUMP && instr->kind != INSTR_INDIRECT_JUMP &&
	       instr->kind != INSTR_RETURN && instr->kind != INSTR_FAR;
}

/* `lea 0(%rip)` is _THIS_IP_ in arch/x86/include/asm/linkage.h. It means "here", wherever that is.
 */
static inline bool instr_is_this_ip(const struct instr *instr)
{
	return instr->rip_relative && instr->bytes[instr->opcode_at] == 0x8d &&
	       instr->target == instr_end(instr);
}

/* The field that counts from the instruction's end, as an offset; 0 if there is none. */
static inline size_t instr_relative_at(const struct instr *instr)
{
	if (instr->rip_relative)
		return instr->disp_at;
	return instr_is_direct_branch(instr) ? instr->imm_at : 0;
}

static inline size_t instr_relative_width(const struct instr *instr)
{
	return instr->rip_relative ? 4 : instr->len - instr->imm_at;
}
