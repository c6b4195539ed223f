// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/check.h"

#include "kprof/check/predict.h"
#include "kprof/cli/findings.h"
#include "kprof/cli/note.h"
#include "kprof/cli/outputs.h"
#include "kprof/cli/plan.h"
#include "kprof/retarget/retarget.h"

struct options {
	const char *vmlinux, *profile, *llvm_bolt, *dump, *skip_list, *notes;
	uint64_t min_fit;
	bool strict, json;
};

struct job {
	struct options options;
	struct kernel kernel;
	struct check check;
	struct bolt bolt;
	struct profile profile;
	struct plan plan;
	struct note note;
};

static const char *const status_names[] = { "ok", "absent", "failed", "not checked" };

static struct error *parse(int argc, char **argv, struct options *options)
{
	enum {
		PROFILE = 256,
		LLVM_BOLT,
		DUMP,
		SKIP_LIST,
		MIN_FIT,
		STRICT,
		RUNNING,
		NOTES,
		JSON
	};
	static const struct option known[] = {
		{ "profile", required_argument, NULL, PROFILE },
		{ "llvm-bolt", required_argument, NULL, LLVM_BOLT },
		{ "dump", required_argument, NULL, DUMP },
		{ "skip-funcs-file", required_argument, NULL, SKIP_LIST },
		{ "min-fit", required_argument, NULL, MIN_FIT },
		{ "strict", no_argument, NULL, STRICT },
		{ "running", no_argument, NULL, RUNNING },
		{ "notes", required_argument, NULL, NOTES },
		{ "json", no_argument, NULL, JSON },
		{ 0 },
	};

	options->min_fit = DEFAULT_MIN_FIT;
	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
		if (option == PROFILE)
			options->profile = optarg;
		else if (option == LLVM_BOLT)
			options->llvm_bolt = optarg;
		else if (option == DUMP)
			options->dump = optarg;
		else if (option == SKIP_LIST)
			options->skip_list = optarg;
		else if (option == MIN_FIT)
			TRY(cli_number("--min-fit", optarg, 0, 100, &options->min_fit));
		else if (option == STRICT)
			options->strict = true;
		else if (option == RUNNING || option == NOTES)
			options->notes = option == NOTES ? optarg : RUNNING_KERNEL_NOTES;
		else if (option == JSON)
			options->json = true;
		else
			return cli_option_error(argv, option);
	}
	if (options->notes && (optind < argc || options->profile || options->dump ||
			       options->skip_list || options->strict))
		return cli_usage_error(argv, "--running and --notes go with --json alone");
	if (options->notes)
		return NULL;
	TRY(cli_operands(argc, argv, 1, 1, "VMLINUX"));
	options->vmlinux = argv[optind];
	if (options->dump && (options->profile || options->skip_list || options->strict))
		return cli_usage_error(argv,
				       "--dump only prints a table, and goes with --json alone");

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	file_set_input(&files, options->vmlinux);
	files_read_profile(&files, options->profile);
	files_run_program(&files, options->llvm_bolt);
	file_set_output(&files, options->skip_list);
	return cli_check_outputs(argv, &files, options->json);
}

static json_t *row_json(const struct dump *dump, const struct dump_row *row,
			const struct functions *functions)
{
	json_t *object = json_object();

	for (int field = 0; field < FIELD_COUNT && dump->fields[field]; field++)
		json_object_set_new(object, dump->fields[field],
				    place_json(functions, row->addresses[field]));
	json_object_set_new(object, "details", json_for_text(row->details));
	return object;
}

static struct error *print_dump(const struct job *job)
{
	const struct functions *functions = &job->kernel.functions;
	CLEANUP(dump_deinit) struct dump dump = { 0 };

	TRY(dump_table(&dump, &job->kernel, job->options.dump));
	if (job->options.json) {
		json_t *rows = json_array();

		vec_for_each(row, &dump.rows)
			json_array_append_new(rows, row_json(&dump, row, functions));
		cli_print_json(json_pack("{so so}", "table", json_for_text(job->options.dump),
					 "entries", rows));
		return NULL;
	}
	vec_for_each(row, &dump.rows) {
		AUTO_FREE char *site = functions_describe(functions, row->addresses[FIELD_SITE]);
		AUTO_FREE char *target =
			functions_describe(functions, row->addresses[FIELD_TARGET]);
		AUTO_FREE char *second =
			dump.fields[FIELD_TARGET] ?
				xasprintf(" %s=%s", dump.fields[FIELD_TARGET], target) :
				xstrdup("");

		cli_print("%016" PRIx64 " %s%s%s%s", row->addresses[FIELD_SITE], site, second,
			  row->details ? " " : "", row->details ? row->details : "");
	}
	return NULL;
}

static struct error *examine_profile(struct job *job)
{
	const struct options *options = &job->options;

	TRY(profile_read(&job->profile, options->profile));
	TRY(fdata_check_total(&job->profile.fdata, options->profile));
	plan_warn_about_meta(&job->profile, options->profile);
	TRY(retarget_if_needed(&job->profile, options->profile, &job->kernel.image));
	plan_init(&job->plan, &job->kernel, &job->profile);

	struct error *unfit = plan_require_fit(&job->plan, options->profile, options->min_fit);

	if (unfit)
		findings_error(&job->check.findings, "profile.fit", 0, "%s", unfit->message)
			->remedy = "record a profile on this build";
	error_free(unfit);
	return NULL;
}

static struct error *examine(struct job *job)
{
	const struct options *options = &job->options;
	struct error *no_bolt = bolt_find(&job->bolt, options->llvm_bolt);
	size_t skipped;

	if (no_bolt && options->llvm_bolt)
		return no_bolt;
	if (no_bolt)
		bolt_deinit(&job->bolt);
	error_free(no_bolt);
	if (options->profile)
		TRY(examine_profile(job));
	TRY(note_from_image(&job->note, &job->kernel.image));
	check_tables(&job->check, &job->kernel);
	forecast(&job->check.findings, &job->kernel, &job->bolt,
		 options->profile ? &job->plan : NULL);
	if (options->skip_list) {
		TRY(skip_list_write(&job->kernel, options->profile ? &job->plan : NULL,
				    options->skip_list, &skipped));
		cli_progress("wrote %zu functions to %s", skipped, options->skip_list);
	}
	return NULL;
}

static void print_text(const struct job *job, const char *release)
{
	const findings *list = &job->check.findings;

	cli_print("%s: Linux %s; %s%s%s", job->options.vmlinux,
		  release ? release : "of unknown release",
		  job->bolt.path ? job->bolt.path : "no llvm-bolt", job->bolt.path ? " " : "",
		  job->bolt.path ? job->bolt.version : "");
	note_print(&job->note);
	putchar('\n');
	cli_print("%-30s %-11s %9s", "table", "status", "entries");
	vec_for_each(table, &job->check.tables) {
		AUTO_FREE char *layout = table->format ?
						 xasprintf("format of Linux %s", table->format) :
						 xasprintf("%zu bytes each", table->entry_size);
		AUTO_FREE char *doubt = table->unchecked ?
						xasprintf("; %zu not checked", table->unchecked) :
						xstrdup("");

		if (table->entries)
			cli_print("%-30s %-11s %9zu  %s%s", table->name,
				  status_names[table->status], table->entries, layout, doubt);
		else
			cli_print("%-30s %s", table->name, status_names[table->status]);
	}
	putchar('\n');
	findings_print(list, &job->kernel.functions, cli_print);
	if (job->plan.kernel) {
		putchar('\n');
		cli_print("%s: %.1f%% fits this kernel", job->options.profile,
			  plan_fit(&job->plan));
		plan_print(&job->plan, "eligible",
			   "can be optimised, if BOLT's order fits its room");
	}
	putchar('\n');
	cli_print("errors: %zu, warnings: %zu, notes: %zu", findings_count(list, SEVERITY_ERROR),
		  findings_count(list, SEVERITY_WARNING), findings_count(list, SEVERITY_NOTE));
}

static void print_json(const struct job *job, const char *release, bool ok)
{
	json_t *tables = json_array();

	vec_for_each(table, &job->check.tables)
		json_array_append_new(tables, json_pack("{so ss sI sI sI so}", "name",
							json_for_text(table->name), "status",
							status_names[table->status], "entries",
							(json_int_t)table->entries, "unchecked",
							(json_int_t)table->unchecked, "entry_size",
							(json_int_t)table->entry_size, "format",
							json_for_text(table->format)));
	cli_print_json(json_pack(
		"{sb so so so so so so}", "ok", ok, "release", json_for_text(release), "note",
		note_json(&job->note), "bolt", bolt_json(&job->bolt), "tables", tables, "findings",
		findings_json(&job->check.findings, &job->kernel.functions), "profile",
		job->plan.kernel ? plan_json(&job->plan, "eligible") : json_null()));
}

static struct error *verdict(const struct job *job)
{
	size_t errors = findings_count(&job->check.findings, SEVERITY_ERROR);

	if (errors)
		return error_refused("%s: %zu error%s", job->options.vmlinux, errors,
				     errors == 1 ? "" : "s");
	vec_for_each(table, &job->check.tables)
		if (job->options.strict && table->status == STATUS_NOT_CHECKED)
			return error_refused(
				"%s: table %s could not be checked in full, which --strict requires",
				job->options.vmlinux, table->name);
	return NULL;
}

static void job_deinit(struct job *job)
{
	note_deinit(&job->note);
	plan_deinit(&job->plan);
	profile_deinit(&job->profile);
	bolt_deinit(&job->bolt);
	check_deinit(&job->check);
	kernel_close(&job->kernel);
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(job_deinit) struct job job = { 0 };

	TRY(parse(argc, argv, &job.options));
	if (job.options.notes)
		return note_report_running(job.options.notes, job.options.json);

	struct error *error = kernel_open(&job.kernel, job.options.vmlinux);

	/* The wrong kind of file is a finding too, so that a script can tell which kind. */
	if (error && error->rule && job.options.json) {
		findings_error(&job.check.findings, error->rule, 0, "%s", error->message)->remedy =
			error->remedy;
		print_json(&job, NULL, false);
	}
	TRY(error);
	if (job.options.dump)
		return print_dump(&job);
	TRY(examine(&job));

	AUTO_FREE char *release = image_kernel_release(&job.kernel.image);

	error = verdict(&job);
	if (job.options.json)
		print_json(&job, release, !error);
	else
		print_text(&job, release);
	return error;
}

const struct command check_command = {
	.name = "check",
	.summary = "validate a vmlinux's special sections, and say what BOLT will trip on",
	.help = "usage: kprof check VMLINUX [OPTION...]\n"
		"       kprof check (--running | --notes FILE) [--json]\n\n"
		"Decodes and validates ORC and every table of code addresses, then says what llvm-bolt\n"
		"will do with the file. Exits with 1 for errors, not for warnings or notes.\n\n"
		"  --profile FILE          say whether it fits, and what share can be optimised\n"
		"  --min-fit PERCENT       a profile of which less fits is an error (default 90)\n"
		"  --strict                also fail if a table could not be checked in full\n"
		"  --llvm-bolt PATH        default: llvm-bolt, else the newest llvm-bolt-N in $PATH\n"
		"  --skip-funcs-file FILE  write a list for llvm-bolt's option of that name\n"
		"  --dump TABLE            only print one table, decoded\n"
		"  --running               only say what kprof applied to the running kernel\n"
		"  --notes FILE            the same, from a copy of /sys/kernel/notes\n"
		"  --json                  print everything as JSON\n",
	.run = run,
};
