// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shows that control cannot run past a function's last instruction. The code that it would reach
 * there depends on the function's size, which a new order changes.
 */
#include "kprof/safety/safety.h"
#include "sections/sites.h"

/* The functions that must all lack a way to return. */
struct search {
	const struct kernel *kernel;
	VEC(const struct function *) functions;
};

static bool add_function(struct search *search, uint64_t addr)
{
	const struct function *function = function_at(&search->kernel->functions, addr);

	if (!function || addr - function->addr >= function->size)
		return false;
	vec_for_each(known, &search->functions)
		if (*known == function)
			return true;
	vec_push(&search->functions, function);
	return true;
}

/* handle_bug() in arch/x86/kernel/traps.c resumes after a WARN, and after some of UBSAN's ud1. */
static bool is_fatal_trap(const struct kernel *kernel, const struct insn *insn)
{
	const struct site *bug = kernel_site(kernel, TABLE_BUGS, insn->addr);

	if (insn->kind != INSN_UD || insn->len != 2 ||
	    kernel_site(kernel, TABLE_CFI_TRAPS, insn->addr))
		return false;
	return !bug || !bug_is_warning(&kernel->image, site_table(kernel, bug), bug->index);
}

static bool is_patched(const struct body *body, const struct insn *insn)
{
	return body_patch_at(body, insn->addr) ||
	       thunk_target(&body->kernel->functions, insn) != THUNK_NONE;
}

/* Whether @body stops at its end, provided that the functions that this adds do not return. */
static bool add_end(struct search *search, const struct body *body)
{
	const struct insn *last = vec_last(&body->insns);

	while (last > body->insns.at && last->kind == INSN_INT3)
		last--;
	if (!body_continues(body, last))
		return true;
	if (last->kind != INSN_CALL && last->kind != INSN_UD)
		return false;

	/* An int3 that runs is an oops (exc_int3() in the same file), so this one never does. */
	const uint8_t *next = image_bytes(&body->kernel->image, insn_end(last), 1);

	if (next && *next == OPCODE_INT3)
		return true;
	if (is_patched(body, last))
		return false;
	return last->kind == INSN_CALL ? add_function(search, last->target) :
					 is_fatal_trap(body->kernel, last);
}

static bool add_jumps(struct search *search, const struct body *body, const insn_vec *insns)
{
	const struct section *tests = image_section(&body->kernel->image, FEATURE_TESTS_SECTION);

	vec_for_each(insn, insns) {
		uint64_t target = body_target(body, insn);

		if (insn->kind == INSN_RETURN || insn->kind == INSN_INDIRECT_JUMP ||
		    insn->kind == INSN_FAR)
			return false;
		/* A feature test comes straight back. */
		if (!target || (target >= insns->at->addr && target <= insn_end(vec_last(insns))) ||
		    (tests && section_holds(tests, target)))
			continue;
		if (thunk_target(&body->kernel->functions, insn) || !add_function(search, target))
			return false;
	}
	return true;
}

static bool add_site(struct search *search, const struct body *body, const struct site *site)
{
	const struct table *table = site_table(body->kernel, site);
	uint64_t target = table_get(table, site->index, FIELD_TARGET);
	AUTO_VEC insn_vec insns = { 0 };

	if (table->id == TABLE_EXCEPTIONS)
		return add_function(search, target);
	return table->id != TABLE_ALTERNATIVES ||
	       (replacement_decode(body->kernel, site, &insns) && add_jumps(search, body, &insns));
}

/* Whether @function has no return, and leaves only for the functions that this adds. */
static bool add_exits(struct search *search, const struct function *function)
{
	CLEANUP(body_deinit) struct body body;

	body_init(&body, search->kernel, function);
	if (!body.whole || !add_jumps(search, &body, &body.insns))
		return false;
	vec_for_each(insn, &body.insns)
		if (body_target(&body, insn) == body.end && !add_function(search, body.end))
			return false;
	vec_for_range(site, &search->kernel->sites, body.addr, body.end)
		if (site->field == FIELD_SITE && !add_site(search, &body, site))
			return false;
	return add_end(search, &body);
}

bool stops_at_end(const struct body *body)
{
	struct search search = { .kernel = body->kernel };
	bool stops = add_end(&search, body);

	for (size_t i = 0; stops && i < search.functions.len; i++)
		stops = add_exits(&search, search.functions.at[i]);
	vec_free(&search.functions);
	return stops;
}
