// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/report.h"

#include "lib/base/lines.h"

const char *step_status_name(enum step_status status)
{
	static const char *const names[] = {
		[STEP_UNFINISHED] = "unfinished",
		[STEP_OK] = "ok",
		[STEP_SKIPPED] = "skipped",
		[STEP_FAILED] = "failed",
	};

	return names[status];
}

static char *take_word(struct line_reader *lines)
{
	const char *word;
	size_t length;

	return lines_word(lines, &word, &length) ? xstrndup(word, length) : xstrdup("");
}

static char *take_rest(const struct line_reader *lines)
{
	return xstrndup(lines->at, lines->end - lines->at);
}

static bool parse_object(struct line_reader *lines, struct mapped_code *object)
{
	if (!lines_hex(lines, &object->start) || !lines_hex(lines, &object->size))
		return false;

	AUTO_FREE char *build_id = take_word(lines);

	/* perf.data has no space for more, and perf too keeps the start of a longer one. */
	object->id.size = MIN(strlen(build_id) / 2, sizeof(object->id.bytes));
	for (size_t i = 0; i < object->id.size; i++) {
		const char digits[] = { build_id[2 * i], build_id[2 * i + 1], '\0' };

		object->id.bytes[i] = strtoul(digits, NULL, 16);
	}
	return true;
}

static void parse_module(struct guest_report *report, struct line_reader *lines)
{
	struct mapped_code module = { 0 };

	if (parse_object(lines, &module)) {
		module.name = take_word(lines);
		vec_push(&report->modules, module);
	}
}

static void forget_modules(struct guest_report *report)
{
	vec_for_each(module, &report->modules)
		free(module->name);
	vec_free(&report->modules);
}

static void parse_step_end(struct guest_report *report, struct line_reader *lines)
{
	struct guest_step *step = report->steps.len ? vec_last(&report->steps) : NULL;

	for (enum step_status status = STEP_OK; step && status <= STEP_FAILED; status++) {
		if (lines_keyword(lines, step_status_name(status)) &&
		    lines_keyword(lines, step->name)) {
			free(step->detail);
			step->detail = take_rest(lines);
			step->status = status;
			return;
		}
	}
}

static void parse_line(struct guest_report *report, struct line_reader *lines)
{
	if (!report->release && lines_keyword(lines, "release")) {
		report->release = take_rest(lines);
	} else if (lines_keyword(lines, "kernel")) {
		parse_object(lines, &report->kernel);
	} else if (lines_keyword(lines, "lacks")) {
		vec_push(&report->lacks, take_rest(lines));
	} else if (lines_keyword(lines, "modules")) {
		forget_modules(report);
	} else if (lines_keyword(lines, "module")) {
		parse_module(report, lines);
	} else if (lines_keyword(lines, "kaslr-refused")) {
		report->kaslr_refused = true;
	} else if (lines_keyword(lines, "mitigation")) {
		char *name = take_word(lines);

		vec_push(&report->mitigations, (struct mitigation){ name, take_rest(lines) });
	} else if (lines_keyword(lines, "begin")) {
		vec_push(&report->steps,
			 (struct guest_step){ take_word(lines), xstrdup(""), STEP_UNFINISHED });
	} else if (lines_keyword(lines, "cpus")) {
		lines_hex(lines, &report->cpus);
	} else if (lines_keyword(lines, "tainted")) {
		lines_hex(lines, &report->taint);
	} else if (lines_keyword(lines, "done")) {
		report->done = true;
	} else {
		parse_step_end(report, lines);
	}
}

void guest_report_parse(struct guest_report *report, const struct input *text)
{
	struct line_reader lines = lines_over(text->data, text->size, "the guest's report");

	*report = (struct guest_report){ 0 };
	while (lines_next(&lines))
		parse_line(report, &lines);
}

void guest_report_deinit(struct guest_report *report)
{
	forget_modules(report);
	texts_free(&report->lacks);
	vec_for_each(mitigation, &report->mitigations) {
		free(mitigation->name);
		free(mitigation->state);
	}
	vec_for_each(step, &report->steps) {
		free(step->name);
		free(step->detail);
	}
	vec_free(&report->mitigations);
	vec_free(&report->steps);
	free(report->release);
	report->release = NULL;
}
