/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's basic blocks, cut where BOLT cuts them. Calls and traps do not end a block. */
#pragma once

#include "arch/x86/insn.h"

struct cfg_block {
	uint64_t addr;
	const struct insn *last;
	bool falls_through; /* into the next block */
};

/* Zero-initialised means empty. One cfg can be built again and again. */
struct cfg {
	insn_vec insns; /* a leading lock prefix is an instruction of its own, as in LLVM */
	VEC(struct cfg_block) blocks;
	byte_vec marks;
};

/* Starts over with the whole linear sweep of a function, and what its direct branches show. */
void cfg_begin(struct cfg *cfg, const insn_vec *insns);
/* Control can also arrive at @addr. Ignored unless an instruction starts there. */
void cfg_add_entry(struct cfg *cfg, uint64_t addr);
/* The instruction at @addr is patched at run time to jump to @target or not, like a static key. */
void cfg_add_fork(struct cfg *cfg, uint64_t addr, uint64_t target);
/* Fills in @blocks. */
void cfg_finish(struct cfg *cfg);
void cfg_deinit(struct cfg *cfg);
