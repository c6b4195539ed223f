/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function's instructions, and where control goes from each. */
#pragma once

#include "kprof/kernel/kernel.h"

struct body {
	const struct kernel *kernel;
	uint64_t addr, end;
	insn_vec insns;
	bool whole; /* every byte decoded */
};

/* Where control arrives once any jumps within the function have been followed. */
struct destination {
	enum {
		GOES_TO_INSN,
		GOES_OUTSIDE, /* to @addr, as a tail call; the function's own entry counts */
		GOES_OFF_END, /* after a last instruction that never returns */
		GOES_ASTRAY,  /* into an instruction, or round a loop of jumps */
	} kind;
	size_t index; /* of the instruction */
	uint64_t addr;
};

void body_init(struct body *body, const struct kernel *kernel, const struct function *function);
void body_deinit(struct body *body);

/* Whether a branch to @addr stays within the function. */
static inline bool body_holds(const struct body *body, uint64_t addr)
{
	return addr > body->addr && addr < body->end;
}

/* Where a static key's site jumps when it does, or 0 if @insn is not such a site. */
uint64_t body_key_target(const struct body *body, const struct insn *insn);
/* A jump that only joins two blocks, so that another order may not need it. */
bool body_is_glue(const struct body *body, const struct insn *insn);
/* Whether control can reach the next instruction; a static key's jump can become a NOP. */
bool body_continues(const struct body *body, const struct insn *insn);
/* Whether it has `ud2; .ascii "xen"` or "kvm", which a hypervisor reads and which is no code. */
bool body_has_emulate_prefix(const struct body *body);
/* The number of int3 that stop speculation past instruction @index. */
size_t body_guards(const struct body *body, size_t index);

/* Both set the flags of the jumps that they follow in @followed, unless that is NULL. */
struct destination body_fall(const struct body *body, uint64_t addr, bool *followed);
struct destination body_jump(const struct body *body, uint64_t target, bool *followed);
