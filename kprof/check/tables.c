// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/check.h"
#include "kprof/safety/safety.h"
#include "orc/rules.h"

struct survey {
	struct check *check;
	const struct kernel *kernel;
	struct checker checker;
	size_t reported; /* findings that belong to earlier tables */
	u64_vec unlisted[TABLE_RUNTIME_CONSTANTS];
};

static void conclude(struct survey *survey, struct table_report report, bool present)
{
	const findings *list = &survey->check->findings;

	report.unchecked += survey->checker.unchecked;
	report.status = !present	 ? STATUS_ABSENT :
			report.unchecked ? STATUS_NOT_CHECKED :
					   STATUS_OK;
	for (; survey->reported < list->len; survey->reported++)
		if (list->at[survey->reported].severity == SEVERITY_ERROR)
			report.status = STATUS_FAILED;
	vec_push(&survey->check->tables, report);
}

static void survey_orc(struct survey *survey)
{
	const struct kernel *kernel = survey->kernel;
	const struct orc_table *orc = &kernel->orc;
	struct table_report report = { .name = "orc", .entries = orc->entries.len };
	bool unknown;
	enum orc_format format = orc_detect(orc, &kernel->image, &unknown);

	checker_start_table(&survey->checker, "orc", "ORC");
	if (kernel->orc_error)
		findings_error(&survey->check->findings, "orc.bounds", 0, "%s",
			       kernel->orc_error->message);
	if (orc->entries.len) {
		report.entry_size = ORC_STATE_SIZE;
		report.format = orc_format_name(format);
		check_orc_entries(&survey->checker, orc, format);
	}
	if (orc->entries.len && unknown) {
		findings_warn(
			&survey->check->findings, "orc.format", 0,
			".orc_header names a format that kprof does not know; read as that of Linux %s",
			report.format);
		report.unchecked = report.entries - survey->checker.unchecked;
	} else if (orc->entries.len && !orc_first_unsorted(&orc->entries)) {
		vec_for_each(function, &kernel->functions.list)
			if (function->sized && has_ftrace_site(kernel, function))
				check_orc_function(&survey->checker, orc, format, function);
	}
	conclude(survey, report, orc->entries.len);
}

/* Some objects are built without objtool. They have no entry in any of its lists, nor ORC. */
static bool objtool_saw(const struct kernel *kernel, const struct function *function)
{
	if (!function->sized || !has_ftrace_site(kernel, function))
		return false;
	vec_for_range(site, &kernel->sites, function->addr, function->addr + function->size)
		if (site->table == TABLE_RETURN_SITES || site->table == TABLE_RETPOLINE_SITES)
			return true;
	return orc_state_at(&kernel->orc.entries, function->addr) != 0;
}

/* In compiled code, objtool lists every branch to a thunk. One that it misses is never patched. */
static void find_unlisted(struct survey *survey, const struct function *function)
{
	static const enum table_id lists[] = { TABLE_RETURN_SITES, TABLE_RETPOLINE_SITES,
					       TABLE_STATIC_CALLS };
	const struct kernel *kernel = survey->kernel;
	const uint8_t *code = image_bytes(&kernel->image, function->addr, function->size);
	const uint8_t *marks = sweep_marks(&survey->checker.sweep, function->addr);
	struct insn insn;

	for (uint64_t at = 0; code && marks && at < function->size; at++) {
		uint64_t addr = function->addr + at;

		if ((marks[at] != MARK_START + INSN_CALL && marks[at] != MARK_START + INSN_JUMP) ||
		    code[at] == 0xeb || !checker_decode(&survey->checker, addr, &insn) ||
		    insn.target - function->addr < function->size ||
		    !thunk_target(&kernel->functions, &insn) ||
		    checker_in_alternative(&survey->checker, addr))
			continue;
		for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
			if (belongs_in(lists[i], &kernel->functions, &insn) &&
			    !kernel_site(kernel, lists[i], addr))
				vec_push(&survey->unlisted[lists[i]], addr);
	}
}

static void survey_table(struct survey *survey, const struct table *table)
{
	AUTO_FREE char *rule = xasprintf("%s.missing", table->type->name);

	check_table(&survey->checker, table);
	if (table->count && table->id < ARRAY_SIZE(survey->unlisted))
		vec_for_each(addr, &survey->unlisted[table->id])
			findings_error(&survey->check->findings, rule, *addr,
				       "%s has no entry for this instruction", table->name);
	conclude(survey,
		 (struct table_report){ .name = table->name,
					.entries = table->count,
					.entry_size = table->stride },
		 table->present);
}

static void survey_switch_tables(struct survey *survey)
{
	AUTO_VEC switch_table_vec tables = { 0 };
	struct table_report report = { .name = "switch-tables" };

	switch_tables_find(&survey->checker, &tables);
	check_switch_tables(&survey->checker, &tables);
	vec_for_each(table, &tables)
		report.entries += table->count;
	report.entry_size = tables.len ? 8 : 0;
	conclude(survey, report, tables.len);
}

void check_tables(struct check *check, const struct kernel *kernel)
{
	struct survey survey = { .check = check,
				 .kernel = kernel,
				 .reported = check->findings.len };

	checker_init(&survey.checker, &kernel->functions, &kernel->tables, &check->findings);
	vec_for_each(function, &kernel->functions.list)
		if (objtool_saw(kernel, function))
			find_unlisted(&survey, function);
	survey_orc(&survey);
	vec_for_each(table, &kernel->tables)
		survey_table(&survey, table);
	survey_switch_tables(&survey);
	for (size_t i = 0; i < ARRAY_SIZE(survey.unlisted); i++)
		vec_free(&survey.unlisted[i]);
	checker_deinit(&survey.checker);
}

void check_deinit(struct check *check)
{
	findings_deinit(&check->findings);
	vec_free(&check->tables);
}
