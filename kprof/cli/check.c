// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/audit.h"
#include "kprof/cli/findings.h"
#include "kprof/cli/note.h"
#include "kprof/cli/outputs.h"
#include "kprof/cli/plan.h"
#include "kprof/object/module.h"

struct check_request {
	struct audit_options audit;
	const char *dump, *notes;
	bool json;
};

static const char *const status_names[] = { "ok", "absent", "failed", "not checked" };

static struct error *parse(int argc, char **argv, struct check_request *request)
{
	enum {
		PROFILE = 256,
		LLVM_BOLT,
		DUMP,
		SKIP_LIST,
		MIN_FIT,
		MODULES,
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
		{ "modules", required_argument, NULL, MODULES },
		{ "strict", no_argument, NULL, STRICT },
		{ "running", no_argument, NULL, RUNNING },
		{ "notes", required_argument, NULL, NOTES },
		{ "json", no_argument, NULL, JSON },
		{ 0 },
	};
	struct audit_options *options = &request->audit;
	uint64_t min_match_rate = DEFAULT_MIN_MATCH_RATE;

	for (int option; (option = getopt_long(argc, argv, ":", known, NULL)) != -1;) {
		if (option == PROFILE)
			options->profile = optarg;
		else if (option == LLVM_BOLT)
			options->llvm_bolt = optarg;
		else if (option == DUMP)
			request->dump = optarg;
		else if (option == SKIP_LIST)
			options->skip_list = optarg;
		else if (option == MODULES)
			options->modules = optarg;
		else if (option == MIN_FIT)
			TRY(cli_number("--min-fit", optarg, 0, 100, &min_match_rate));
		else if (option == STRICT)
			options->strict = true;
		else if (option == RUNNING || option == NOTES)
			request->notes = option == NOTES ? optarg : RUNNING_KERNEL_NOTES;
		else if (option == JSON)
			request->json = true;
		else
			return cli_option_error(argv, option);
	}
	if (request->notes && (optind < argc || options->profile || request->dump ||
			       options->skip_list || options->strict))
		return cli_usage_error(argv, "--running and --notes go with --json alone");
	if (request->notes)
		return NULL;
	TRY(cli_operands(argc, argv, 1, 1, "VMLINUX"));
	options->vmlinux = argv[optind];
	options->min_match_rate = min_match_rate;
	if (request->dump && (options->profile || options->skip_list || options->strict))
		return cli_usage_error(argv,
				       "--dump only prints a table, and goes with --json alone");

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	file_set_input(&files, options->vmlinux);
	files_read_profile(&files, options->profile);
	files_run_program(&files, options->llvm_bolt);
	file_set_output(&files, options->skip_list);
	return cli_check_outputs(argv, &files, request->json);
}

static json_t *row_json(const struct dump *dump, const struct dump_row *row,
			const struct symtab *symtab)
{
	json_t *object = json_object();

	for (int field = 0; field < FIELD_COUNT && dump->fields[field]; field++)
		json_object_set_new(object, dump->fields[field],
				    place_json(symtab, row->addresses[field]));
	json_object_set_new(object, "details", json_for_text(row->details));
	return object;
}

static struct error *print_dump(const struct audit *audit, const struct check_request *request)
{
	const struct symtab *symtab = &audit->kernel.symtab;
	CLEANUP(dump_deinit) struct dump dump = { 0 };

	TRY(dump_table(&dump, &audit->kernel, request->dump));
	if (request->json) {
		json_t *rows = json_array();

		vec_for_each(row, &dump.rows)
			json_array_append_new(rows, row_json(&dump, row, symtab));
		cli_print_json(json_pack("{so so}", "table", json_for_text(request->dump),
					 "entries", rows));
		return NULL;
	}
	vec_for_each(row, &dump.rows) {
		AUTO_FREE char *site = symtab_describe(symtab, row->addresses[FIELD_SITE]);
		AUTO_FREE char *target = symtab_describe(symtab, row->addresses[FIELD_TARGET]);
		AUTO_FREE char *second =
			dump.fields[FIELD_TARGET] ?
				xasprintf(" %s=%s", dump.fields[FIELD_TARGET], target) :
				xstrdup("");

		cli_print("%016" PRIx64 " %s%s%s%s", row->addresses[FIELD_SITE], site, second,
			  row->details ? " " : "", row->details ? row->details : "");
	}
	return NULL;
}

static void print_title(const struct audit *audit, const char *release)
{
	const char *path = audit->options.vmlinux;

	if (!release)
		release = "of unknown release";
	if (object_is_module(&audit->kernel))
		cli_print("%s: a module for Linux %s", path, release);
	else if (object_is_relocatable(&audit->kernel))
		cli_print("%s: Linux %s, before its link", path, release);
	else if (audit->bolt.path)
		cli_print("%s: Linux %s; %s %s", path, release, audit->bolt.path,
			  audit->bolt.version);
	else
		cli_print("%s: Linux %s; no llvm-bolt", path, release);
}

static void print_text(const struct audit *audit, const char *release)
{
	const findings *list = &audit->check.findings;

	print_title(audit, release);
	note_print(&audit->note);
	putchar('\n');
	cli_print("%-30s %-11s %9s", "table", "status", "entries");
	vec_for_each(table, &audit->check.tables) {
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
	findings_print(list, &audit->kernel.symtab, cli_print);
	if (audit->plan.profile) {
		putchar('\n');
		cli_print("%s: %.1f%% matches this kernel", audit->options.profile,
			  plan_match_rate(&audit->plan));
		plan_print(&audit->plan, "eligible",
			   "can be optimised, if a better order fits in its place");
	}
	putchar('\n');
	cli_print("errors: %zu, warnings: %zu, notes: %zu", findings_count(list, SEVERITY_ERROR),
		  findings_count(list, SEVERITY_WARNING), findings_count(list, SEVERITY_NOTE));
}

static void print_json(const struct audit *audit, const char *release, bool ok)
{
	json_t *tables = json_array();

	vec_for_each(table, &audit->check.tables)
		json_array_append_new(tables, json_pack("{so ss sI sI sI so}", "name",
							json_for_text(table->name), "status",
							status_names[table->status], "entries",
							(json_int_t)table->entries, "unchecked",
							(json_int_t)table->unchecked, "entry_size",
							(json_int_t)table->entry_size, "format",
							json_for_text(table->format)));
	cli_print_json(json_pack(
		"{sb so so so so so so}", "ok", ok, "release", json_for_text(release), "note",
		note_json(&audit->note), "bolt", bolt_json(&audit->bolt), "tables", tables,
		"findings", findings_json(&audit->check.findings, &audit->kernel.symtab), "profile",
		audit->plan.profile ? plan_json(&audit->plan, "eligible") : json_null()));
}

/* A debug file has no tables to check. If only its note is asked for, that replaces @refusal. */
static struct error *show_debug_file(struct audit *audit, const struct check_request *request,
				     struct error *refusal)
{
	const struct audit_options *options = &audit->options;
	const struct image *image = &audit->kernel.image;
	struct error *error = note_from_image(&audit->note, image);

	if (!error && (!audit->note.state || request->dump || options->profile ||
		       options->skip_list || options->strict))
		return refusal;
	error_free(refusal);
	TRY(error);
	if (request->json) {
		print_json(audit, NULL, true);
		return NULL;
	}
	cli_print("%s: a debug file, whose tables cannot be checked", image->path);
	note_print(&audit->note);
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(audit_deinit) struct audit audit = { 0 };
	struct check_request request = { 0 };

	TRY(parse(argc, argv, &request));
	audit.options = request.audit;
	if (request.notes)
		return note_report_running(request.notes, request.json);

	struct error *error = kernel_open(&audit.kernel, audit.options.vmlinux);

	if (error && error->rule && strcmp(error->rule, "input.no-code") == 0)
		error = show_debug_file(&audit, &request, error);
	if (!error && audit.note.state)
		return NULL;
	/* The wrong kind of file is a finding too, so that a script can tell which kind. */
	if (error && error->rule && request.json) {
		findings_error(&audit.check.findings, error->rule, 0, "%s", error->message)
			->remedy = error->remedy;
		print_json(&audit, NULL, false);
	}
	TRY(error);
	if (request.dump)
		return print_dump(&audit, &request);
	TRY(audit_run(&audit));
	if (audit.options.profile)
		plan_warn_about_meta(&audit.profile, audit.options.profile);
	if (audit.options.skip_list)
		cli_progress("wrote %zu functions to %s", audit.skip_list_length,
			     audit.options.skip_list);

	AUTO_FREE char *release = object_is_module(&audit.kernel) ?
					  module_release(&audit.kernel.image) :
					  image_kernel_release(&audit.kernel.image);

	error = audit_verdict(&audit);
	if (request.json)
		print_json(&audit, release, !error);
	else
		print_text(&audit, release);
	return error;
}

const struct command check_command = {
	.name = "check",
	.summary = "validate a vmlinux or a module, and say what BOLT will trip on",
	.help = "usage: kprof check (VMLINUX | MODULE) [OPTION...]\n"
		"       kprof check (--running | --notes FILE) [--json]\n\n"
		"Decodes and validates ORC and every table of code addresses, then says what llvm-bolt\n"
		"will do with a vmlinux. Exits with 1 for errors, not for warnings or notes.\n\n"
		"  --profile FILE          say whether it matches, and what share can be optimised\n"
		"  --min-fit PERCENT       the lowest match rate that is not an error (default 90)\n"
		"  --modules PATH          a vmlinux's modules (a directory or modules.order); code that\n"
		"                          has moved into them does not count against --min-fit\n"
		"  --strict                also fail if a table could not be checked in full\n"
		"  --llvm-bolt PATH        default: llvm-bolt, else the newest llvm-bolt-N in $PATH\n"
		"  --skip-funcs-file FILE  write a list for llvm-bolt's option of that name\n"
		"  --dump TABLE            only print one table, decoded\n"
		"  --running               only say what kprof applied to the running kernel\n"
		"  --notes FILE            the same, from a copy of /sys/kernel/notes\n"
		"  --json                  print everything as JSON\n",
	.run = run,
};
