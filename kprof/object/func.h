/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function of an object, decoded: its instructions, the patching in it, and its blocks. */
#pragma once

#include "kprof/object/object.h"

/* What the running kernel may do to an instruction. */
enum patch_kind {
	PATCH_STATIC_KEY = 1,
	PATCH_RETURN = 2,   /* a jump to the return thunk, which may become a return */
	PATCH_TARGET = 4,   /* a call or jump that may go elsewhere, or become a NOP or a return */
	PATCH_ANYTHING = 8, /* an alternative or a paravirt site */
	PATCH_FEATURE = 16, /* static_cpu_has(): a jump to a test, which becomes a NOP or a jump */
	PATCH_CFI = 32,	    /* a kCFI check, which FineIBT or cfi=off replace */
};

/* The tables whose sites func_load_blocks() reads. */
#define PATCH_TABLES                                                        \
	(TABLE_BIT(TABLE_ALTERNATIVES) | TABLE_BIT(TABLE_PARAVIRT) |        \
	 TABLE_BIT(TABLE_STATIC_KEYS) | TABLE_BIT(TABLE_STATIC_CALLS) |     \
	 TABLE_BIT(TABLE_RETPOLINE_SITES) | TABLE_BIT(TABLE_RETURN_SITES) | \
	 TABLE_BIT(TABLE_FTRACE_SITES) | TABLE_BIT(TABLE_CFI_TRAPS) | TABLE_BIT(TABLE_EXCEPTIONS))

/* A kCFI check is a mov, an add and a je of this length, and then the ud2 that its table names. */
#define KCFI_BEFORE_TRAP 12
#define KCFI_TRAP_SIZE 2

/* In place of the index of a block. */
#define NO_BLOCK UINT32_MAX

/* A block as BOLT cuts it. Calls and traps do not end one. */
struct basic_block {
	uint64_t addr;
	const struct insn *last;
	bool falls_through; /* into the next block */
};

/* Zero-initialised means empty. Loading another function reuses its memory. */
struct func {
	const struct object *object;
	const struct symbol *symbol;
	uint64_t addr, end; /* of the range that holds its entry */
	range_vec ranges;   /* that one and any others, by address */
	insn_vec insns;
	bool decoded;	   /* if not, @insns stops at the first bytes that are no instruction */
	range_vec windows; /* the bytes that the boot may replace with any other code */

	/* From func_load_blocks(). */
	uint64_t hash;
	VEC(struct basic_block) blocks; /* empty unless @decoded */
	byte_vec patches;		/* for each instruction, the patch_kinds that apply */
};

void func_load(struct func *func, const struct object *object, const struct symbol *symbol);
/* Adds a further part, such as a cold one. */
void func_add_range(struct func *func, struct range range);
/*
 * func_load(), and then the blocks that BOLT will see. As in LLVM, a lock prefix becomes an
 * instruction of its own, because code may jump over it.
 */
void func_load_blocks(struct func *func, const struct object *object, const struct symbol *symbol);
void func_deinit(struct func *func);

/* The code_hash() of a function from func_load(). */
uint64_t func_hash(const struct func *func);

static inline bool func_holds(const struct func *func, uint64_t addr)
{
	vec_for_each(range, &func->ranges)
		if (range_holds(*range, addr))
			return true;
	return false;
}

/* Whether a branch to @target stays within the function. One to its entry is a new call. */
static inline bool func_is_internal(const struct func *func, uint64_t target)
{
	return target != func->addr && func_holds(func, target);
}

/* The instruction that starts where @insn ends, or NULL. */
const struct insn *func_next(const struct func *func, const struct insn *insn);
/* The window that holds @addr, or NULL. */
const struct range *func_window_at(const struct func *func, uint64_t addr);
/* Where a static key's site jumps when it does, or 0 if @insn is not such a site. */
uint64_t func_key_target(const struct func *func, const struct insn *insn);
/* Where a static key's site or a direct jump of any kind leads. 0 for the rest, calls too. */
uint64_t func_jump_target(const struct func *func, const struct insn *insn);
/* Whether control can reach the next instruction. A jump that is patched can become a NOP. */
bool func_continues(const struct func *func, const struct insn *insn);

/* These need func_load_blocks(). */

static inline unsigned int func_patches(const struct func *func, const struct insn *insn)
{
	return func->patches.at[insn - func->insns.at];
}

/*
 * Where any instruction of @object jumps once the kernel is running, if it does. This is
 * func_jump_target(), except that a feature test leads straight to its "no" side.
 */
uint64_t patched_jump_target(const struct object *object, const struct insn *insn);
