/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which of a function's instructions a new order may drop, and which it must keep together. */
#pragma once

#include "kprof/safety/safety.h"

/* Whether @insn is a plain jump that only joins two blocks, so that another order may not need it.
 */
bool is_internal_jump(const struct func *func, const struct insn *insn);
/*
 * The first instruction that control reaches from @addr, once any internal jumps are followed.
 * NULL if it reaches the function's end, the middle of an instruction or a loop of jumps.
 */
const struct insn *skip_internal_jumps(const struct func *func, uint64_t addr);

/* Whether @insn holds off interrupts for the next one, so that no jump may come between them. */
bool needs_interrupt_shadow(const struct safety *safety, const struct func *func,
			    const struct insn *insn);
/* The kCFI check with its trap at @trap, and the call after it. Empty if they are not there. */
struct range kcfi_window(const struct func *func, uint64_t trap);
/* Whether an exception's fixup directly follows its site, and so has to stay there. */
bool fixup_is_adjacent(const struct func *func, uint64_t site, uint64_t fixup);
