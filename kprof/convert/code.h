/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function of the binary, decoded as BOLT will see it. */
#pragma once

#include "arch/x86/blocks.h"
#include "kprof/convert/binary.h"

/* One for each thread, used for function after function. */
struct code {
	const struct binary *binary;
	const struct function *function;
	uint64_t hash;
	bool decoded; /* if not, @cfg and @patches mean nothing */
	struct cfg cfg;
	byte_vec patches; /* for each instruction, the patch_kinds that apply */

	insn_vec sweep;
};

void code_init(struct code *code, const struct binary *binary);
void code_load(struct code *code, const struct function *function);
void code_deinit(struct code *code);

static inline bool code_holds(const struct code *code, uint64_t addr)
{
	return addr - code->function->addr < code->function->size;
}

static inline unsigned int code_patches(const struct code *code, const struct insn *insn)
{
	return code->patches.at[insn - code->cfg.insns.at];
}

/* The instruction that ran at @addr: one that starts there, or a patched one that covers it. */
const struct insn *code_insn_at(const struct code *code, uint64_t addr);
/* Where a direct jump, a static key or a feature test goes if it jumps; 0 for anything else. */
uint64_t code_jump_target(const struct code *code, const struct insn *insn);
/* The `je` over the trap, if @insn is part of a kCFI check up to there; or NULL. */
const struct insn *code_cfi_branch(const struct code *code, const struct insn *insn);
/* Whether the instruction at @source, anywhere in the binary, got to @target by returning. */
bool code_returns_to(struct code *code, uint64_t source, uint64_t target);
