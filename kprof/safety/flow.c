// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/flow.h"

#define JUMPS_IN_A_ROW_MAX 256

bool is_internal_jump(const struct func *func, const struct insn *insn)
{
	return insn->kind == INSN_JUMP && !insn->opcode_at &&
	       func_is_internal(func, insn->target) && !func_continues(func, insn);
}

const struct insn *skip_internal_jumps(const struct func *func, uint64_t addr)
{
	for (size_t hops = 0; hops <= MIN(func->insns.len, JUMPS_IN_A_ROW_MAX); hops++) {
		const struct insn *insn = vec_find(&func->insns, addr);

		if (!insn || !is_internal_jump(func, insn))
			return insn;
		addr = insn->target;
	}
	return NULL;
}

/*
 * `sti` delays interrupts for one instruction, which native_safe_halt() in
 * arch/x86/include/asm/irqflags.h relies on. If an ordinary instruction follows and it is a branch
 * target, then the compiler chose it, and nothing relies on the delay.
 */
bool needs_interrupt_shadow(const struct safety *safety, const struct func *func,
			    const struct insn *insn)
{
	const struct insn *next = func_next(func, insn);

	if (!insn_shadows_next(insn) || !next || is_internal_jump(func, next))
		return false;
	if (insn_waits_or_leaves(next) || insn->len > 1)
		return true;
	vec_for_each(other, &func->insns)
		if (func_jump_target(func, other) == next->addr)
			return false;
	return !vec_find(&safety->side_entries, next->addr);
}

/*
 * decode_cfi_insn() in arch/x86/kernel/cfi.c reads the check at a fixed distance before the trap,
 * and cfi_rewrite_callers() in arch/x86/kernel/alternative.c patches it at one before the call.
 */
struct range kcfi_window(const struct func *func, uint64_t trap)
{
	const struct insn *first = insn_covering(&func->insns, trap - KCFI_BEFORE_TRAP);
	const struct insn *call = insn_covering(&func->insns, trap + KCFI_TRAP_SIZE);

	return first && call ? (struct range){ first->addr, insn_end(call) } : (struct range){ 0 };
}

/* ex_handler_zeropad() in arch/x86/mm/extable.c uses fixup minus IP as the instruction's length. */
bool fixup_is_adjacent(const struct func *func, uint64_t site, uint64_t fixup)
{
	const struct range *window = func_window_at(func, site);
	const struct insn *insn = insn_covering(&func->insns, site);

	return insn && fixup > site && fixup <= (window ? window->end : insn_end(insn)) &&
	       func_is_internal(func, fixup);
}
