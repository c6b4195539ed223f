/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an instruction does with the general registers and with memory. */
#pragma once

#include "arch/x86/insn.h"

/* A set of general registers. Each has the bit of its number in the instruction encoding. */
typedef uint16_t reg_set;

#define REGS_RSP 0x0010
#define REGS_ALL 0xffff
/* By the System V ABI: rdi, rsi, rdx, rcx, r8 and r9; and rbx, rsp, rbp and r12 to r15. */
#define REGS_ARGUMENTS 0x03c6
#define REGS_CALLEE_SAVED 0xf038

enum operation {
	OP_COMPUTE,
	OP_MOVE,    /* copies a value or an address: mov, cmov, push, pop, a lea of no register */
	OP_COMPARE, /* sets the flags only */
	OP_BRANCH,
};

struct effects {
	enum operation operation;
	bool is_64bit;
	reg_set reads, writes; /* as values; the stack pointer of a push or a pop is not read */
	reg_set base, index;   /* of a memory operand that is accessed */
	bool loads, stores;    /* through that operand, or on the stack for a push or a pop */
	int64_t displacement;  /* of a memory operand or a lea; the whole address if RIP-relative */
	int64_t immediate;     /* negated for a sub */
};

/* An instruction that Zydis does not know is taken to compute every register from all of them. */
struct effects insn_effects(const struct insn *insn);
/* The register with this name, such as "r11", or the empty set. */
reg_set reg_named(const char *name);
