/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86-64 instructions: where each ends, where it can go, and which bytes are its operands. */
#pragma once

#include "lib/base/vec.h"

#define INSN_MAX_LENGTH 15
#define OPCODE_NOP 0x90
#define OPCODE_RETURN 0xc3
#define OPCODE_INT3 0xcc
#define OPCODE_JUMP 0xe9
#define OPCODE_SHORT_JUMP 0xeb
#define OPCODE_LOCK 0xf0

enum insn_kind {
	INSN_OTHER,
	INSN_NOP,
	INSN_ENDBR,
	INSN_INT3,
	INSN_UD,	/* ud0, ud1, ud2: a WARN resumes after it */
	INSN_JUMP,	/* direct */
	INSN_COND_JUMP, /* jcc */
	INSN_LOOP,	/* loop, jrcxz, xbegin: conditional, with no inverse */
	INSN_CALL,	/* direct */
	INSN_INDIRECT_JUMP,
	INSN_INDIRECT_CALL,
	INSN_RETURN,
	INSN_FAR, /* iret, sysret, sysexit, far returns and jumps: does not fall through */
};

struct insn {
	uint64_t addr;
	uint64_t target; /* of a direct branch or a RIP-relative operand */
	const uint8_t *bytes;
	uint8_t len;
	uint8_t kind;	   /* enum insn_kind */
	uint8_t condition; /* of a jcc: 0 to 15, and bit 0 inverts it */
	uint8_t opcode_at; /* the number of prefix bytes */
	uint8_t modrm_at;  /* 0 if there is none */
	uint8_t disp_at;   /* a memory operand's displacement, from here up to @imm_at */
	uint8_t imm_at;	   /* an immediate or a branch's displacement, from here up to @len */
	bool rip_relative;
};

typedef VEC(struct insn) insn_vec;

/* False if the bytes are no instruction, or it is longer than @size. */
bool insn_decode(const uint8_t *bytes, size_t size, uint64_t addr, struct insn *insn);
/*
 * Replaces @insns with a linear sweep. If some bytes do not decode, it keeps the instructions
 * before them and returns false.
 */
bool insns_decode(const uint8_t *bytes, size_t size, uint64_t addr, insn_vec *insns);

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->addr + insn->len;
}

static inline bool insn_is_direct_branch(const struct insn *insn)
{
	return insn->kind >= INSN_JUMP && insn->kind <= INSN_CALL;
}

static inline bool insn_is_branch(const struct insn *insn)
{
	return insn->kind >= INSN_JUMP;
}

static inline bool insn_is_call(const struct insn *insn)
{
	return insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;
}

static inline bool insn_is_conditional(const struct insn *insn)
{
	return insn->kind == INSN_COND_JUMP || insn->kind == INSN_LOOP;
}

/* Where a direct branch other than a call leads; 0 for any other instruction. */
static inline uint64_t insn_jump_target(const struct insn *insn)
{
	return insn_is_direct_branch(insn) && insn->kind != INSN_CALL ? insn->target : 0;
}

/* The address of its 32-bit displacement, if it is a near branch or is RIP-relative; or 0. */
static inline uint64_t insn_relative_field(const struct insn *insn)
{
	if (insn->rip_relative)
		return insn->addr + insn->disp_at;
	return insn_is_direct_branch(insn) && insn->len - insn->imm_at == 4 ?
		       insn->addr + insn->imm_at :
		       0;
}

static inline bool insn_falls_through(const struct insn *insn)
{
	return insn->kind != INSN_JUMP && insn->kind != INSN_INDIRECT_JUMP &&
	       insn->kind != INSN_RETURN && insn->kind != INSN_FAR;
}

/* sti and a move to %ss hold interrupts off for exactly one more instruction. */
static inline bool insn_shadows_next(const struct insn *insn)
{
	uint8_t opcode = insn->bytes[insn->opcode_at];

	return opcode == 0xfb || (opcode == 0x8e && (insn->bytes[insn->modrm_at] >> 3 & 7) == 2);
}

/* hlt, a return to user space, and the 0f 01 group, which has mwait and the hypervisor calls. */
static inline bool insn_waits_or_leaves(const struct insn *insn)
{
	const uint8_t *opcode = insn->bytes + insn->opcode_at;

	return insn->kind == INSN_FAR || opcode[0] == 0xf4 ||
	       (opcode[0] == 0x0f && opcode[1] == 0x01);
}

static inline bool insn_is_cli(const struct insn *insn)
{
	return insn->bytes[0] == 0xfa;
}

/* `lea 0(%rip)` is the kernel's _THIS_IP_. It stays right wherever the instruction moves. */
static inline bool insn_takes_own_address(const struct insn *insn)
{
	return insn->rip_relative && insn->bytes[insn->opcode_at] == 0x8d &&
	       insn->target == insn_end(insn);
}

/* The instruction that covers @addr, or NULL. vec_find() gives the one that starts there. */
static inline const struct insn *insn_covering(const insn_vec *insns, uint64_t addr)
{
	const struct insn *insn = vec_floor(insns, addr);

	return insn && addr - insn->addr < insn->len ? insn : NULL;
}
