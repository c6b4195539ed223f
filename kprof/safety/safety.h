/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules for which functions may be rewritten. A function may change only if every way into it,
 * every way out of it and every byte that it takes is understood. plan.c applies the rules.
 */
#pragma once

#include "kprof/object/func.h"
#include "kprof/object/kernel.h"
#include "kprof/profile/prefix.h"
#include "kprof/safety/skip_reason.h"
#include "lib/dwarf/source.h"

/* static_cpu_has() tests its feature here until the alternatives are applied. */
#define FEATURE_TESTS_SECTION ".altinstr_aux"

/* A jump into the middle of a function, from its .cold part, an alternative or a switch table. */
struct side_entry {
	uint64_t addr;	/* that it leads to */
	uint64_t field; /* where its 32-bit displacement or the table's entry is stored */
};

/* Most kernels never need their DWARF read, so it is opened on first use. */
struct lazy_source {
	bool tried;
	struct source *source; /* or NULL */
};

/* What the rules have worked out about the kernel as a whole. */
struct safety {
	const struct object *kernel;
	struct prefixes prefixes;
	VEC(struct side_entry) side_entries; /* by address */
	u64_vec switch_fields;	  /* the entries of switch tables and the operands that name them;
				     sorted */
	u64_vec padded_functions; /* those whose prefix the compiler has listed; sorted */
	bool short_static_keys;	  /* the kernel can patch a two-byte site */
	bool marks_assembly;	  /* the linker gave assembly objects file symbols */
	uint32_t function_align;  /* from usual_alignment() */
	struct lazy_source *debug;
};

void safety_init(struct safety *safety, const struct object *kernel);
void safety_deinit(struct safety *safety);

/* side_entries.c */

void side_entries_find(struct safety *safety);
/* Where the jump leads whose 32-bit displacement is stored at @field, or 0. */
uint64_t field_jump_target(const struct object *kernel, uint64_t field);
bool is_side_entry_field(const struct safety *safety, uint64_t field);
/* Whether @site is that of an alternative whose whole replacement is a jump. */
bool is_replaced_by_jump(const struct object *kernel, const struct site *site);

/* switches.c */

/* Adds the cases to the side entries, which side_entries_find() then sorts. */
void switches_find(struct safety *safety);
bool is_switch_jump(const struct safety *safety, const struct insn *insn);

/* capacity.c */

/* A function's capacity is its own bytes and the padding after it that it may grow into. */
struct capacity {
	uint64_t addr, end;
	uint64_t referrer; /* the address of something that points inside, or 0 */
	bool whole;	   /* it moves as it is, so a jump into it can follow by its relocation */
};

typedef VEC(struct capacity) capacity_vec;

uint64_t capacity_end(const struct safety *safety, const struct symbol *function);
/* The end of the NOPs and int3 that start at @addr, at most @limit. */
uint64_t padding_end(const struct object *kernel, uint64_t addr, uint64_t limit);

/* origin.c */

/* Only a compiler makes an ftrace site, which is at the entry or after its endbr64. */
bool has_ftrace_site(const struct object *kernel, const struct symbol *function);
void padded_functions_find(struct safety *safety);
/* SKIP_PROTECTED or SKIP_ASSEMBLY if the function must stay, whatever its code is. */
enum skip_reason origin_skip_reason(const struct safety *safety, const struct symbol *function);

/* Whether a function that may be assembly shows no sign of being a piece of some longer code. */
bool assembly_stands_alone(const struct safety *safety, const struct symbol *function);

/* mobility.c */

/* How freely a function of a relocatable file may be placed. Zero means that it stays in place. */
struct mobility {
	uint64_t addr;	   /* of its entry */
	uint64_t gap_addr; /* the end of the code before it */
	uint64_t prefix; /* where the padding starts that has to move with it; @addr if none does */
	uint32_t align;	 /* of its entry */
	const struct section *home; /* that it must stay in, or NULL */
	bool may_move;
	bool may_split;
};

typedef VEC(struct mobility) mobility_vec;

/* A 32-bit displacement with no relocation, which the assembler worked out within one section. */
struct relative_field {
	uint64_t addr, insn_end;
	uint64_t target;
};

typedef VEC(struct relative_field) relative_field_vec;

/* The alignment that the compiler gave to the entries of functions. */
uint32_t usual_alignment(const struct object *kernel);
/* The symbol of a function's cold part: NAME.cold.N, with the N of its "name/N" or 0. */
char *cold_part_name(const struct symbol *function);
/* A tail call of two bytes. It can follow only if the function that makes it moves as well. */
struct short_call {
	uint64_t caller, callee;
};

/* What leads to the entries of the functions that may move, with no relocation. */
struct entry_references {
	relative_field_vec fields;
	VEC(struct short_call) short_calls;
};

/* Whether @caller has such a call to @callee. */
bool makes_short_call(const struct object *kernel, const struct symbol *caller, uint64_t callee);
/* Applies the rules that look at the function and the code before it. */
struct mobility mobility_of(const struct safety *safety, const struct symbol *function);
/*
 * Lists what leads to the entry of one of the sorted @functions, and keeps in place each
 * function that is reached in some way that could not follow it.
 */
void entry_references_find(const struct safety *safety, mobility_vec *functions,
			   struct entry_references *references);

/* In a kernel with live patching, keeps in place each function whose name is not its alone. */
void keep_namesakes_in_place(const struct safety *safety, mobility_vec *functions);

/* patching.c: why the function must stay, because of how the kernel patches it. */
enum skip_reason patching_skip_reason(const struct func *func);
/* movable.c: that, or why its code, table entries or relocations cannot be moved. */
enum skip_reason code_skip_reason(const struct safety *safety, const struct func *func,
				  uint64_t capacity_end);
/* movable.c: whether its bytes can go elsewhere as they are, even if its blocks must keep their
 * order. */
bool code_can_move_whole(const struct func *func, uint64_t capacity_end);
/* noreturn.c: whether its last instruction is shown never to run on into what follows. */
bool stops_at_end(const struct func *func);
/*
 * indirect.c: whether each indirect jump, also through a thunk or a return, is shown to leave or to
 * be a switch. A function that moves @whole may also call an address within itself.
 */
bool indirect_jumps_leave(const struct safety *safety, const struct func *func, bool whole);

/*
 * references.c: sets the referrer of each capacity that something points into, past its first
 * byte. Known tables, side entries and the function's own branches do not count. @capacities must
 * be in .text and sorted.
 */
void references_find(const struct safety *safety, capacity_vec *capacities);
/* computed.c: the same for those whose address some code computes with, or that hold such code. */
void computed_addresses_find(const struct safety *safety, capacity_vec *capacities);
