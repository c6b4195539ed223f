// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/callgraph_choice.h"

/* Once the nodes are chosen, lighter edges between them are added up to this many for each node. */
#define EDGES_PER_NODE 2

enum direction {
	TO_CALLERS,
	TO_CALLEES,
	DIRECTIONS
};

struct candidate {
	uint64_t addr;
	bool is_chosen, is_focus;
	unsigned int steps[DIRECTIONS]; /* that may still be taken from here */
};

struct edge_ref {
	uint64_t addr;
	size_t index;
};

struct chooser {
	struct callgraph *graph;
	dso_branch_vec *edges;
	size_t nodes_left;
	VEC(struct candidate) nodes; /* by address */
	VEC(struct edge_ref)
	leaving[DIRECTIONS]; /* the edges, by the node that they lead on from */
	VEC(size_t) queue;   /* a heap of edges, with the heaviest on top */
};

static void queue_push(struct chooser *chooser, size_t index)
{
	size_t at = vec_push(&chooser->queue, index), *heap = chooser->queue.at;

	for (; at && heap[(at - 1) / 2] > index; at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = index;
}

static size_t queue_pop(struct chooser *chooser)
{
	size_t *heap = chooser->queue.at, count = --chooser->queue.len, top = heap[0], at = 0;

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1] < heap[child];
		if (heap[count] <= heap[child])
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	return top;
}

static void list_candidates(struct chooser *chooser, const u64_vec *focus)
{
	AUTO_VEC u64_vec all = { 0 };

	vec_for_each(node, focus)
		vec_push(&all, *node);
	for (size_t i = 0; i < chooser->edges->len; i++) {
		const struct dso_branch *edge = &chooser->edges->at[i];

		vec_push(&all, edge->addr);
		vec_push(&all, edge->to);
		vec_push(&chooser->leaving[TO_CALLERS], (struct edge_ref){ edge->to, i });
		vec_push(&chooser->leaving[TO_CALLEES], (struct edge_ref){ edge->addr, i });
	}
	vec_sort_by_key(&all);
	vec_sort_by_key(&chooser->leaving[TO_CALLERS]);
	vec_sort_by_key(&chooser->leaving[TO_CALLEES]);
	vec_for_each(addr, &all)
		if (addr == all.at || *addr != addr[-1])
			vec_push(&chooser->nodes, (struct candidate){ .addr = *addr });
}

static struct candidate *node_at(const struct chooser *chooser, uint64_t addr)
{
	return &chooser->nodes.at[vec_lower_bound(&chooser->nodes, addr)];
}

static void choose_node(struct chooser *chooser, struct candidate *node)
{
	chooser->nodes_left -= !node->is_chosen;
	node->is_chosen = true;
}

/* Adds @edge to the graph, unless it is there or would take too many nodes. */
static bool take_edge(struct chooser *chooser, struct dso_branch *edge)
{
	struct candidate *caller = node_at(chooser, edge->addr),
			 *callee = node_at(chooser, edge->to);
	size_t more = !caller->is_chosen + (callee != caller && !callee->is_chosen);

	if (!edge->count || more > chooser->nodes_left)
		return false;
	choose_node(chooser, caller);
	choose_node(chooser, callee);
	vec_push(&chooser->graph->edges, *edge);
	edge->count = 0;
	return true;
}

/* The search stops at NODE_INDIRECT, since what lies beyond it may be unrelated. */
static void reach(struct chooser *chooser, uint64_t addr, enum direction direction,
		  unsigned int steps)
{
	struct candidate *node = node_at(chooser, addr);

	if (addr == NODE_INDIRECT || steps <= node->steps[direction])
		return;
	if (!node->steps[direction])
		vec_for_range(ref, &chooser->leaving[direction], addr, addr + 1)
			queue_push(chooser, ref->index);
	node->steps[direction] = steps;
}

/* Takes the heaviest edge that leads to another caller or callee, until there is none. */
static void choose_around_focus(struct chooser *chooser, const u64_vec *focus, unsigned int depth)
{
	for (size_t i = 0; i < focus->len && chooser->nodes_left; i++) {
		struct candidate *node = node_at(chooser, focus->at[i]);

		choose_node(chooser, node);
		node->is_focus = true;
		reach(chooser, node->addr, TO_CALLERS, depth);
		reach(chooser, node->addr, TO_CALLEES, depth);
	}
	while (chooser->queue.len) {
		struct dso_branch *edge = &chooser->edges->at[queue_pop(chooser)];
		unsigned int above = node_at(chooser, edge->to)->steps[TO_CALLERS];
		unsigned int below = node_at(chooser, edge->addr)->steps[TO_CALLEES];

		if (!take_edge(chooser, edge))
			continue;
		if (above)
			reach(chooser, edge->addr, TO_CALLERS, above - 1);
		if (below)
			reach(chooser, edge->to, TO_CALLEES, below - 1);
	}
}

void callgraph_choose(struct callgraph *graph, dso_branch_vec *edges, const u64_vec *focus,
		      const struct callgraph_options *options)
{
	struct chooser chooser = { graph, edges, .nodes_left = options->nodes };

	list_candidates(&chooser, focus);
	if (options->filter.functions.len)
		choose_around_focus(&chooser, focus, options->depth);
	else
		vec_for_each(edge, edges)
			if (graph->edges.len / EDGES_PER_NODE < options->nodes)
				take_edge(&chooser, edge);
	vec_for_each(node, &chooser.nodes)
		if (node->is_chosen)
			vec_push(&graph->nodes,
				 (struct callgraph_node){ node->addr, 0, node->is_focus });
	vec_free(&chooser.nodes);
	vec_free(&chooser.leaving[TO_CALLERS]);
	vec_free(&chooser.leaving[TO_CALLEES]);
	vec_free(&chooser.queue);
}
