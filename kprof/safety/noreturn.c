// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shows that control cannot run past a function's last instruction. The code that it would reach
 * there depends on the function's size, which a new order changes.
 */
#include "arch/x86/thunks.h"
#include "kprof/safety/safety.h"

/* The functions that still have to be shown never to return, and those that already are. */
struct noreturn_search {
	const struct object *kernel;
	VEC(const struct symbol *) functions;
};

/*
 * A module has only the names of the kernel's functions. These are the exported ones that objtool
 * knows never to return, from tools/objtool/noreturns.h and the list that check.c had before it.
 */
static bool is_noreturn_import(const char *name)
{
	static const char *const names[] = {
		"__fortify_panic",
		"__kunit_abort",
		"__module_put_and_kthread_exit",
		"__stack_chk_fail",
		"__ubsan_handle_builtin_unreachable",
		"do_exit",
		"fortify_panic",
		"kthread_complete_and_exit",
		"kthread_exit",
		"kunit_try_catch_throw",
		"mpt_halt_firmware",
		"panic",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static bool add_function(struct noreturn_search *search, uint64_t addr)
{
	const struct symbol *function = function_at(&search->kernel->symtab, addr);
	const struct symbol *import = object_import_at(search->kernel, addr);

	if (import)
		return is_noreturn_import(import->name);
	if (!function || addr - function->addr >= function->size)
		return false;
	vec_for_each(known, &search->functions)
		if (*known == function)
			return true;
	vec_push(&search->functions, function);
	return true;
}

/* handle_bug() in arch/x86/kernel/traps.c resumes after a WARN, and after some of UBSAN's ud1. */
static bool is_fatal_trap(const struct object *kernel, const struct insn *insn)
{
	const struct site *bug = object_site(kernel, TABLE_BUGS, insn->addr);

	if (insn->kind != INSN_UD || insn->len != 2 ||
	    object_site(kernel, TABLE_CFI_TRAPS, insn->addr))
		return false;
	return !bug || !bug_is_warning(&kernel->image, site_table(kernel, bug), bug->index);
}

static bool is_patched(const struct func *func, const struct insn *insn)
{
	return func_window_at(func, insn->addr) ||
	       thunk_target(&func->object->symtab, insn) != THUNK_NONE;
}

/* Whether @func stops at its end, provided that the functions that this adds do not return. */
static bool add_end(struct noreturn_search *search, const struct func *func)
{
	const struct insn *last = vec_last(&func->insns);

	while (last > func->insns.at && last->kind == INSN_INT3)
		last--;
	if (!func_continues(func, last))
		return true;
	if (last->kind != INSN_CALL && last->kind != INSN_UD)
		return false;

	/* exc_int3() in arch/x86/kernel/traps.c dies on an unexpected int3, so a call before one
	 * never returns. */
	const uint8_t *next = image_bytes(&func->object->image, insn_end(last), 1);

	if (next && *next == OPCODE_INT3)
		return true;
	if (is_patched(func, last))
		return false;
	return last->kind == INSN_CALL ? add_function(search, last->target) :
					 is_fatal_trap(func->object, last);
}

static bool add_jumps(struct noreturn_search *search, const struct func *func,
		      const insn_vec *insns)
{
	const struct section *tests = image_section(&func->object->image, FEATURE_TESTS_SECTION);

	vec_for_each(insn, insns) {
		uint64_t target = func_jump_target(func, insn);

		if (insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP ||
		    insn->kind == INSN_FAR)
			return false;
		/* A feature test comes straight back. */
		if (!target || (target >= insns->at->addr && target <= insn_end(vec_last(insns))) ||
		    (tests && section_holds(tests, target)))
			continue;
		if (thunk_target(&func->object->symtab, insn) || !add_function(search, target))
			return false;
	}
	return true;
}

static bool add_site(struct noreturn_search *search, const struct func *func,
		     const struct site *site)
{
	AUTO_VEC insn_vec insns = { 0 };

	if (site->table == TABLE_EXCEPTIONS)
		return add_function(search, site_target(site));
	if (site->table != TABLE_ALTERNATIVES)
		return true;

	struct range code = site_replacement(func->object, site);

	return !range_size(code) ||
	       (object_decode(func->object, code, &insns) && add_jumps(search, func, &insns));
}

/* Whether @function has no return, and leaves only for the functions that this adds. */
static bool add_exits(struct noreturn_search *search, const struct symbol *function)
{
	CLEANUP(func_deinit) struct func func = { 0 };

	func_load(&func, search->kernel, function);
	if (!func.decoded || !add_jumps(search, &func, &func.insns))
		return false;
	vec_for_each(insn, &func.insns)
		if (func_jump_target(&func, insn) == func.end && !add_function(search, func.end))
			return false;
	vec_for_range(site, &search->kernel->sites, func.addr, func.end)
		if (site->field == FIELD_SITE && !add_site(search, &func, site))
			return false;
	return add_end(search, &func);
}

bool stops_at_end(const struct func *func)
{
	struct noreturn_search search = { .kernel = func->object };
	bool stops = add_end(&search, func);

	for (size_t i = 0; stops && i < search.functions.len; i++)
		stops = add_exits(&search, search.functions.at[i]);
	vec_free(&search.functions);
	return stops;
}
