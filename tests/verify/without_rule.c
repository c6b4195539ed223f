// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * without_rule RULE INPUT PROFILE OUT [--split]: optimises as kprof does, but with
 * one safety rule switched off, and writes the result without verifying it. The rule "all" switches
 * off every one. Without arguments it lists the rules.
 *
 * rules.mk has the linker send the optimiser's calls of each rule to the wrapper here.
 */
#include "kprof/optimize/optimize.h"
#include "kprof/safety/flow.h"
#include "lib/base/output.h"

#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

static const char *const rules[] = {
	"prefix",	"origin",	    "patching",	   "movable",
	"noreturn",	"indirect",	    "references",  "computed",
	"side-entries", "interrupt-shadow", "kcfi-window", "adjacent-fixup",
	"whole",	"namesakes",	    "mobility",	   "entry-references",
	"all",
};

static const char *disabled;

static bool is_off(const char *rule)
{
	return strcmp(disabled, rule) == 0 || strcmp(disabled, "all") == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */

WRAP(uint64_t, capacity_end, const struct safety *safety, const struct symbol *function)
{
	if (!is_off("prefix"))
		return __real_capacity_end(safety, function);
	return padding_end(safety->kernel, function->addr + function->size,
			   function->addr + function->max_size);
}

WRAP(enum skip_reason, origin_skip_reason, const struct safety *safety,
     const struct symbol *function)
{
	return is_off("origin") ? SKIP_NONE : __real_origin_skip_reason(safety, function);
}

WRAP(enum skip_reason, patching_skip_reason, const struct func *func)
{
	return is_off("patching") ? SKIP_NONE : __real_patching_skip_reason(func);
}

/* Code that does not decode cannot be laid out at all. The two rules within this one stay on. */
WRAP(enum skip_reason, code_skip_reason, const struct safety *safety, const struct func *func,
     uint64_t end)
{
	if (!is_off("movable") || !func->decoded)
		return __real_code_skip_reason(safety, func, end);
	return stops_at_end(func) ? patching_skip_reason(func) : SKIP_IRREGULAR;
}

WRAP(bool, stops_at_end, const struct func *func)
{
	return is_off("noreturn") || __real_stops_at_end(func);
}

WRAP(bool, indirect_jumps_leave, const struct safety *safety, const struct func *func, bool whole)
{
	return is_off("indirect") || __real_indirect_jumps_leave(safety, func, whole);
}

WRAP(void, references_find, const struct safety *safety, capacity_vec *capacities)
{
	if (!is_off("references"))
		__real_references_find(safety, capacities);
}

WRAP(void, computed_addresses_find, const struct safety *safety, capacity_vec *capacities)
{
	if (!is_off("computed"))
		__real_computed_addresses_find(safety, capacities);
}

WRAP(void, side_entries_find, struct safety *safety)
{
	if (!is_off("side-entries"))
		__real_side_entries_find(safety);
}

WRAP(bool, needs_interrupt_shadow, const struct safety *safety, const struct func *func,
     const struct insn *insn)
{
	return !is_off("interrupt-shadow") && __real_needs_interrupt_shadow(safety, func, insn);
}

WRAP(struct range, kcfi_window, const struct func *func, uint64_t trap)
{
	return is_off("kcfi-window") ? (struct range){ trap, trap } :
				       __real_kcfi_window(func, trap);
}

WRAP(bool, fixup_is_adjacent, const struct func *func, uint64_t site, uint64_t fixup)
{
	return !is_off("adjacent-fixup") && __real_fixup_is_adjacent(func, site, fixup);
}

WRAP(bool, code_can_move_whole, const struct func *func, uint64_t end)
{
	if (!is_off("whole") || !func->decoded)
		return __real_code_can_move_whole(func, end);
	return func->symbol->sized;
}

WRAP(void, keep_namesakes_in_place, const struct safety *safety, mobility_vec *functions)
{
	if (!is_off("namesakes"))
		__real_keep_namesakes_in_place(safety, functions);
}

WRAP(struct mobility, mobility_of, const struct safety *safety, const struct symbol *function)
{
	struct mobility mobility = __real_mobility_of(safety, function);

	if (is_off("mobility"))
		mobility.may_move = mobility.may_split = true;
	return mobility;
}

/* It still lists the references that it can follow, but keeps no function in place for the rest. */
WRAP(void, entry_references_find, const struct safety *safety, mobility_vec *functions,
     struct entry_references *references)
{
	AUTO_VEC mobility_vec copy = { 0 };

	vec_for_each(function, functions)
		vec_push(&copy, *function);
	__real_entry_references_find(safety, is_off("entry-references") ? &copy : functions,
				     references);
	if (is_off("entry-references"))
		references->short_calls.len = 0;
}

/* NOLINTEND(bugprone-reserved-identifier) */

static struct error *optimize(struct optimize_options options)
{
	CLEANUP(optimize_deinit) struct optimization opt = { .options = options };

	TRY(optimize_prepare(&opt));
	TRY(optimize_lay_out(&opt));
	TRY(optimize_rewrite(&opt));
	printf("%zu\n", plan_total(&opt.plan, SKIP_NONE).functions);
	if (object_is_relocatable(&opt.input))
		return file_write(options.output, 0666, opt.relocatable_bytes.at,
				  opt.relocatable_bytes.len);
	return file_write(options.output, 0666, opt.output.image.file.data,
			  opt.output.image.file.size);
}

static struct error *run(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		if (argc == 1)
			puts(rules[i]);
		else if (strcmp(argv[1], rules[i]) == 0)
			disabled = rules[i];
	}
	if (argc == 1)
		return NULL;
	if (!disabled || argc < 5 || argc > 6)
		return error_failed("usage: without_rule RULE INPUT PROFILE OUT [--split]");
	return optimize((struct optimize_options){
		.input = argv[2],
		.profile = argv[3],
		.output = argv[4],
		.split = argc == 6 ? SPLIT_ALWAYS : SPLIT_IF_SAFE,
	});
}

int main(int argc, char **argv)
{
	struct error *error = run(argc, argv);
	int status = error ? error->kind : 0;

	if (error)
		fprintf(stderr, "%s\n", error->message);
	error_free(error);
	return status;
}
