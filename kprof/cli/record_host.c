// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/record_host.h"

#include <errno.h>

#include "kprof/cli/conversion.h"

#define NEEDS_NO_QUOTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

/* Joins @first and @rest into a command line, quoted for a shell. */
static char *shell_line(const char *first, char *const rest[])
{
	VEC(char) line = { 0 };

	for (const char *word = first; word; word = *rest++) {
		bool quoted = !*word || word[strspn(word, NEEDS_NO_QUOTES)];

		vec_append(&line, "'", (size_t)quoted);
		for (const char *at = word; *at; at++) {
			if (*at == '\'')
				vec_append(&line, "'\\'", 3);
			vec_push(&line, *at);
		}
		vec_append(&line, "'", (size_t)quoted);
		vec_push(&line, *rest ? ' ' : '\0');
	}
	return line.at;
}

static enum branch_source source_of(const struct host_recorder *rec)
{
	return rec->options.sampling.plain ? SOURCE_NONE : rec->host.source;
}

static json_t *plan_as_json(const struct host_recorder *rec, const text_vec *perf)
{
	const struct sampling *sampling = &rec->sampling;

	return json_pack("{ss so so so so}", "source", source_id(source_of(rec)), "event",
			 json_for_text(sampling->event), "period",
			 sampling->period ? json_for_count(sampling->period) : json_null(),
			 "frequency",
			 sampling->frequency ? json_for_count(sampling->frequency) : json_null(),
			 "command", json_for_texts(perf));
}

static void print_result(const struct host_request *request, const struct host_recorder *rec,
			 const text_vec *perf)
{
	const char *output = rec->options.output;

	if (request->json) {
		json_t *result = plan_as_json(rec, perf);

		json_object_set_new(result, "output", json_for_text(output));
		json_object_set_new(result, "samples", json_for_count(rec->totals.samples));
		json_object_set_new(result, "stopped", json_boolean(rec->recorder.stopped));
		json_object_set_new(result, "profile",
				    output ? json_null() :
					     conversion_json(&rec->conversion, request->profile));
		cli_print_json(result);
	} else if (output) {
		cli_print("%s: %" PRIu64 " samples (%s), with %s.kallsyms and %s.modules", output,
			  rec->totals.samples, source_text(source_of(rec)), output, output);
	} else {
		conversion_print(&rec->conversion, request->profile);
	}
}

/* This runs first, so that hours of recording are not lost to an output that cannot be written. */
static struct error *check_outputs(const struct host_request *request, char *const argv[])
{
	const struct record_options *options = &request->options;
	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	file_set_input(&files, options->vmlinux);
	files_run_program(&files, options->sampling.perf);
	files_run_program(&files, options->workload ? *options->workload : NULL);
	files_write_conversion(&files, request->profile, options->format);
	file_set_output(&files, options->output);
	if (options->output && !output_is_direct(options->output)) {
		vec_push(&files.outputs, xasprintf("%s.kallsyms", options->output));
		vec_push(&files.outputs, xasprintf("%s.modules", options->output));
	}
	return cli_check_outputs(argv, &files, request->json);
}

static struct error *record(const struct host_request *request, struct host_recorder *rec,
			    const text_vec *perf)
{
	cli_progress("recording %s with %s; Ctrl-C ends it and keeps the result",
		     source_text(source_of(rec)), rec->sampling.event);

	struct error *error = record_run(rec);

	cli_warnings(&rec->warnings);
	cli_warnings(&rec->conversion.warnings);
	TRY(error);
	if (request->profile)
		TRY(conversion_write(&rec->conversion, request->profile));
	print_result(request, rec, perf);
	if (!rec->recorder.status || rec->recorder.stopped)
		return NULL;
	return error_refused("%s ended with status %d; what was recorded until then is kept",
			     rec->options.workload ? "the workload or perf" : "perf",
			     rec->recorder.status);
}

struct error *record_on_host(const struct host_request *request, char *const argv[])
{
	CLEANUP(record_deinit) struct host_recorder rec = { .options = request->options };
	CLEANUP(texts_free) text_vec perf = { 0 };
	AUTO_FREE char *typed = shell_line(program_invocation_name, argv);

	rec.options.command = typed;
	TRY(check_outputs(request, argv));
	TRY(record_prepare(&rec));
	cli_warnings(&rec.warnings);
	texts_free(&rec.warnings);
	record_command_line(&rec, request->profile ? "-" : rec.options.output, &perf);
	if (!request->dry_run)
		return record(request, &rec, &perf);
	if (request->json) {
		cli_print_json(plan_as_json(&rec, &perf));
		return NULL;
	}
	vec_push(&perf, NULL);

	AUTO_FREE char *line = shell_line(perf.at[0], perf.at + 1);

	cli_print("%s", line);
	return NULL;
}
