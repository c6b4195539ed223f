// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph.h"
#include "kprof/cli/report_args.h"

#define DEFAULT_NODES 30
#define DEFAULT_DEPTH 2
#define LABEL_MAX 120

static const char help[] =
	"usage: kprof callgraph [BINARY [FUNCTION...]] (-p RECORDING | --profile FILE) [OPTION...]\n\n"
	"Prints the heaviest calls, or those around the named functions, as a graph for Graphviz.\n"
	"A call through a retpoline, a static call or a PLT leads to the function that ran.\n\n" REPORT_INPUTS_HELP
	"  -o, --output FILE         the graph (default: standard output)\n"
	"      --top N               at most N functions (default: 30); 0 is all\n"
	"  -f, --function PATTERN    a function to centre on (repeatable)\n"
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

static const struct {
	const char *id, *meaning;
} weights[] = {
	[WEIGHTS_CALLS] = { "calls", "calls" },
	[WEIGHTS_STACKS] = { "stacks", "samples with the call on their stack" },
	[WEIGHTS_GUESSED] = { "guessed", "the callee's samples, shared among its direct callers" },
};

struct callgraph_cmd {
	struct report_args args;
	const char *output;
	uint64_t depth;
	struct profile_view view;
	struct lister lister;
	struct callgraph graph;
};

static void callgraph_cmd_deinit(struct callgraph_cmd *cmd)
{
	callgraph_deinit(&cmd->graph);
	lister_deinit(&cmd->lister);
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
		return cli_usage_error(argv, "--depth needs a function to centre on");
	if (!cmd->output && !cmd->args.json)
		cmd->output = "-";

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	report_args_inputs(&cmd->args, &files);
	file_set_output(&files, cmd->output);
	return cli_check_outputs(argv, &files, cmd->args.json);
}

static const struct hist_entry *entry_of(const struct callgraph_cmd *cmd, uint64_t node)
{
	return node == NODE_INDIRECT ? NULL : hist_entry_at(&cmd->view, node);
}

static const char *name_of(const struct callgraph_cmd *cmd, uint64_t node)
{
	if (node == NODE_INDIRECT)
		return "indirect calls";
	return entry_of(cmd, node) ? entry_of(cmd, node)->name : dso_at(&cmd->view, node)->name;
}

static size_t index_of(const struct callgraph *graph, uint64_t node)
{
	return vec_find(&graph->nodes, node) - graph->nodes.at;
}

/* Within quotes, dot also expands backslash sequences and HTML entities. */
static void put_label(FILE *stream, const char *text)
{
	AUTO_FREE char *cut = xstrndup(text, LABEL_MAX);
	AUTO_FREE char *safe = text_printable(cut);

	for (const char *at = safe; *at; at++) {
		if (*at == '"' || *at == '\\')
			putc('\\', stream);
		putc(*at, stream);
		if (*at == '&')
			fputs("amp;", stream);
	}
	if (text[strlen(cut)])
		fputs("...", stream);
}

/* From 4 for more than half of @most, and one less for each further halving. */
static int level_of(uint64_t count, uint64_t most)
{
	int level = 4;

	for (; level > 0 && count <= most / 2; most /= 2)
		level--;
	return level;
}

static void put_node(FILE *stream, const struct callgraph_cmd *cmd,
		     const struct callgraph_node *node, uint64_t most)
{
	static const char *const fills[] = { "#fffaf0", "#ffedc9", "#ffd79a", "#ffb672",
					     "#ff8f5e" };
	const struct hist_entry *entry = entry_of(cmd, node->addr);

	fprintf(stream, "\tn%zu [label=\"", index_of(&cmd->graph, node->addr));
	put_label(stream, name_of(cmd, node->addr));
	if (!entry) {
		fputs("\", style=\"rounded,dashed\"];\n", stream);
		return;
	}
	fprintf(stream, "\\n%.2f%%", percent(node->count, cmd->view.total));
	if (entry->dso != cmd->view.main) {
		fputs(" in ", stream);
		put_label(stream, entry->dso->name);
	}
	fprintf(stream, "\", fillcolor=\"%s\"%s];\n", fills[level_of(node->count, most)],
		node->is_focus ? ", color=\"#1f2328\", penwidth=2.5" : "");
}

static void put_graph(FILE *stream, const struct callgraph_cmd *cmd)
{
	const struct callgraph *graph = &cmd->graph;
	bool guessed = graph->weights == WEIGHTS_GUESSED;
	uint64_t hottest = 0, shown = 0;

	vec_for_each(node, &graph->nodes)
		hottest = MAX(hottest, node->count);
	vec_for_each(edge, &graph->edges)
		shown += edge->count;
	fputs("digraph calls {\n"
	      "\tgraph [rankdir=LR, fontname=\"sans-serif\", fontsize=11, nodesep=0.2, ranksep=0.4];\n"
	      "\tnode [shape=box, style=\"rounded,filled\", color=\"#8c959f\", fontname=\"sans-serif\", fontsize=11];\n"
	      "\tedge [color=\"#57606a\", fontname=\"sans-serif\", fontsize=9, arrowsize=0.7];\n",
	      stream);
	fprintf(stream,
		"\tlabel=\"Boxes: share of the %s. Arrows: %s; %.1f%% of them are shown.\";\n",
		profile_view_noun(&cmd->view), weights[graph->weights].meaning,
		percent(shown, graph->total));
	vec_for_each(node, &graph->nodes)
		put_node(stream, cmd, node, hottest);
	vec_for_each(edge, &graph->edges) {
		double share = percent(edge->count, graph->edges.at->count);

		fprintf(stream,
			"\tn%zu -> n%zu [label=\"%s%" PRIu64 "\", weight=%d, penwidth=%.1f%s];\n",
			index_of(graph, edge->addr), index_of(graph, edge->to), guessed ? "~" : "",
			edge->count, 1 + (int)share, 0.8 + share / 30,
			guessed ? ", style=dashed" : "");
	}
	fputs("}\n", stream);
}

static void print_json(const struct callgraph_cmd *cmd)
{
	const struct callgraph *graph = &cmd->graph;
	json_t *nodes = json_array(), *edges = json_array();

	vec_for_each(node, &graph->nodes) {
		const struct hist_entry *entry = entry_of(cmd, node->addr);

		json_array_append_new(
			nodes,
			json_pack("{so so so sb}", "name",
				  json_for_printable(name_of(cmd, node->addr)), "object",
				  json_for_printable(entry ? entry->dso->name : NULL), "count",
				  json_for_count(node->count), "centre", node->is_focus));
	}
	vec_for_each(edge, &graph->edges)
		json_array_append_new(edges,
				      json_pack("{so so so}", "from",
						json_for_count(index_of(graph, edge->addr)), "to",
						json_for_count(index_of(graph, edge->to)), "count",
						json_for_count(edge->count)));
	cli_print_json(json_pack("{ss so so so}", "weights", weights[graph->weights].id, "total",
				 json_for_count(graph->total), "nodes", nodes, "edges", edges));
}

static struct error *write_graph(const struct callgraph_cmd *cmd)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, cmd->output, 0666));
	put_graph(output.stream, cmd);
	return output_commit(&output);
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
	lister_init(&cmd.lister, &cmd.view);
	callgraph_init(&cmd.graph, &cmd.lister,
		       &(struct callgraph_options){ cmd.args.filter,
						    report_args_top(&cmd.args, DEFAULT_NODES),
						    cmd.depth ? cmd.depth : DEFAULT_DEPTH });
	if (!cmd.graph.total)
		return error_remedy(
			error_refused("%s: shows no call between known functions", cmd.view.path),
			"record with branch stacks or with -g; `kprof report` says which symbols are missing");
	warn_about_limits(&cmd);
	if (cmd.output)
		TRY(write_graph(&cmd));
	if (cmd.args.json)
		print_json(&cmd);
	return NULL;
}

const struct command callgraph_command = { "callgraph", "print who calls whom, for Graphviz", help,
					   run };
