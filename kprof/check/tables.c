// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/check.h"
#include "kprof/safety/safety.h"
#include "orc/rules.h"

struct table_scan {
	struct check *check;
	const struct object *kernel;
	struct checker checker;
	size_t reported; /* findings that belong to earlier tables */
	u64_vec unlisted[TABLE_RUNTIME_CONSTANTS];
};

static void add_report(struct table_scan *scan, struct table_report report, bool present)
{
	const findings *list = &scan->check->findings;

	report.unchecked += scan->checker.unchecked;
	report.status = !present	 ? STATUS_ABSENT :
			report.unchecked ? STATUS_NOT_CHECKED :
					   STATUS_OK;
	for (; scan->reported < list->len; scan->reported++)
		if (list->at[scan->reported].severity == SEVERITY_ERROR)
			report.status = STATUS_FAILED;
	vec_push(&scan->check->tables, report);
}

static void scan_orc(struct table_scan *scan)
{
	const struct object *kernel = scan->kernel;
	const struct orc_table *orc = &kernel->orc;
	struct table_report report = { .name = "orc", .entries = orc->entries.len };
	bool unknown;
	enum orc_format format = orc_detect(orc, &kernel->image, &unknown);

	checker_start_table(&scan->checker, "orc", "ORC");
	if (kernel->orc_error)
		findings_error(&scan->check->findings, "orc.bounds", 0, "%s",
			       kernel->orc_error->message);
	if (orc->entries.len) {
		report.entry_size = ORC_STATE_SIZE;
		report.format = orc_format_name(format);
		check_orc_entries(&scan->checker, orc, format, unknown);
	}
	if (orc->entries.len && unknown) {
		findings_warn(
			&scan->check->findings, "orc.format", 0,
			".orc_header names a format that kprof does not know, so the states are not checked; "
			"they are shown as those of Linux %s",
			report.format);
		report.unchecked = report.entries - scan->checker.unchecked;
	} else if (orc->entries.len && !orc_first_unsorted(&orc->entries)) {
		vec_for_each(function, &kernel->symtab.functions)
			if (function->sized && has_ftrace_site(kernel, function))
				check_orc_function(&scan->checker, orc, format, function);
	}
	add_report(scan, report, orc->entries.len);
}

/* Some objects are built without objtool. They have no entry in any of its lists, nor ORC. */
static bool objtool_processed(const struct object *kernel, const struct symbol *function)
{
	if (!function->sized || !has_ftrace_site(kernel, function))
		return false;
	vec_for_range(site, &kernel->sites, function->addr, function->addr + function->size)
		if (site->table == TABLE_RETURN_SITES || site->table == TABLE_RETPOLINE_SITES)
			return true;
	return orc_state_at(&kernel->orc.entries, function->addr) != 0;
}

/*
 * In compiled code, objtool lists every branch to a thunk. apply_returns() and apply_retpolines()
 * in arch/x86/kernel/alternative.c patch only the listed ones.
 */
static void find_unlisted(struct table_scan *scan, const struct symbol *function)
{
	static const enum table_id lists[] = { TABLE_RETURN_SITES, TABLE_RETPOLINE_SITES,
					       TABLE_STATIC_CALLS };
	const struct object *kernel = scan->kernel;
	const uint8_t *code = image_bytes(&kernel->image, function->addr, function->size);
	const uint8_t *marks = sweep_marks(&scan->checker.sweep, function->addr);
	struct insn insn;

	for (uint64_t at = 0; code && marks && at < function->size; at++) {
		uint64_t addr = function->addr + at;

		if ((marks[at] != MARK_START + INSN_CALL && marks[at] != MARK_START + INSN_JUMP) ||
		    code[at] == OPCODE_SHORT_JUMP || !checker_decode(&scan->checker, addr, &insn) ||
		    insn.target - function->addr < function->size ||
		    !thunk_target(&kernel->symtab, &insn) ||
		    checker_in_alternative(&scan->checker, addr))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (belongs_in(lists[i], &kernel->symtab, &insn) &&
			    !object_site(kernel, lists[i], addr))
				vec_push(&scan->unlisted[lists[i]], addr);
	}
}

static void scan_table(struct table_scan *scan, const struct table *table)
{
	AUTO_FREE char *rule = xasprintf("%s.missing", table->type->name);

	check_table(&scan->checker, table);
	if (table->count && table->id < ARRAY_SIZE(scan->unlisted))
		vec_for_each(addr, &scan->unlisted[table->id])
			findings_error(&scan->check->findings, rule, *addr,
				       "%s has no entry for this instruction", table->name);
	add_report(scan,
		   (struct table_report){ .name = table->name,
					  .entries = table->count,
					  .entry_size = table->stride },
		   table->present);
}

static void scan_switch_tables(struct table_scan *scan)
{
	AUTO_VEC switch_table_vec tables = { 0 };
	struct table_report report = { .name = "switch-tables" };

	switch_tables_find(&scan->checker, &tables);
	check_switch_tables(&scan->checker, &tables);
	vec_for_each(table, &tables)
		report.entries += table->cases;
	report.entry_size = tables.len ? 8 : 0;
	add_report(scan, report, tables.len);
}

static void scan_relocations(struct table_scan *scan)
{
	size_t count = scan->kernel->relocs.len;

	check_relocations(&scan->checker);
	add_report(scan,
		   (struct table_report){ .name = "relocations",
					  .entries = count,
					  .entry_size = count ? sizeof(Elf64_Rela) : 0 },
		   count);
}

void check_tables(struct check *check, const struct object *kernel)
{
	struct table_scan scan = { .check = check,
				   .kernel = kernel,
				   .reported = check->findings.len };

	checker_init(&scan.checker, &kernel->symtab, &kernel->tables, &kernel->relocs,
		     &check->findings);
	vec_for_each(function, &kernel->symtab.functions)
		if (objtool_processed(kernel, function))
			find_unlisted(&scan, function);
	if (object_is_module(kernel))
		scan_relocations(&scan);
	scan_orc(&scan);
	vec_for_each(table, &kernel->tables)
		scan_table(&scan, table);
	scan_switch_tables(&scan);
	for (size_t i = 0; i < ARRAY_SIZE(scan.unlisted); i++)
		vec_free(&scan.unlisted[i]);
	checker_deinit(&scan.checker);
}

void check_deinit(struct check *check)
{
	findings_deinit(&check->findings);
	vec_free(&check->tables);
}
