// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph.h"
#include "kprof/cli/views.h"

#define DEFAULT_NODES 30
#define DEFAULT_DEPTH 2
#define LABEL_MAX 120

static const char help[] =
	"usage: kprof callgraph [BINARY [FUNCTION...]] (-p RECORDING | --profile FILE) [OPTION...]\n\n"
	"Prints the heaviest calls, or those around the named functions, as a graph for Graphviz.\n"
	"A call through a retpoline, a static call or a PLT leads to the function that ran.\n\n" VIEW_INPUTS_HELP
	"  -o, --output FILE         the graph (default: standard output)\n"
	"      --top N               at most N functions (default: 30); 0 is all\n"
	"  -f, --function PATTERN    a function to centre on (repeatable)\n"
	"      --depth N             levels of callers and of callees around it (default: 2)\n" VIEW_OPTIONS_HELP;

enum {
	OPTION_DEPTH = VIEW_OPTIONS_END,
};

static const struct option options[] = {
	VIEW_OPTIONS,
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

struct job {
	struct view_request request;
	const char *output;
	uint64_t depth;
	struct view view;
	struct lister lister;
	struct callgraph graph;
};

static void job_deinit(struct job *job)
{
	callgraph_deinit(&job->graph);
	lister_deinit(&job->lister);
	view_deinit(&job->view);
	view_request_deinit(&job->request);
}

static struct error *parse(struct job *job, int argc, char **argv)
{
	for (int option;
	     (option = getopt_long(argc, argv, VIEW_SHORT_OPTIONS "o:", options, NULL)) != -1;) {
		if (option == 'o')
			job->output = optarg;
		else if (option == OPTION_DEPTH)
			TRY(cli_number("--depth", optarg, 1, 1000, &job->depth));
		else
			TRY(view_request_option(&job->request, argv, option));
	}
	TRY(view_request_finish(&job->request, argc, argv, 1));
	if (job->depth && !job->request.filter.functions.len)
		return cli_usage_error(argv, "--depth needs a function to centre on");
	if (!job->output && !job->request.json)
		job->output = "-";

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	view_request_inputs(&job->request, &files);
	file_set_output(&files, job->output);
	return cli_check_outputs(argv, &files, job->request.json);
}

static const struct routine *routine_of(const struct job *job, uint64_t node)
{
	return node == SPOT_INDIRECT ? NULL : spot_routine(&job->view, node);
}

static const char *name_of(const struct job *job, uint64_t node)
{
	if (node == SPOT_INDIRECT)
		return "indirect calls";
	return routine_of(job, node) ? routine_of(job, node)->name :
				       spot_unit(&job->view, node)->name;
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

static void put_node(FILE *stream, const struct job *job, const struct callgraph_node *node,
		     uint64_t most)
{
	static const char *const fills[] = { "#fffaf0", "#ffedc9", "#ffd79a", "#ffb672",
					     "#ff8f5e" };
	const struct routine *routine = routine_of(job, node->addr);

	fprintf(stream, "\tn%zu [label=\"", index_of(&job->graph, node->addr));
	put_label(stream, name_of(job, node->addr));
	if (!routine) {
		fputs("\", style=\"rounded,dashed\"];\n", stream);
		return;
	}
	fprintf(stream, "\\n%.2f%%", percent(node->count, job->view.total));
	if (routine->unit != job->view.main) {
		fputs(" in ", stream);
		put_label(stream, routine->unit->name);
	}
	fprintf(stream, "\", fillcolor=\"%s\"%s];\n", fills[level_of(node->count, most)],
		node->is_centre ? ", color=\"#1f2328\", penwidth=2.5" : "");
}

static void put_graph(FILE *stream, const struct job *job)
{
	const struct callgraph *graph = &job->graph;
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
		view_noun(&job->view), weights[graph->weights].meaning,
		percent(shown, graph->total));
	vec_for_each(node, &graph->nodes)
		put_node(stream, job, node, hottest);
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

static void print_json(const struct job *job)
{
	const struct callgraph *graph = &job->graph;
	json_t *nodes = json_array(), *edges = json_array();

	vec_for_each(node, &graph->nodes) {
		const struct routine *routine = routine_of(job, node->addr);

		json_array_append_new(
			nodes,
			json_pack("{so so so sb}", "name",
				  json_for_printable(name_of(job, node->addr)), "object",
				  json_for_printable(routine ? routine->unit->name : NULL), "count",
				  json_for_count(node->count), "centre", node->is_centre));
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

static struct error *write_graph(const struct job *job)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, job->output, 0666));
	put_graph(output.stream, job);
	return output_commit(&output);
}

static void explain_limits(const struct job *job)
{
	if (job->graph.weights == WEIGHTS_GUESSED)
		cli_warning(
			"%s: plain samples show no calls, so the arrows are guessed from the code; "
			"record with branch stacks or with -g",
			job->view.path);
	if (vec_find(&job->graph.nodes, SPOT_INDIRECT))
		cli_warning("%s: a profile does not say which call through a retpoline went where; "
			    "its recording does",
			    job->view.path);
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(job_deinit) struct job job = { 0 };

	TRY(parse(&job, argc, argv));
	TRY(view_request_open(&job.request, 0, &job.view));
	lister_init(&job.lister, &job.view);
	callgraph_init(&job.graph, &job.lister,
		       &(struct callgraph_options){ job.request.filter,
						    view_request_top(&job.request, DEFAULT_NODES),
						    job.depth ? job.depth : DEFAULT_DEPTH });
	if (!job.graph.total)
		return error_remedy(
			error_refused("%s: shows no call between known functions", job.view.path),
			"record with branch stacks or with -g; `kprof report` says which symbols are missing");
	explain_limits(&job);
	if (job.output)
		TRY(write_graph(&job));
	if (job.request.json)
		print_json(&job);
	return NULL;
}

const struct command callgraph_command = { "callgraph", "print who calls whom, for Graphviz", help,
					   run };
