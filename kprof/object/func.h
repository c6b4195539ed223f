/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function's instructions, and where control goes from each. */
#pragma once

#include "kprof/object/object.h"

struct span {
	uint64_t addr, end;
};

struct body {
	const struct kernel *kernel;
	uint64_t addr, end;
	struct span cold; /* the part that a rewrite moved to the reserved text, or empty */
	insn_vec insns;
	VEC(struct span) patched; /* alternatives and paravirt sites, merged where they overlap */
	bool whole;		  /* every byte decoded */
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
/* @part must lie after the function. */
void body_add_cold_part(struct body *body, struct span part);
void body_deinit(struct body *body);

static inline bool span_holds(struct span span, uint64_t addr)
{
	return addr >= span.addr && addr < span.end;
}

/* Whether a branch to @addr stays within the function. */
static inline bool body_holds(const struct body *body, uint64_t addr)
{
	return (addr > body->addr && addr < body->end) || span_holds(body->cold, addr);
}

/* The instruction that starts where @insn ends, or NULL. */
const struct insn *body_next(const struct body *body, const struct insn *insn);
/* The bytes around @addr that the boot may replace with any other code, or NULL. */
const struct span *body_patch_at(const struct body *body, uint64_t addr);
/* Where a static key's site jumps when it does, or 0 if @insn is not such a site. */
uint64_t body_key_target(const struct body *body, const struct insn *insn);
/* Where a static key's site or a direct jump of any kind leads; 0 for the rest, calls too. */
uint64_t body_target(const struct body *body, const struct insn *insn);
/* A jump that only joins two blocks, so that another order may not need it. */
bool body_is_glue(const struct body *body, const struct insn *insn);
/* Whether control can reach the next instruction; a jump that is patched can become a NOP. */
bool body_continues(const struct body *body, const struct insn *insn);
/* Whether it has `ud2; .ascii "xen"` or "kvm", which a hypervisor reads and which is no code. */
bool body_has_emulate_prefix(const struct body *body);
/* The number of int3 that stop speculation past instruction @index. */
size_t body_guards(const struct body *body, size_t index);
/* Whether @insn holds interrupts off for the sake of the next, so that no jump may come between. */
bool body_needs_shadow(const struct body *body, const struct insn *insn);
/* The check before the kCFI trap at @trap and the call after it, which the boot patches as one. */
struct span body_kcfi_window(const struct body *body, uint64_t trap);
/* Whether an exception's fixup follows at once. Some handlers take the distance for a length. */
bool body_fixup_is_adjacent(const struct body *body, uint64_t site, uint64_t fixup);

/* `lea 0(%rip)` is the kernel's _THIS_IP_. It means "here", wherever that is. */
static inline bool insn_takes_own_address(const struct insn *insn)
{
	return insn->rip_relative && insn->bytes[insn->opcode_at] == 0x8d &&
	       insn->target == insn_end(insn);
}

/* Both set the flags of the jumps that they follow in @followed, unless that is NULL. */
struct destination body_fall(const struct body *body, uint64_t addr, bool *followed);
struct destination body_jump(const struct body *body, uint64_t target, bool *followed);
