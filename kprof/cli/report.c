// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report.h"

#define DEFAULT_TOP 20
#define DEFAULT_TOP_ON_PAGE 2000

static const char help[] =
	"usage: kprof report [BINARY] (-p RECORDING | --profile FILE) [OPTION...]\n"
	"       kprof report [BINARY [BINARY2]] INPUT INPUT2 [OPTION...]\n\n"
	"Shows where the samples or branches go, by object and by function, and whether there are\n"
	"enough of them for BOLT. BINARY is a vmlinux, a module or a program; a recording's other\n"
	"files are found by themselves. Given -p or --profile twice, it also compares the two.\n\n" VIEW_INPUTS_HELP
	"      --html FILE           write one self-contained page, with a heat map and the code\n"
	"      --optimized VMLINUX   what `kprof optimize` made of BINARY, for before and after\n"
	"      --outcomes FILE       what `kprof optimize --json` printed, for its exact reasons\n"
	"      --top N               rows in each list (default: 20; all with --json); 0 is all\n"
	"  -f, --function PATTERN    only these functions, such as 'tcp_*' (repeatable)\n" VIEW_OPTIONS_HELP;

enum {
	OPTION_HTML = VIEW_OPTIONS_END,
	OPTION_OPTIMIZED,
	OPTION_OUTCOMES,
};

static const struct option options[] = {
	VIEW_OPTIONS,
	{ "html", required_argument, NULL, OPTION_HTML },
	{ "optimized", required_argument, NULL, OPTION_OPTIMIZED },
	{ "outcomes", required_argument, NULL, OPTION_OUTCOMES },
	{ 0 },
};

struct request {
	struct view_request view;
	const char *html, *optimized, *outcomes;
};

static void request_deinit(struct request *request)
{
	view_request_deinit(&request->view);
}

static struct error *parse(struct request *request, int argc, char **argv)
{
	for (int option;
	     (option = getopt_long(argc, argv, VIEW_SHORT_OPTIONS, options, NULL)) != -1;) {
		if (option == OPTION_HTML)
			request->html = optarg;
		else if (option == OPTION_OPTIMIZED)
			request->optimized = optarg;
		else if (option == OPTION_OUTCOMES)
			request->outcomes = optarg;
		else
			TRY(view_request_option(&request->view, argv, option));
	}
	TRY(view_request_finish(&request->view, argc, argv, 2));

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	view_request_inputs(&request->view, &files);
	file_set_input(&files, request->optimized);
	file_set_input(&files, request->outcomes);
	file_set_output(&files, request->html);
	return cli_check_outputs(argv, &files, request->view.json);
}

static void study_deinit(struct study *study)
{
	outcomes_deinit(&study->outcomes);
	replay_deinit(&study->replay);
	comparison_deinit(&study->comparison);
	summary_deinit(&study->summary);
	annotator_deinit(&study->annotator);
	view_deinit(&study->other);
	view_deinit(&study->view);
}

static struct error *compare(struct study *study, const struct view_request *request)
{
	TRY(view_request_open(request, 1, &study->other));
	if (study->view.kind != study->other.kind)
		cli_warning("%s counts %s and %s counts %s, which alone makes them differ",
			    study->view.path, view_noun(&study->view), study->other.path,
			    view_noun(&study->other));
	comparison_init(&study->comparison, &study->view, &study->other, &request->filter);
	study->compared = true;
	return NULL;
}

static struct error *judge(struct study *study, const char *summary)
{
	const struct view *view = &study->view;
	const struct unit *unit = view->main;
	struct outcome_inputs inputs = {
		.vmlinux = unit->image.symtab ? unit->image.path : unit->debug.path,
		.profile = view->is_profile ? &view->profile : NULL,
		.map = study->replayed ? &study->replay.map : NULL,
		.summary = summary,
	};

	if (unit->kind != UNIT_KERNEL || !inputs.vmlinux)
		return summary ? error_failed("--outcomes: needs the kernel's vmlinux as BINARY") :
				 NULL;
	vec_for_each(routine, &unit->routines)
		if (routine->count)
			vec_push(&inputs.weights,
				 (struct weighed_address){ routine->addr, routine->count });

	struct error *error = outcomes_init(&study->outcomes, &inputs);

	vec_free(&inputs.weights);
	return error;
}

static struct error *examine(struct study *study, const struct request *request)
{
	struct lister *lister = &study->annotator.lister;
	AUTO_VEC heat lines = { 0 };

	TRY(view_request_open(&request->view, 0, &study->view));
	if (request->view.inputs.len > 1)
		TRY(compare(study, &request->view));
	TRY(annotator_init(&study->annotator, &study->view));
	summary_init(&study->summary, &study->view, &request->view.filter,
		     view_request_top(&request->view, DEFAULT_TOP));
	heat_add_routines(&lines, lister, &study->summary.functions);
	heat_settle(&lines);
	study->footprint = heat_footprint(&lines);
	study->replayed = request->optimized != NULL;
	if (study->replayed)
		TRY(replay_init(&study->replay, lister, request->optimized));
	return request->html || request->optimized || request->outcomes ?
		       judge(study, request->outcomes) :
		       NULL;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(request_deinit) struct request request = { 0 };
	CLEANUP(study_deinit) struct study study = { 0 };

	TRY(parse(&request, argc, argv));
	TRY(examine(&study, &request));

	size_t warnings = study.view.warnings.len;
	json_auto_t *json = request.view.json ?
				    study_json(&study, view_request_top(&request.view, SIZE_MAX)) :
				    NULL;

	if (request.html)
		TRY(study_write_page(&study, &request.view.filter,
				     view_request_top(&request.view, DEFAULT_TOP_ON_PAGE),
				     request.html));
	view_flush_warnings(&study.view, &warnings);
	if (json)
		cli_print_json(json_incref(json));
	else if (!request.html)
		study_print(&study, view_request_top(&request.view, DEFAULT_TOP));
	else if (!output_is_stdout(request.html))
		cli_print("wrote %s", request.html);
	return NULL;
}

const struct command report_command = {
	"report", "show where the time and the branches go, as text or a page", help, run
};
