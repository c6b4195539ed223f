// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Cuts a function into the blocks that BOLT will see. BOLT drops a function's whole profile for one
 * edge to a boundary that it does not have, while a missed boundary only costs a fall-through edge.
 * So where the code leaves a doubt, we do not cut.
 */
#include "arch/x86/encode.h"
#include "arch/x86/switch_table.h"
#include "arch/x86/thunks.h"
#include "kprof/object/func.h"

#define OPCODE_TEST_BYTE 0xf6

static const uint8_t patch_kinds[] = {
	[TABLE_ALTERNATIVES] = PATCH_ANYTHING,	[TABLE_PARAVIRT] = PATCH_ANYTHING,
	[TABLE_STATIC_KEYS] = PATCH_STATIC_KEY, [TABLE_STATIC_CALLS] = PATCH_TARGET,
	[TABLE_RETPOLINE_SITES] = PATCH_TARGET, [TABLE_RETURN_SITES] = PATCH_RETURN,
	[TABLE_FTRACE_SITES] = PATCH_TARGET,	[TABLE_CFI_TRAPS] = PATCH_CFI,
};

/* What is known of an instruction while the blocks are cut. */
enum {
	IS_ENTERED = 1, /* from elsewhere than the instruction before it */
	IS_FORK = 2,	/* the kernel patches it either to jump or to fall through */
};

struct cutter {
	struct func *func;
	uint8_t *marks;
};

static bool is_usable(const struct object *object, const struct site *site)
{
	return object->is_kernel && table_is_sound(site_table(object, site));
}

static uint64_t near_jump_at(const struct object *object, uint64_t addr)
{
	return near_jump_target(object_code(object, addr, NEAR_JUMP), addr);
}

/*
 * In the file, _static_cpu_has() of arch/x86/include/asm/cpufeature.h jumps out to a test of the
 * feature. One of its replacements is a jump to the "no" side, whose target this returns.
 */
static uint64_t feature_test_target(const struct object *object, const struct site *site)
{
	struct range replacement = site_replacement(object, site);

	if (site->window != NEAR_JUMP || range_size(replacement) != NEAR_JUMP)
		return 0;

	uint64_t test = near_jump_at(object, site->addr);
	const uint8_t *opcode = test ? object_code(object, test, 1) : NULL;
	uint64_t target = near_jump_at(object, replacement.addr);

	if (!opcode || *opcode != OPCODE_TEST_BYTE ||
	    function_at(&object->symtab, test) == function_at(&object->symtab, site->addr))
		return 0;
	return object->is_restored ? addr_map_to_old(&object->map, target) : target;
}

/* Where the site of a static key or a feature test jumps when it does; 0 for other sites. */
static uint64_t fork_target(const struct object *object, const struct site *site)
{
	if (site->field != FIELD_SITE || !is_usable(object, site))
		return 0;
	if (site->table == TABLE_STATIC_KEYS)
		return site_target(site);
	return site->table == TABLE_ALTERNATIVES ? feature_test_target(object, site) : 0;
}

uint64_t patched_jump_target(const struct object *object, const struct insn *insn)
{
	if (insn->kind != INSN_JUMP && insn->kind != INSN_NOP)
		return insn_jump_target(insn);
	vec_for_range(site, &object->sites, insn->addr, insn->addr + 1) {
		uint64_t target = fork_target(object, site);

		if (target)
			return target;
	}
	return insn_jump_target(insn);
}

static bool has_lock_prefix(const struct insn *insn)
{
	return insn->bytes[0] == OPCODE_LOCK && insn->len > 1 && !insn_is_branch(insn);
}

/* Works backwards, in place. The two halves keep only their addresses and bytes. */
static void split_lock_prefixes(insn_vec *insns)
{
	size_t left = 0, count = insns->len;

	vec_for_each(insn, insns)
		left += has_lock_prefix(insn);
	vec_reserve(insns, left);
	insns->len += left;
	for (size_t i = count; left && i-- > 0;) {
		struct insn insn = insns->at[i];

		if (has_lock_prefix(&insn)) {
			insns->at[i + left--] = (struct insn){ .addr = insn.addr + 1,
							       .bytes = insn.bytes + 1,
							       .len = insn.len - 1 };
			insn = (struct insn){ .addr = insn.addr, .bytes = insn.bytes, .len = 1 };
		}
		insns->at[i + left] = insn;
	}
}

/* Does nothing unless an instruction of the function starts at @addr. */
static void mark(struct cutter *cutter, uint64_t addr, uint8_t what)
{
	const struct insn *insn = vec_find(&cutter->func->insns, addr);

	if (insn)
		cutter->marks[insn - cutter->func->insns.at] |= what;
}

static void add_patch(struct func *func, uint64_t addr, uint64_t size, enum patch_kind kind)
{
	const struct insn *first = size ? insn_covering(&func->insns, addr) : NULL;

	if (first)
		vec_for_range(insn, &func->insns, first->addr, addr + size)
			func->patches.at[insn - func->insns.at] |= kind;
}

static void mark_site(struct cutter *cutter, const struct site *site)
{
	struct func *func = cutter->func;
	enum patch_kind kind = site->table < ARRAY_SIZE(patch_kinds) ? patch_kinds[site->table] : 0;
	uint64_t target = fork_target(func->object, site);

	if (site->field == FIELD_TARGET) {
		if (site->table == TABLE_EXCEPTIONS)
			mark(cutter, site->addr, IS_ENTERED);
	} else if (kind == PATCH_CFI) {
		add_patch(func, site->addr - KCFI_BEFORE_TRAP, KCFI_BEFORE_TRAP + KCFI_TRAP_SIZE,
			  kind);
	} else if (kind) {
		add_patch(func, site->addr, kind == PATCH_ANYTHING ? site->window : 1, kind);
	}
	if (target) {
		add_patch(func, site->addr, 1, kind == PATCH_ANYTHING ? PATCH_FEATURE : kind);
		mark(cutter, site->addr, IS_FORK);
		mark(cutter, target, IS_ENTERED);
	}
}

static void mark_branch(struct cutter *cutter, const struct insn *insn)
{
	const insn_vec *insns = &cutter->func->insns;
	const struct object *object = cutter->func->object;
	struct switch_table table;

	if (insn_jump_target(insn))
		return mark(cutter, insn->target, IS_ENTERED);
	if (!switch_table_match(&table, insns, insn, &object->image))
		return;

	/* The table of a restored function holds new addresses. */
	bool moved = object->is_restored && addr_map_func(&object->map, insn->addr);

	if (!moved && !switch_table_is_plausible(&table, insns, &object->image))
		return;
	for (size_t i = 0; i < table.cases; i++) {
		uint64_t target = switch_table_case(&table, i, &object->image);

		mark(cutter, moved ? addr_map_to_old(&object->map, target) : target, IS_ENTERED);
	}
}

/* A function and the .cold part that the compiler split from it jump into each other's middle. */
static void mark_entries_from_other_part(struct cutter *cutter)
{
	const struct func *func = cutter->func;
	const struct object *object = func->object;
	bool is_fragment = function_is_fragment(func->symbol);
	const struct symbol *done = NULL;
	AUTO_VEC insn_vec insns = { 0 };

	vec_for_each(insn, &func->insns) {
		uint64_t target = patched_jump_target(object, insn);

		if (!target || func_holds(func, target))
			continue;

		const struct symbol *other = function_at(&object->symtab, target);

		if (!other || other == done ||
		    !(is_fragment ? other->addr != target : function_is_fragment(other)))
			continue;
		done = other;
		object_decode(object, symbol_range(other), &insns);
		vec_for_each(back, &insns)
			mark(cutter, patched_jump_target(object, back), IS_ENTERED);
	}
}

static void mark_all(struct cutter *cutter)
{
	struct func *func = cutter->func;
	const struct object *object = func->object;

	vec_for_each(insn, &func->insns)
		if (insn_is_branch(insn))
			mark_branch(cutter, insn);
	vec_for_range(site, &object->sites, func->addr, func->end)
		if (is_usable(object, site))
			mark_site(cutter, site);
	if (object->is_kernel && thunk_named(func->symbol->name) == THUNK_STATIC_CALL)
		add_patch(func, func->addr, func->end - func->addr, PATCH_TARGET);
	vec_for_range(label, &object->symtab.by_addr, func->addr + 1, func->end)
		mark(cutter, label->addr, IS_ENTERED);
	vec_for_range(entry, &object->bat, func->addr, func->end)
		if (!entry->is_branch)
			mark(cutter, entry->addr, IS_ENTERED);
	mark_entries_from_other_part(cutter);
}

/* BOLT lets `jcc; jmp` end one block together, unless either of them is a tail call. */
static bool is_second_terminator(const struct cutter *cutter, size_t index)
{
	const struct func *func = cutter->func;
	const struct insn *insn = &func->insns.at[index];

	if (index == 0 || insn->kind != INSN_JUMP || cutter->marks[index] ||
	    !func_holds(func, insn->target))
		return false;
	return (cutter->marks[index - 1] & IS_FORK) ||
	       (insn_is_conditional(insn - 1) && func_holds(func, insn[-1].target));
}

static void cut(const struct cutter *cutter)
{
	struct func *func = cutter->func;
	bool ended = true;

	for (size_t i = 0; i < func->insns.len; i++) {
		const struct insn *insn = &func->insns.at[i];
		bool fork = cutter->marks[i] & IS_FORK;

		if ((ended && !is_second_terminator(cutter, i)) || (cutter->marks[i] & IS_ENTERED))
			vec_push(&func->blocks, (struct basic_block){ .addr = insn->addr });
		vec_last(&func->blocks)->last = insn;
		vec_last(&func->blocks)->falls_through = fork || insn_falls_through(insn);
		ended = fork || insn_is_conditional(insn) || !insn_falls_through(insn);
	}
}

void func_load_blocks(struct func *func, const struct object *object, const struct symbol *symbol)
{
	func_load(func, object, symbol);
	func->hash = func_hash(func);
	if (!func->decoded)
		return;
	split_lock_prefixes(&func->insns);

	AUTO_FREE uint8_t *marks = xcalloc(func->insns.len, 1);
	struct cutter cutter = { func, marks };

	vec_append(&func->patches, marks, func->insns.len); /* all zero so far */
	mark_all(&cutter);
	cut(&cutter);
}
