// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph.h"

/* Between the chosen nodes, lighter edges are drawn until there are this many for each node. */
#define EDGES_PER_NODE 2

struct link {
	uint64_t addr, to;
};

struct builder {
	const struct view *view;
	struct callgraph *graph;
	VEC(struct link) parents; /* from each cold part that ran to its function */
	jump_vec edges;
	routine_vec allowed;
};

static bool is_cold_part(const struct routine *routine)
{
	return routine && routine->name[routine_stem_length(routine)];
}

static void find_parents(struct builder *builder)
{
	const struct view *view = builder->view;

	vec_for_each(jump, &view->jumps) {
		const struct routine *from = spot_routine(view, jump->addr);
		const struct routine *to = spot_routine(view, jump->to);

		if (from && is_cold_part(to) && strlen(from->name) == routine_stem_length(to) &&
		    starts_with(to->name, from->name))
			vec_push(&builder->parents,
				 (struct link){ routine_spot(to), routine_spot(from) });
	}
	vec_sort_by_key(&builder->parents);
}

/* A function's padding, labels and cold parts are all one node with it. */
static uint64_t node_of(const struct builder *builder, uint64_t spot)
{
	const struct routine *routine = spot_routine(builder->view, spot);

	if (!routine)
		return spot | SPOT_NOWHERE;
	if (routine->role == ROUTINE_PREFIX && spot_entered(builder->view, spot))
		routine++;
	while (routine->continues && routine[-1].role != ROUTINE_PREFIX)
		routine--;

	const struct link *parent = vec_find(&builder->parents, routine_spot(routine));

	return parent ? parent->to : routine_spot(routine);
}

static void add_edge(struct builder *builder, uint64_t from, uint64_t to, uint64_t count)
{
	uint64_t caller = from == SPOT_INDIRECT ? from : node_of(builder, from);
	uint64_t callee = to == SPOT_INDIRECT ? to : node_of(builder, to);
	bool recursion = caller == callee && to == callee &&
			 spot_routine(builder->view, from) == spot_routine(builder->view, to);

	if (count && (caller != callee || recursion))
		vec_push(&builder->edges, (struct jump){ caller, callee, count, 0 });
}

/* A stub is a junction of its own. Retpolines end in a return thunk that they all share. */
static uint64_t junction_of(const struct routine *thunk)
{
	return thunk->role == ROUTINE_STUB ? routine_spot(thunk) : SPOT_INDIRECT;
}

/* The one node that the @ways of a junction lead to, or else SPOT_INDIRECT. */
static uint64_t only_way(const jump_vec *ways, uint64_t junction)
{
	const struct jump *first = vec_find(ways, junction);

	return first && first == vec_floor(ways, junction) ? first->to : SPOT_INDIRECT;
}

/* A profile has the ways into a thunk and out of it apart. They join where one side has only one.
 */
static void add_edges_through_thunks(struct builder *builder)
{
	const struct view *view = builder->view;
	AUTO_VEC jump_vec ins = { 0 };
	AUTO_VEC jump_vec outs = { 0 };

	vec_for_each(jump, &view->jumps) {
		const struct routine *from = spot_routine(view, jump->addr);
		const struct routine *to = spot_entered(view, jump->to);

		if (!to || routine_is_thunk(from) == routine_is_thunk(to))
			continue;
		if (routine_is_thunk(from))
			vec_push(&outs, (struct jump){ junction_of(from), routine_spot(to),
						       jump->count, 0 });
		else if (to->role != ROUTINE_RETURN_THUNK)
			vec_push(&ins, (struct jump){ junction_of(to), node_of(builder, jump->addr),
						      jump->count, 0 });
	}
	jumps_merge(&ins);
	jumps_merge(&outs);
	vec_for_each(in, &ins) {
		uint64_t callee = only_way(&outs, in->addr);

		if (!vec_find(&outs, in->addr))
			add_edge(builder, in->to, in->addr, in->count);
		else if (callee != SPOT_INDIRECT || only_way(&ins, in->addr) == SPOT_INDIRECT)
			add_edge(builder, in->to, callee, in->count);
	}
	vec_for_each(out, &outs)
		if (only_way(&outs, out->addr) == SPOT_INDIRECT)
			add_edge(builder, only_way(&ins, out->addr), out->to, out->count);
}

/* Each call gets a share of its callee's samples, by those of its own block. */
static void guess_edges(struct builder *builder, struct lister *lister)
{
	const struct view *view = builder->view;
	AUTO_VEC jump_vec sites = { 0 };
	AUTO_VEC listing lines = { 0 };

	vec_for_each(routine, &builder->allowed) {
		listing_make(lister, *routine, &lines);
		vec_for_each(line, &lines) {
			const struct routine *callee =
				insn_is_direct_branch(&line->insn) ?
					spot_entered(view, unit_spot((*routine)->unit,
								     line->insn.target)) :
					NULL;

			if (callee && callee != *routine && !routine_is_thunk(callee) &&
			    !is_cold_part(callee))
				vec_push(&sites, (struct jump){ routine_spot(callee),
								routine_spot(*routine),
								line->count + 1, 0 });
		}
	}
	jumps_merge(&sites);
	vec_for_each(site, &sites) {
		double samples = (double)spot_routine(view, site->addr)->samples;
		uint64_t all = 0;

		vec_for_range(rival, &sites, site->addr, site->addr + 1)
			all += rival->count;
		add_edge(builder, site->to, site->addr,
			 (uint64_t)((samples * percent(site->count, all) + 50) / 100));
	}
}

static bool is_allowed(const bool *units, uint64_t node)
{
	return node != SPOT_INDIRECT && units[node >> 32];
}

static int compare_weights(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->to, b->to);
}

/* An edge stays if either end is in an object that the filter allows. */
static void collect_edges(struct builder *builder, struct lister *lister)
{
	const struct view *view = builder->view;
	AUTO_FREE bool *units = xcalloc(view->units.len, sizeof(*units));
	size_t kept = 0;

	find_parents(builder);
	vec_for_each(call, &view->calls)
		add_edge(builder, call->addr, call->to, call->count);
	if (view->kind == VIEW_EDGES)
		add_edges_through_thunks(builder);
	if (builder->graph->weights == WEIGHTS_GUESSED)
		guess_edges(builder, lister);
	jumps_merge(&builder->edges);
	vec_for_each(routine, &builder->allowed)
		units[(*routine)->unit->number] = true;
	vec_for_each(edge, &builder->edges) {
		if (is_allowed(units, edge->addr) || is_allowed(units, edge->to)) {
			builder->graph->total += edge->count;
			builder->edges.at[kept++] = *edge;
		}
	}
	builder->edges.len = kept;
	vec_sort(&builder->edges, compare_weights);
}

static bool has_node(const struct callgraph *graph, uint64_t spot)
{
	return vec_find(&graph->nodes, spot) != NULL;
}

static void add_node(struct callgraph *graph, uint64_t spot, bool is_centre)
{
	size_t index = vec_lower_bound(&graph->nodes, spot);

	if (has_node(graph, spot))
		return;
	vec_reserve(&graph->nodes, 1);
	memmove(&graph->nodes.at[index + 1], &graph->nodes.at[index],
		(graph->nodes.len++ - index) * sizeof(*graph->nodes.at));
	graph->nodes.at[index] = (struct callgraph_node){ spot, 0, is_centre };
}

/* Moves an edge to the graph if its nodes fit. */
static bool take_edge(struct callgraph *graph, struct jump *edge, size_t most_nodes)
{
	size_t more = !has_node(graph, edge->addr) +
		      (edge->to != edge->addr && !has_node(graph, edge->to));

	if (!edge->count || graph->nodes.len + more > most_nodes)
		return false;
	add_node(graph, edge->addr, false);
	add_node(graph, edge->to, false);
	vec_push(&graph->edges, *edge);
	edge->count = 0;
	return true;
}

/* Nodes, each with the number of steps that may still be taken from it. */
typedef VEC(struct hit) frontier;

static uint64_t steps_left(const frontier *reached, uint64_t node)
{
	const struct hit *found = vec_find(reached, node);

	return found ? found->count : 0;
}

static void reach(frontier *reached, uint64_t node, uint64_t steps)
{
	struct hit *known = vec_find(reached, node);

	if (known) {
		known->count = MAX(known->count, steps);
	} else {
		vec_push(reached, (struct hit){ node, steps });
		vec_sort_by_key(reached);
	}
}

/* Takes the heaviest edge that leads further up or down. All other callers share SPOT_INDIRECT. */
static bool grow(struct builder *builder, frontier *up, frontier *down, size_t most_nodes)
{
	vec_for_each(edge, &builder->edges) {
		uint64_t above = steps_left(up, edge->to), below = steps_left(down, edge->addr);

		if (!(above || below) || !take_edge(builder->graph, edge, most_nodes))
			continue;
		if (above && edge->addr != SPOT_INDIRECT)
			reach(up, edge->addr, above - 1);
		if (below && edge->to != SPOT_INDIRECT)
			reach(down, edge->to, below - 1);
		return true;
	}
	return false;
}

static void choose_around_centre(struct builder *builder, const struct callgraph_options *options)
{
	AUTO_VEC routine_vec centre = { 0 };
	AUTO_VEC frontier up = { 0 };
	AUTO_VEC frontier down = { 0 };

	routines_choose(&centre, builder->view, &options->filter);
	for (size_t i = 0; i < centre.len && builder->graph->nodes.len < options->nodes; i++) {
		uint64_t node = node_of(builder, routine_spot(centre.at[i]));

		add_node(builder->graph, node, true);
		reach(&up, node, options->depth);
		reach(&down, node, options->depth);
	}
	while (grow(builder, &up, &down, options->nodes))
		;
}

static void choose_heaviest(struct builder *builder, size_t most_nodes)
{
	struct callgraph *graph = builder->graph;

	vec_for_each(edge, &builder->edges)
		if (graph->edges.len / EDGES_PER_NODE < most_nodes)
			take_edge(graph, edge, most_nodes);
}

static void weigh_nodes(const struct builder *builder)
{
	vec_for_each(unit, &builder->view->units) {
		vec_for_each(routine, &(*unit)->routines) {
			struct callgraph_node *node =
				routine->count ? vec_find(&builder->graph->nodes,
							  node_of(builder, routine_spot(routine))) :
						 NULL;

			if (node)
				node->count += routine->count;
		}
	}
}

void callgraph_init(struct callgraph *graph, struct lister *lister,
		    const struct callgraph_options *options)
{
	const struct view *view = lister->view;
	struct builder builder = { .view = view, .graph = graph };

	*graph = (struct callgraph){ .weights = view->kind != VIEW_SAMPLES ? WEIGHTS_CALLS :
						view->calls_on_stack	   ? WEIGHTS_STACKS :
									     WEIGHTS_GUESSED };
	routines_rank(&builder.allowed, view,
		      &(struct filter){ .objects = options->filter.objects });
	collect_edges(&builder, lister);
	if (options->filter.functions.len)
		choose_around_centre(&builder, options);
	else
		choose_heaviest(&builder, options->nodes);
	vec_sort(&graph->edges, compare_weights);
	weigh_nodes(&builder);
	vec_free(&builder.parents);
	vec_free(&builder.edges);
	vec_free(&builder.allowed);
}

void callgraph_deinit(struct callgraph *graph)
{
	vec_free(&graph->nodes);
	vec_free(&graph->edges);
}
