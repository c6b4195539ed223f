// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/predict.h"

#define HANDLED "`kprof optimize` handles this"
#define BOLT_BUG_ENTRY_SIZE 12

static void predict_program(findings *list, const struct object *kernel, const struct bolt *bolt)
{
	if (!bolt->path)
		findings_warn(list, "bolt.missing", 0, "llvm-bolt is not installed")->remedy =
			BOLT_INSTALL_REMEDY;
	else if (bolt->major < BOLT_OLDEST)
		findings_warn(list, "bolt.too-old", 0, "BOLT %s is too old for kernels",
			      bolt->version)
			->remedy = BOLT_INSTALL_REMEDY;
	if (image_symbol(&kernel->image, "linux_banner")->bind != STB_LOCAL)
		return;

	/* BOLT 19 does not look for the banner, and 22 finds a local one. */
	bool stops = bolt->major > 19 && bolt->major < 22;

	findings_add(
		list, stops ? SEVERITY_WARNING : SEVERITY_NOTE, "bolt.local-banner", 0,
		"linux_banner is local, so BOLT 20 and 21 stop with \"Linux kernel version is unknown\"")
		->remedy = HANDLED "; by hand, use BOLT 19 or 22";
}

static void predict_tables(findings *list, const struct object *kernel)
{
	const struct table *bugs = &kernel->tables.at[TABLE_BUGS];
	const struct table *keys = &kernel->tables.at[TABLE_STATIC_KEYS];

	if (bugs->count && bugs->stride != BOLT_BUG_ENTRY_SIZE)
		findings_warn(
			list, "bolt.bug-entry-size", 0,
			"bug entries have %zu bytes and BOLT expects 12: %s", bugs->stride,
			bugs->size % BOLT_BUG_ENTRY_SIZE ?
				"it stops with \"bug table size error\"" :
				"their total divides by 12, so it misreads them without a word")
			->remedy = HANDLED;
	if (!image_section(&kernel->image, "__ksymtab_gpl") ||
	    !image_section(&kernel->image, "__ksymtab"))
		findings_warn(list, "bolt.no-gpl-exports", 0,
			      "there is no %s section, and BOLT crashes without one",
			      image_section(&kernel->image, "__ksymtab") ? "__ksymtab_gpl" :
									   "__ksymtab")
			->remedy = HANDLED;
	if (keys->count && !static_keys_have_short_sites(keys, &kernel->image))
		findings_warn(
			list, "bolt.long-jump-labels", 0,
			"every static key's site has five bytes; BOLT would shorten some, which this kernel may be unable to patch")
			->remedy = HANDLED "; by hand, pass --long-jump-labels";
}

static bool has_cold_part(const struct object *kernel, const struct symbol *function)
{
	CLEANUP(func_deinit) struct func func = { 0 };

	func_load(&func, kernel, function);
	vec_for_each(insn, &func.insns) {
		const struct symbol *target =
			function_at(&kernel->symtab, func_jump_target(&func, insn));

		if (target && function_is_fragment(target))
			return true;
	}
	return false;
}

static char *weight_at_stake(const struct plan *plan)
{
	uint64_t parts = 0, parents = 0;

	if (!plan)
		return xstrdup("--profile tells their weight");
	vec_for_each(planned, &plan->funcs) {
		if (planned->profile.symbol && function_is_fragment(planned->profile.symbol))
			parts += planned->profile.weight;
		else if (planned->profile.symbol &&
			 has_cold_part(plan->safety.kernel, planned->profile.symbol))
			parents += planned->profile.weight;
	}
	return xasprintf("they hold %.1f%% of the profile, and their functions %.1f%%",
			 percent(parts, plan->weight), percent(parents, plan->weight));
}

static void predict_cold_parts(findings *list, const struct object *kernel, const struct plan *plan)
{
	const struct table *keys = &kernel->tables.at[TABLE_STATIC_KEYS];
	size_t parts = 0;

	for (size_t i = 0; i < keys->count; i++) {
		uint64_t site = table_get(keys, i, FIELD_SITE);

		if (function_at(&kernel->symtab, site) !=
		    function_at(&kernel->symtab, table_get(keys, i, FIELD_TARGET)))
			findings_warn(
				list, "bolt.cold-static-key", site,
				"this static key's target is outside its function; BOLT can stop with \"invalid target of static keys jump\"")
				->remedy =
				HANDLED "; by hand, pass the list from --skip-funcs-file";
	}
	vec_for_each(function, &kernel->symtab.functions)
		parts += function_is_fragment(function) && !function_is_prefix(function);
	if (!parts)
		return;

	AUTO_FREE char *weight = weight_at_stake(plan);

	findings_note(list, "bolt.cold-parts", 0,
		      "the compiler split off %zu .cold parts; %s. BOLT leaves both as they are",
		      parts, weight)
		->remedy =
		HANDLED "; for BOLT alone, build with KCFLAGS=-fno-reorder-blocks-and-partition";
}

static const char *reserved_space_problem(const struct object *kernel, uint64_t start, uint64_t end)
{
	struct range text = kernel->core_text;

	if (!start || !end)
		return "only one of its two symbols exists, and BOLT stops";
	if (start >= end)
		return "it is empty or reversed, and BOLT stops";
	if (start < text.addr || end > text.end)
		return "it is outside .text, where the kernel does not expect code";
	vec_for_range(function, &kernel->symtab.functions, start, text.end)
		if (function->sized)
			return "code lies in or after it; once BOLT uses the space, objcopy drops that code from the bzImage";
	return NULL;
}

static void predict_reserved_space(findings *list, const struct object *kernel)
{
	uint64_t start = image_address(&kernel->image, "__bolt_reserved_start");
	uint64_t end = image_address(&kernel->image, "__bolt_reserved_end");
	const char *problem = reserved_space_problem(kernel, start, end);

	if (!start && !end)
		findings_note(list, "bolt.no-reserved-space", 0,
			      "no space is reserved, so BOLT refuses --split-functions")
			->remedy =
			"kprof splits vmlinux.o, which needs none; to split with BOLT, put __bolt_reserved_start and _end around spare bytes at the end of .text";
	else if (problem)
		findings_warn(list, "bolt.reserved-space", start ? start : end,
			      "the reserved space is misplaced: %s", problem)
			->remedy = HANDLED
			"; by hand, put both symbols around spare bytes at the very end of .text";
}

static void predict_metadata(findings *list, const struct object *kernel)
{
	const struct table *tables = kernel->tables.at;
	size_t constants = 0;

	if (kernel_is_rewritten(kernel))
		findings_warn(list, "bolt.rewritten", 0, "the file is already optimised")->remedy =
			"link the kernel again before optimising it";
	if (kernel_has_relocs(kernel))
		findings_note(list, "bolt.drops-relocations", 0,
			      "BOLT drops the relocations, which turns KASLR off without a word")
			->remedy = HANDLED;
	else
		findings_warn(
			list, "bolt.no-relocations", 0,
			"the file has no relocations: profiles convert, but it cannot be rewritten safely")
			->remedy = RELOCATIONS_REMEDY;
	vec_for_each(table, &kernel->tables)
		constants += table->id == TABLE_RUNTIME_CONSTANTS ? table->count : 0;
	if (tables[TABLE_RETURN_SITES].count || tables[TABLE_RETPOLINE_SITES].count ||
	    tables[TABLE_CALL_SITES].count || constants)
		findings_note(
			list, "bolt.stale-tables", 0,
			"BOLT does not update the %zu return sites, %zu retpoline sites, %zu call sites and %zu runtime constants",
			tables[TABLE_RETURN_SITES].count, tables[TABLE_RETPOLINE_SITES].count,
			tables[TABLE_CALL_SITES].count, constants)
			->remedy = HANDLED;
}

void predict_bolt(findings *list, const struct object *kernel, const struct bolt *bolt,
		  const struct plan *plan)
{
	predict_program(list, kernel, bolt);
	predict_tables(list, kernel);
	predict_cold_parts(list, kernel, plan);
	predict_reserved_space(list, kernel);
	predict_metadata(list, kernel);
}
