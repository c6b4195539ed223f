// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_ON_PAGE 2000

static const char help[] =
	"usage: kprof report [BINARY] (-p RECORDING | --profile FILE) [OPTION...]\n"
	"       kprof report [BINARY [BINARY2]] INPUT INPUT2 [OPTION...]\n\n"
	"Shows where the samples or branches go, by object and by function, and whether there are\n"
	"enough of them for BOLT. BINARY is a vmlinux, a module or a program; a recording's other\n"
	"files are found by themselves. Given -p or --profile twice, it also compares the two.\n\n" REPORT_INPUTS_HELP
	"      --html FILE           write one self-contained page, with a heat map and the code\n"
	"      --optimized VMLINUX   what `kprof optimize` made of BINARY, for before and after\n"
	"      --outcomes FILE       what `kprof optimize --json` printed, for its exact reasons\n"
	"      --top N               rows in each list (default: 20; all with --json); 0 is all\n"
	"  -f, --function PATTERN    only these functions, such as 'tcp_*' (repeatable)\n" REPORT_OPTIONS_HELP;

enum {
	OPTION_HTML = REPORT_OPTIONS_END,
	OPTION_OPTIMIZED,
	OPTION_OUTCOMES,
};

static const struct option options[] = {
	REPORT_OPTIONS,
	{ "html", required_argument, NULL, OPTION_HTML },
	{ "optimized", required_argument, NULL, OPTION_OPTIMIZED },
	{ "outcomes", required_argument, NULL, OPTION_OUTCOMES },
	{ 0 },
};

struct request {
	struct report_args view;
	const char *html, *optimized, *statuses;
};

static void request_deinit(struct request *request)
{
	report_args_deinit(&request->view);
}

static struct error *parse(struct request *request, int argc, char **argv)
{
	for (int option;
	     (option = getopt_long(argc, argv, REPORT_SHORT_OPTIONS, options, NULL)) != -1;) {
		if (option == OPTION_HTML)
			request->html = optarg;
		else if (option == OPTION_OPTIMIZED)
			request->optimized = optarg;
		else if (option == OPTION_OUTCOMES)
			request->statuses = optarg;
		else
			TRY(report_args_option(&request->view, argv, option));
	}
	TRY(report_args_finish(&request->view, argc, argv, 2));

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	report_args_inputs(&request->view, &files);
	file_set_input(&files, request->optimized);
	file_set_input(&files, request->statuses);
	file_set_output(&files, request->html);
	return cli_check_outputs(argv, &files, request->view.json);
}

static void report_deinit(struct report *report)
{
	status_table_deinit(&report->statuses);
	translation_deinit(&report->translation);
	profile_diff_deinit(&report->diff);
	summary_deinit(&report->summary);
	annotator_deinit(&report->annotator);
	profile_view_deinit(&report->other);
	profile_view_deinit(&report->view);
}

static struct error *compare(struct report *report, const struct report_args *request)
{
	TRY(report_args_open(request, 1, &report->other));
	if (report->view.kind != report->other.kind)
		cli_warning("%s counts %s and %s counts %s, which alone makes them differ",
			    report->view.path, profile_view_noun(&report->view), report->other.path,
			    profile_view_noun(&report->other));
	profile_diff_init(&report->diff, &report->view, &report->other, &request->filter);
	report->compared = true;
	return NULL;
}

static struct error *classify(struct report *report, const char *summary)
{
	const struct profile_view *view = &report->view;
	const struct dso *dso = view->main;
	struct status_inputs inputs = {
		.vmlinux = dso->image.symtab ? dso->image.path : dso->debug.path,
		.profile = view->is_profile ? &view->profile : NULL,
		.map = report->translated ? &report->translation.map : NULL,
		.summary = summary,
	};

	if (dso->kind != DSO_KERNEL || !inputs.vmlinux)
		return summary ? error_failed("--outcomes: needs the kernel's vmlinux as BINARY") :
				 NULL;
	vec_for_each(entry, &dso->entries)
		if (entry->count)
			vec_push(&inputs.weights,
				 (struct weighted_address){ entry->addr, entry->count });

	struct error *error = status_table_init(&report->statuses, &inputs);

	vec_free(&inputs.weights);
	return error;
}

static struct error *examine(struct report *report, const struct request *request)
{
	struct lister *lister = &report->annotator.lister;
	AUTO_VEC heat lines = { 0 };

	TRY(report_args_open(&request->view, 0, &report->view));
	if (request->view.inputs.len > 1)
		TRY(compare(report, &request->view));
	TRY(annotator_init(&report->annotator, &report->view));
	summary_init(&report->summary, &report->view, &request->view.filter,
		     report_args_top(&request->view, DEFAULT_TOP));
	heat_add_entries(&lines, lister, &report->summary.functions);
	heat_finalize(&lines);
	report->footprint = heat_footprint(&lines);
	report->translated = request->optimized != NULL;
	if (report->translated)
		TRY(translation_init(&report->translation, lister, request->optimized));
	return request->html || request->optimized || request->statuses ?
		       classify(report, request->statuses) :
		       NULL;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(request_deinit) struct request request = { 0 };
	CLEANUP(report_deinit) struct report report = { 0 };

	TRY(parse(&request, argc, argv));
	TRY(examine(&report, &request));

	size_t warnings = report.view.warnings.len;
	json_auto_t *json = request.view.json ?
				    report_json(&report, report_args_top(&request.view, SIZE_MAX)) :
				    NULL;

	if (request.html)
		TRY(report_write_page(&report, &request.view.filter,
				      report_args_top(&request.view, DEFAULT_TOP_ON_PAGE),
				      request.html));
	report_flush_warnings(&report.view, &warnings);
	if (json)
		cli_print_json(json_incref(json));
	else if (!request.html)
		report_print(&report, report_args_top(&request.view, DEFAULT_TOP));
	else if (!output_is_stdout(request.html))
		cli_print("wrote %s", request.html);
	return NULL;
}

const struct command report_command = {
	"report", "show where the time and the branches go, as text or a page", help, run
};
