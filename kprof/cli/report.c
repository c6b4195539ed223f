// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/report_args.h"
#include "kprof/cli/report_text.h"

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

struct report_cmd {
	struct report_args args;
	struct report_options options;
	const char *html;
	struct report report;
};

static void report_cmd_deinit(struct report_cmd *cmd)
{
	report_deinit(&cmd->report);
	report_args_deinit(&cmd->args);
}

static struct error *parse(struct report_cmd *cmd, int argc, char **argv)
{
	for (int option;
	     (option = getopt_long(argc, argv, REPORT_SHORT_OPTIONS, options, NULL)) != -1;) {
		if (option == OPTION_HTML)
			cmd->html = optarg;
		else if (option == OPTION_OPTIMIZED)
			cmd->options.optimized = optarg;
		else if (option == OPTION_OUTCOMES)
			cmd->options.optimize_json = optarg;
		else
			TRY(report_args_option(&cmd->args, argv, option));
	}
	TRY(report_args_finish(&cmd->args, argc, argv, 2));
	cmd->options.filter = &cmd->args.filter;
	cmd->options.top_branches = report_args_top(&cmd->args, DEFAULT_TOP);
	cmd->options.with_statuses = cmd->html != NULL;

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	report_args_inputs(&cmd->args, &files);
	file_set_input(&files, cmd->options.optimized);
	file_set_input(&files, cmd->options.optimize_json);
	file_set_output(&files, cmd->html);
	return cli_check_outputs(argv, &files, cmd->args.json);
}

static struct error *read_inputs(const struct report_args *args, struct report *report)
{
	TRY(report_args_open(args, 0, &report->view));
	if (args->inputs.len == 1)
		return NULL;
	TRY(report_args_open(args, 1, &report->other));
	if (report->view.kind != report->other.kind)
		cli_warning("%s counts %s and %s counts %s, which alone makes them differ",
			    report->view.path, profile_view_noun(&report->view), report->other.path,
			    profile_view_noun(&report->other));
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(report_cmd_deinit) struct report_cmd cmd = { 0 };
	const struct report_args *args = &cmd.args;
	struct report *report = &cmd.report;

	TRY(parse(&cmd, argc, argv));
	TRY(read_inputs(args, report));
	TRY(report_analyze(report, &cmd.options));

	size_t warnings = report->view.warnings.len;
	json_auto_t *json =
		args->json ? report_json(report, report_args_top(args, SIZE_MAX)) : NULL;

	if (cmd.html)
		TRY(report_write_page(report, &args->filter,
				      report_args_top(args, DEFAULT_TOP_ON_PAGE), cmd.html));
	report_print_warnings(&report->view, warnings);
	if (json)
		cli_print_json(json_incref(json));
	else if (!cmd.html)
		report_print(report, report_args_top(args, DEFAULT_TOP));
	else if (!output_is_stdout(cmd.html))
		cli_print("wrote %s", cmd.html);
	return NULL;
}

const struct command report_command = {
	"report", "show where the time and the branches go, as text or a page", help, run
};
