// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph.h"

#include "kprof/report/callgraph_choice.h"

struct cold_parent {
	uint64_t addr, to;
};

struct callgraph_builder {
	const struct profile_view *view;
	struct callgraph *graph;
	VEC(struct cold_parent) parents; /* the function of each cold part that ran */
	dso_branch_vec edges;
	hist_entry_vec allowed;
};

static bool is_cold_part(const struct hist_entry *entry)
{
	return entry && entry->symbol->name[hist_entry_hot_length(entry)];
}

static void find_parents(struct callgraph_builder *builder)
{
	const struct profile_view *view = builder->view;

	vec_for_each(branch, &view->branches) {
		const struct hist_entry *from = hist_entry_at(view, branch->addr);
		const struct hist_entry *to = hist_entry_at(view, branch->to);

		if (from && is_cold_part(to) &&
		    strlen(from->symbol->name) == hist_entry_hot_length(to) &&
		    starts_with(to->symbol->name, from->symbol->name))
			vec_push(&builder->parents, (struct cold_parent){ hist_entry_start(to),
									  hist_entry_start(from) });
	}
	vec_sort_by_key(&builder->parents);
}

/* The node for @dso_addr. A function's padding, labels and cold parts all belong to its node. */
static uint64_t node_of(const struct callgraph_builder *builder, uint64_t dso_addr)
{
	const struct hist_entry *entry = hist_entry_at(builder->view, dso_addr);

	if (!entry)
		return dso_addr | OFFSET_UNKNOWN;
	if (entry->role == SYMBOL_PREFIX && callee_at(builder->view, dso_addr))
		entry++;
	while (entry->symbol->is_inner && entry[-1].role != SYMBOL_PREFIX)
		entry--;

	const struct cold_parent *parent = vec_find(&builder->parents, hist_entry_start(entry));

	return parent ? parent->to : hist_entry_start(entry);
}

static void add_edge(struct callgraph_builder *builder, uint64_t from, uint64_t to, uint64_t count)
{
	uint64_t caller = from == NODE_INDIRECT ? from : node_of(builder, from);
	uint64_t callee = to == NODE_INDIRECT ? to : node_of(builder, to);
	bool recursion = caller == callee && to == callee &&
			 hist_entry_at(builder->view, from) == hist_entry_at(builder->view, to);

	if (count && (caller != callee || recursion))
		vec_push(&builder->edges, (struct dso_branch){ caller, callee, count, 0 });
}

/*
 * A junction is where calls enter and leave a thunk. Each stub is its own junction. All retpolines
 * share one, because they can all leave through the same return thunk.
 */
static uint64_t junction_of(const struct hist_entry *thunk)
{
	return thunk->role == SYMBOL_STUB ? hist_entry_start(thunk) : NODE_INDIRECT;
}

/*
 * The node at the other end of the only edge of @junction, or NODE_INDIRECT unless it has exactly
 * one.
 */
static uint64_t only_neighbor(const dso_branch_vec *edges, uint64_t junction)
{
	const struct dso_branch *first = vec_find(edges, junction);

	return first && first == vec_floor(edges, junction) ? first->to : NODE_INDIRECT;
}

/*
 * A profile has separate edges into a thunk and out of it. They can be joined if the thunk has only
 * one caller or only one callee. The rest go through NODE_INDIRECT.
 */
static void add_edges_through_thunks(struct callgraph_builder *builder)
{
	const struct profile_view *view = builder->view;
	AUTO_VEC dso_branch_vec ins = { 0 };
	AUTO_VEC dso_branch_vec outs = { 0 };

	vec_for_each(branch, &view->branches) {
		const struct hist_entry *from = hist_entry_at(view, branch->addr);
		const struct hist_entry *to = callee_at(view, branch->to);

		if (!to || hist_entry_is_thunk(from) == hist_entry_is_thunk(to))
			continue;
		if (hist_entry_is_thunk(from))
			vec_push(&outs,
				 (struct dso_branch){ junction_of(from), hist_entry_start(to),
						      branch->count, 0 });
		else if (to->role != SYMBOL_RETURN_THUNK)
			vec_push(&ins, (struct dso_branch){ junction_of(to),
							    node_of(builder, branch->addr),
							    branch->count, 0 });
	}
	dso_branches_merge(&ins);
	dso_branches_merge(&outs);
	vec_for_each(in, &ins) {
		uint64_t callee = only_neighbor(&outs, in->addr);

		if (!vec_find(&outs, in->addr))
			add_edge(builder, in->to, in->addr, in->count);
		else if (callee != NODE_INDIRECT || only_neighbor(&ins, in->addr) == NODE_INDIRECT)
			add_edge(builder, in->to, callee, in->count);
	}
	vec_for_each(out, &outs)
		if (only_neighbor(&outs, out->addr) == NODE_INDIRECT)
			add_edge(builder, only_neighbor(&ins, out->addr), out->to, out->count);
}

/*
 * Plain samples show no calls. So each function's samples are shared among the direct calls to it,
 * in proportion to the samples in each call's block.
 */
static void guess_edges(struct callgraph_builder *builder)
{
	const struct profile_view *view = builder->view;
	AUTO_VEC dso_branch_vec sites = { 0 };
	AUTO_VEC disasm lines = { 0 };

	vec_for_each(entry, &builder->allowed) {
		disasm_with_counts(view, *entry, &lines);
		vec_for_each(line, &lines) {
			const struct hist_entry *callee =
				insn_is_direct_branch(&line->insn) ?
					callee_at(view,
						  dso_addr_pack((*entry)->dso, line->insn.target)) :
					NULL;

			if (callee && callee != *entry && !hist_entry_is_thunk(callee) &&
			    !is_cold_part(callee))
				vec_push(&sites, (struct dso_branch){ hist_entry_start(callee),
								      hist_entry_start(*entry),
								      line->count + 1, 0 });
		}
	}
	dso_branches_merge(&sites);

	uint64_t all = 0; /* the counts of all sites that call the current callee */

	vec_for_each(site, &sites) {
		double samples = (double)hist_entry_at(view, site->addr)->samples;

		if (site == sites.at || site->addr != site[-1].addr) {
			all = 0;
			vec_for_range(other, &sites, site->addr, site->addr + 1)
				all += other->count;
		}
		add_edge(builder, site->to, site->addr,
			 (uint64_t)((samples * percent(site->count, all) + 50) / 100));
	}
}

static bool is_allowed(const bool *dsos, uint64_t node)
{
	return node != NODE_INDIRECT && dsos[node >> 32];
}

static int compare_weights(const void *left, const void *right)
{
	const struct dso_branch *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->to, b->to);
}

/* Collects the edges that have at least one end in an object that passes the filter. */
static void collect_edges(struct callgraph_builder *builder)
{
	const struct profile_view *view = builder->view;
	AUTO_FREE bool *dsos = xcalloc(view->dsos.len, sizeof(*dsos));
	size_t kept = 0;

	find_parents(builder);
	vec_for_each(call, &view->calls)
		add_edge(builder, call->addr, call->to, call->count);
	if (view->kind == COUNTS_EDGES)
		add_edges_through_thunks(builder);
	if (builder->graph->weights == WEIGHTS_GUESSED)
		guess_edges(builder);
	dso_branches_merge(&builder->edges);
	vec_for_each(entry, &builder->allowed)
		dsos[(*entry)->dso->number] = true;
	vec_for_each(edge, &builder->edges) {
		if (is_allowed(dsos, edge->addr) || is_allowed(dsos, edge->to)) {
			builder->graph->total += edge->count;
			builder->edges.at[kept++] = *edge;
		}
	}
	builder->edges.len = kept;
	vec_sort(&builder->edges, compare_weights);
}

static void list_focus(const struct callgraph_builder *builder, const struct report_filter *filter,
		       u64_vec *nodes)
{
	AUTO_VEC hist_entry_vec focus = { 0 };

	if (filter->functions.len)
		hist_entries_choose(&focus, builder->view, filter);
	vec_for_each(entry, &focus)
		vec_push(nodes, node_of(builder, hist_entry_start(*entry)));
}

static void count_nodes(const struct callgraph_builder *builder)
{
	vec_for_each(dso, &builder->view->dsos) {
		vec_for_each(entry, &(*dso)->entries) {
			struct callgraph_node *node =
				entry->count ? vec_find(&builder->graph->nodes,
							node_of(builder, hist_entry_start(entry))) :
					       NULL;

			if (node)
				node->count += entry->count;
		}
	}
}

void callgraph_init(struct callgraph *graph, const struct profile_view *view,
		    const struct callgraph_options *options)
{
	struct callgraph_builder builder = { .view = view, .graph = graph };
	AUTO_VEC u64_vec focus = { 0 };

	*graph = (struct callgraph){ .view = view,
				     .weights = view->kind != COUNTS_SAMPLES ? WEIGHTS_CALLS :
						view->calls_on_stack	     ? WEIGHTS_STACKS :
									       WEIGHTS_GUESSED };
	hist_entries_rank(&builder.allowed, view,
			  &(struct report_filter){ .objects = options->filter.objects });
	collect_edges(&builder);
	list_focus(&builder, &options->filter, &focus);
	callgraph_choose(graph, &builder.edges, &focus, options);
	vec_sort(&graph->edges, compare_weights);
	count_nodes(&builder);
	vec_free(&builder.parents);
	vec_free(&builder.edges);
	vec_free(&builder.allowed);
}

void callgraph_deinit(struct callgraph *graph)
{
	vec_free(&graph->nodes);
	vec_free(&graph->edges);
}
