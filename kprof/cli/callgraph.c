// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph.h"
#include "kprof/cli/report_args.h"

#define DEFAULT_NODES 30
#define DEFAULT_DEPTH 2

static const char help[] =
	"usage: kprof callgraph [BINARY [FUNCTION...]] (-p RECORDING | --profile FILE) [OPTION...]\n\n"
	"Prints the heaviest calls, or those around the named functions, as a graph for Graphviz.\n"
	"A call through a retpoline, a static call or a PLT leads to the function that ran.\n\n" REPORT_INPUTS_HELP
	"  -o, --output FILE         the graph (default: standard output)\n"
	"      --top N               at most N functions (default: 30); 0 is all\n"
	"  -f, --function PATTERN    a function to focus on (repeatable)\n"
	"      --depth N             levels of callers and of callees around it (default: 2)\n" REPORT_OPTIONS_HELP;

enum {
	OPTION_DEPTH = REPORT_OPTIONS_END,
};

static const struct option options[] = {
	REPORT_OPTIONS,
	{ "output", required_argument, NULL, 'o' },
	{ "depth", required_argument, NULL, OPTION_DEPTH },
	{ 0 },
};

struct callgraph_cmd {
	struct report_args args;
	const char *output;
	uint64_t depth;
	struct profile_view view;
	struct callgraph graph;
};

static void callgraph_cmd_deinit(struct callgraph_cmd *cmd)
{
	callgraph_deinit(&cmd->graph);
	profile_view_deinit(&cmd->view);
	report_args_deinit(&cmd->args);
}

static struct error *parse(struct callgraph_cmd *cmd, int argc, char **argv)
{
	for (int option;
	     (option = getopt_long(argc, argv, REPORT_SHORT_OPTIONS "o:", options, NULL)) != -1;) {
		if (option == 'o')
			cmd->output = optarg;
		else if (option == OPTION_DEPTH)
			TRY(cli_number("--depth", optarg, 1, 1000, &cmd->depth));
		else
			TRY(report_args_option(&cmd->args, argv, option));
	}
	TRY(report_args_finish(&cmd->args, argc, argv, 1));
	if (cmd->depth && !cmd->args.filter.functions.len)
		return cli_usage_error(argv, "--depth needs a function to focus on");
	if (!cmd->output && !cmd->args.json)
		cmd->output = "-";

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	report_args_inputs(&cmd->args, &files);
	file_set_output(&files, cmd->output);
	return cli_check_outputs(argv, &files, cmd->args.json);
}

static void warn_about_limits(const struct callgraph_cmd *cmd)
{
	if (cmd->graph.weights == WEIGHTS_GUESSED)
		cli_warning(
			"%s: plain samples show no calls, so the arrows are guessed from the code; "
			"record with branch stacks or with -g",
			cmd->view.path);
	if (vec_find(&cmd->graph.nodes, NODE_INDIRECT))
		cli_warning("%s: a profile does not say which call through a retpoline went where; "
			    "its recording does",
			    cmd->view.path);
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(callgraph_cmd_deinit) struct callgraph_cmd cmd = { 0 };

	TRY(parse(&cmd, argc, argv));
	TRY(report_args_open(&cmd.args, 0, &cmd.view));
	callgraph_init(&cmd.graph, &cmd.view,
		       &(struct callgraph_options){ cmd.args.filter,
						    report_args_top(&cmd.args, DEFAULT_NODES),
						    cmd.depth ? cmd.depth : DEFAULT_DEPTH });
	if (!cmd.graph.total)
		return error_remedy(
			error_refused("%s: shows no call between known functions", cmd.view.path),
			"record with branch stacks or with -g; `kprof report` says which symbols are missing");
	warn_about_limits(&cmd);
	if (cmd.output)
		TRY(callgraph_write_dot(&cmd.graph, cmd.output));
	if (cmd.args.json)
		cli_print_json(callgraph_json(&cmd.graph));
	return NULL;
}

const struct command callgraph_command = { "callgraph", "print who calls whom, for Graphviz", help,
					   run };
