// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/paths.h"

enum {
	NOT_ASKED,
	MAY_RETURN,
	NEVER_RETURNS,
};

/*
 * A module has only the names of the functions that it imports. These are the exported ones that
 * objtool knows never to return (tools/objtool/noreturns.h, and check.c before that file existed).
 */
static const char *const noreturn_exports[] = {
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

static void find_noreturn_imports(struct paths *paths)
{
	if (version_is_linked(&paths->verifier->old))
		return;
	vec_for_each(symbol, &paths->verifier->old.image->symbols)
		for (size_t i = 0; symbol->section == SHN_UNDEF && i < ARRAY_SIZE(noreturn_exports);
		     i++)
			if (strcmp(symbol->name, noreturn_exports[i]) == 0)
				vec_push(&paths->noreturn_imports, symbol->addr);
	vec_sort_by_key(&paths->noreturn_imports);
}

/* Whether the file shows all that the code at @addr can do. */
static bool is_known_code(const struct paths *paths, uint64_t addr)
{
	return vec_find(&paths->verifier->old.code, addr) ||
	       vec_find(&paths->noreturn_imports, addr);
}

void paths_init(struct paths *paths, const struct verifier *verifier)
{
	*paths = (struct paths){ .verifier = verifier,
				 .returns = xcalloc(verifier->old.code.len, sizeof(uint8_t)),
				 .visits = xcalloc(verifier->old.code.len, sizeof(uint32_t)) };
	find_noreturn_imports(paths);
}

void paths_deinit(struct paths *paths)
{
	free(paths->returns);
	free(paths->visits);
	vec_free(&paths->noreturn_imports);
}

static void add_if_found(instr_list *list, const struct instr *instr)
{
	if (instr)
		vec_push(list, instr);
}

static void add_with_replacements(const struct version *old, const struct instr *instr,
				  instr_list *list)
{
	add_if_found(list, instr);
	if (!instr || !instr->has_site)
		return;
	vec_for_range(site, &old->table_refs, instr->addr, instr->addr + 1) {
		if (site->table->id != TABLE_ALTERNATIVES || site->field != FIELD_SITE)
			continue;

		struct range replacement = replacement_of(site);
		uint64_t after = site->addr + alternative_site_length(site->table, site->index);

		add_if_found(list, vec_find(&old->code,
					    range_size(replacement) ? replacement.addr : after));
	}
}

void paths_at(const struct paths *paths, uint64_t addr, instr_list *list)
{
	const struct version *old = &paths->verifier->old;

	add_with_replacements(old, vec_find(&old->code, addr), list);
}

/* If @instr ends a replacement, appends what follows its site and returns true. */
static bool leave_replacement(const struct paths *paths, const struct instr *instr,
			      instr_list *list)
{
	bool left = false;

	vec_for_range(ref, &paths->verifier->old.table_refs, instr->addr - UINT8_MAX,
		      instr->addr + 1) {
		if (ref->table->id != TABLE_ALTERNATIVES || ref->field != FIELD_TARGET ||
		    replacement_of(ref).end != instr_end(instr))
			continue;
		paths_at(paths,
			 table_ref_get(ref, FIELD_SITE) +
				 alternative_site_length(ref->table, ref->index),
			 list);
		left = true;
	}
	return left;
}

/*
 * handle_bug() in arch/x86/kernel/traps.c resumes after a WARN and after UBSAN's ud1, and with
 * CONFIG_CFI_PERMISSIVE after a failed kCFI check.
 */
static bool is_fatal_trap(const struct version *old, const struct instr *instr)
{
	if (instr->kind != INSTR_TRAP || instr->len != 2 || instr->patched ||
	    version_site(old, TABLE_CFI_TRAPS, instr->addr) ||
	    version_site(old, TABLE_EXCEPTIONS, instr->addr))
		return false;

	const struct table_ref *bug = version_site(old, TABLE_BUGS, instr->addr);

	return !bug || !bug_is_warning(old->image, bug->table, bug->index);
}

/* An int3 in the padding or at a function's end is an oops (exc_int3() in the same file). */
static bool is_fatal_int3(const struct verifier *verifier, const struct instr *instr)
{
	const struct text_chunk *chunk =
		instr->kind == INSTR_INT3 ? chunk_at(verifier, instr->addr) : NULL;

	return instr->kind == INSTR_INT3 && (!chunk || instr_end(instr) == chunk->end);
}

void paths_after(const struct paths *paths, const struct instr *instr, instr_list *list)
{
	const struct version *old = &paths->verifier->old;
	const struct table_ref *fault =
		instr->has_site ? version_site(old, TABLE_EXCEPTIONS, instr->addr) : NULL;
	uint64_t target = version_jump_target(old, instr);
	const struct instr *next = version_next(old, instr);

	if (fault)
		paths_at(paths, table_ref_get(fault, FIELD_TARGET), list);
	if (target && !version_known_target(old, instr))
		paths_at(paths, target, list);
	if ((!instr_falls_through(instr) && !version_key_target(old, instr)) ||
	    is_fatal_trap(old, instr) || is_fatal_int3(paths->verifier, instr))
		return;
	if (!instr->ends_replacement || !leave_replacement(paths, instr, list))
		add_with_replacements(old, next, list);
}

bool paths_is_return(const struct paths *paths, const struct instr *instr)
{
	const struct known_target *thunk = version_known_target(&paths->verifier->old, instr);

	return instr->kind == INSTR_RETURN ||
	       (thunk && thunk->kind == TARGET_RETURN_THUNK && instr->kind != INSTR_CALL);
}

/* A call whose target is in the file and stays what it is. */
static bool is_fixed_call(const struct version *old, const struct instr *instr)
{
	return instr->kind == INSTR_CALL && !instr->patched && !version_known_target(old, instr);
}

/* A compiler ends a function with a call only if it knows that the callee does not return. */
static bool ends_its_chunk(const struct verifier *verifier, const struct instr *instr)
{
	const struct text_chunk *chunk = chunk_at(verifier, instr->addr);
	const struct instr *next = version_next(&verifier->old, instr);

	return chunk && instr_end(instr) == chunk->end && !instr->ends_replacement &&
	       !(next && next->kind == INSTR_INT3);
}

/* Adds what runs after @instr to the search. Returns false if that is unknown, or the caller. */
static bool follow(const struct paths *paths, const struct instr *instr, instr_list *pending)
{
	const struct version *old = &paths->verifier->old;
	uint64_t target = version_jump_target(old, instr);

	if (instr->kind == INSTR_RETURN || instr->kind == INSTR_INDIRECT_JUMP ||
	    instr->kind == INSTR_BAD ||
	    (target && (version_known_target(old, instr) || !is_known_code(paths, target))))
		return false;
	/* Any other call is taken to return. A last call gets further only if its callee returns.
	 */
	if (!instr_is_call(instr) || !ends_its_chunk(paths->verifier, instr)) {
		paths_after(paths, instr, pending);
		return true;
	}
	paths_at(paths, instr->target, pending);
	return is_fixed_call(old, instr) && is_known_code(paths, instr->target);
}

static bool search_for_return(struct paths *paths, uint64_t addr)
{
	AUTO_VEC instr_list pending = { 0 };

	paths->search++;
	paths_at(paths, addr, &pending);
	while (pending.len) {
		const struct instr *instr = pending.at[--pending.len];
		uint32_t *visit = &paths->visits[instr - paths->verifier->old.code.at];

		if (*visit != paths->search && !follow(paths, instr, &pending))
			return true;
		*visit = paths->search;
	}
	return false;
}

bool paths_may_return(struct paths *paths, uint64_t addr)
{
	const struct instr *entry = vec_find(&paths->verifier->old.code, addr);

	if (!entry)
		return !is_known_code(paths, addr);

	uint8_t *known = &paths->returns[entry - paths->verifier->old.code.at];

	if (*known == NOT_ASKED)
		*known = search_for_return(paths, addr) ? MAY_RETURN : NEVER_RETURNS;
	return *known == MAY_RETURN;
}

bool paths_end_at(struct paths *paths, const struct instr *instr)
{
	const struct version *old = &paths->verifier->old;

	return is_fatal_trap(old, instr) ||
	       (is_fixed_call(old, instr) && !paths_may_return(paths, instr->target));
}
