// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/predict.h"
#include "lib/base/output.h"
#include "sections/sites.h"

/*
 * runtime_const_fixup() in arch/x86/include/asm/runtime-const.h writes to its sites without a
 * check, and the boot patches a kCFI check as one window. BOLT updates neither table.
 */
static bool has_fatal_site(const struct object *kernel, const struct symbol *function)
{
	vec_for_range(site, &kernel->sites, function->addr, function->addr + function->size) {
		const struct table *table = site_table(kernel, site);

		if (table->id == TABLE_RUNTIME_CONSTANTS || table->id == TABLE_CFI_TRAPS ||
		    (table->id == TABLE_STATIC_KEYS && site->field == FIELD_SITE &&
		     function_at(&kernel->symtab, site_target(site)) != function))
			return true;
	}
	return false;
}

/*
 * BOLT may reorder assembly, and it drops the prefix of a retpoline call, which patch_retpoline()
 * in arch/x86/kernel/alternative.c needs to inline an lfence.
 */
static bool has_fragile_code(const struct safety *safety, const struct symbol *function)
{
	const struct object *kernel = safety->kernel;
	CLEANUP(func_deinit) struct func func = { 0 };
	bool unmovable = origin_skip_reason(safety, function);

	func_load(&func, kernel, function);
	vec_for_each(insn, &func.insns) {
		bool branches_within =
			insn_is_direct_branch(insn) && func_is_internal(&func, insn->target);

		if ((unmovable && branches_within) ||
		    (insn->opcode_at && thunk_target(&kernel->symtab, insn) == THUNK_RETPOLINE))
			return true;
	}
	return false;
}

static void print_pattern(FILE *stream, const struct symbol *function)
{
	AUTO_FREE char *name = bolt_name(function);

	for (const char *at = name; *at; at++) {
		if (strchr("\\^$.|?*+()[]{}", *at))
			fputc('\\', stream);
		fputc(*at == '\n' ? '.' : *at, stream);
	}
	fputc('\n', stream);
}

static bool is_wanted(const struct object *kernel, const struct plan *plan,
		      const struct symbol *function)
{
	if (plan)
		return vec_find(&plan->funcs, function->addr);
	return range_holds(kernel->core_text, function->addr) && !function_is_prefix(function);
}

struct error *skip_list_write(const struct object *kernel, const struct plan *plan,
			      const char *path, size_t *count)
{
	CLEANUP(output_close) struct output output = { 0 };
	CLEANUP(safety_deinit) struct safety safety = { 0 };
	AUTO_VEC capacity_vec capacities = { 0 };

	TRY(output_open(&output, path, 0666));
	safety_init(&safety, kernel);
	vec_for_each(function, &kernel->symtab.functions)
		if (is_wanted(kernel, plan, function))
			vec_push(&capacities,
				 (struct capacity){ .addr = function->addr,
						    .end = function->addr + function->size });
	references_find(&safety, &capacities);
	*count = 0;
	vec_for_each(capacity, &capacities) {
		const struct symbol *function = vec_find(&kernel->symtab.functions, capacity->addr);
		const struct symbol *referrer = function_at(&kernel->symtab, capacity->referrer);
		/* BOLT sees references from code by itself, but not those from data. */
		bool held_as_data = capacity->referrer && !referrer &&
				    !image_is_code(&kernel->image, capacity->referrer);

		if (held_as_data || has_fatal_site(kernel, function) ||
		    has_fragile_code(&safety, function)) {
			print_pattern(output.stream, function);
			++*count;
		}
	}
	return output_commit(&output);
}
