// SPDX-License-Identifier: GPL-2.0-or-later
/* The call graph in the dot language of Graphviz, and as JSON. */
#include "kprof/report/callgraph.h"
#include "lib/base/output.h"

#define LABEL_MAX 120

static const struct {
	const char *id, *meaning;
} weights[] = {
	[WEIGHTS_CALLS] = { "calls", "calls" },
	[WEIGHTS_STACKS] = { "stacks", "samples with the call on their stack" },
	[WEIGHTS_GUESSED] = { "guessed", "the callee's samples, shared among its direct callers" },
};

static const struct hist_entry *entry_of(const struct callgraph *graph, uint64_t node)
{
	return node == NODE_INDIRECT ? NULL : hist_entry_at(graph->view, node);
}

static const char *name_of(const struct callgraph *graph, uint64_t node)
{
	if (node == NODE_INDIRECT)
		return "indirect calls";
	return entry_of(graph, node) ? entry_of(graph, node)->symbol->name :
				       dso_at(graph->view, node)->name;
}

static size_t index_of(const struct callgraph *graph, uint64_t node)
{
	return vec_find(&graph->nodes, node) - graph->nodes.at;
}

/* dot expands backslash sequences and HTML entities even within quotes, so both are escaped. */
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

/*
 * The index of a node's colour: 4 if @count is over half of @most, and one less for each further
 * halving.
 */
static int level_of(uint64_t count, uint64_t most)
{
	int level = 4;

	for (; level > 0 && count <= most / 2; most /= 2)
		level--;
	return level;
}

static void put_node(FILE *stream, const struct callgraph *graph, const struct callgraph_node *node,
		     uint64_t most)
{
	static const char *const fills[] = { "#fffaf0", "#ffedc9", "#ffd79a", "#ffb672",
					     "#ff8f5e" };
	const struct hist_entry *entry = entry_of(graph, node->addr);

	fprintf(stream, "\tn%zu [label=\"", index_of(graph, node->addr));
	put_label(stream, name_of(graph, node->addr));
	if (!entry) {
		fputs("\", style=\"rounded,dashed\"];\n", stream);
		return;
	}
	fprintf(stream, "\\n%.2f%%", percent(node->count, graph->view->total));
	if (entry->dso != graph->view->main) {
		fputs(" in ", stream);
		put_label(stream, entry->dso->name);
	}
	fprintf(stream, "\", fillcolor=\"%s\"%s];\n", fills[level_of(node->count, most)],
		node->is_focus ? ", color=\"#1f2328\", penwidth=2.5" : "");
}

static void put_graph(FILE *stream, const struct callgraph *graph)
{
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
		profile_view_noun(graph->view), weights[graph->weights].meaning,
		percent(shown, graph->total));
	vec_for_each(node, &graph->nodes)
		put_node(stream, graph, node, hottest);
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

struct error *callgraph_write_dot(const struct callgraph *graph, const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, path, 0666));
	put_graph(output.stream, graph);
	return output_commit(&output);
}

json_t *callgraph_json(const struct callgraph *graph)
{
	json_t *nodes = json_array(), *edges = json_array();

	vec_for_each(node, &graph->nodes) {
		const struct hist_entry *entry = entry_of(graph, node->addr);

		json_array_append_new(
			nodes,
			json_pack("{so so so sb}", "name",
				  json_for_printable(name_of(graph, node->addr)), "object",
				  json_for_printable(entry ? entry->dso->name : NULL), "count",
				  json_for_count(node->count), "centre", node->is_focus));
	}
	vec_for_each(edge, &graph->edges)
		json_array_append_new(edges,
				      json_pack("{so so so}", "from",
						json_for_count(index_of(graph, edge->addr)), "to",
						json_for_count(index_of(graph, edge->to)), "count",
						json_for_count(edge->count)));
	return json_pack("{ss so so so}", "weights", weights[graph->weights].id, "total",
			 json_for_count(graph->total), "nodes", nodes, "edges", edges);
}
