// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The heaviest calls make a forest, in which a function's parent is its main caller. Each tree is
 * laid out depth first, in the order of the call sites. That is close to the order in which a
 * processor first fetches the code, so its prefetcher helps when the caches are cold.
 */
#include "kprof/layout/call_graph.h"

/* A callee follows a caller only if it runs at least once for this many runs of that caller. */
#define RARE_CALL 4

struct call_node {
	uint64_t addr;
	struct layout *layout;
	struct call_node *parent;
	VEC(struct call_site {
		uint64_t offset;
		struct call_node *callee;
	}) children;
	/* Of a root, these are the sums over its tree. */
	unsigned __int128 bytes_run;
	uint64_t size;
};

struct call_arc {
	uint64_t rank;	 /* the heaviest is the least */
	uint64_t offset; /* of the call in the caller's new order */
	struct call_node *caller, *callee;
};

typedef VEC(struct call_node) call_node_vec;
typedef VEC(struct call_arc) call_arc_vec;

static struct call_node node_of(struct layout *layout)
{
	const struct graph *graph = layout->graph;
	struct call_node node = { .addr = graph->func->addr,
				  .layout = layout,
				  .size = layout->size };

	vec_for_each(block, &graph->blocks)
		node.bytes_run +=
			((unsigned __int128)block->count << graph->count_shift) * (block->size + 1);
	return node;
}

static uint64_t new_offset(const struct layout *layout, uint64_t addr)
{
	const struct block *block = vec_floor(&layout->graph->blocks, addr);

	return layout->placed[block - layout->graph->blocks.at].offset + (addr - block->addr);
}

static void add_arcs(call_arc_vec *arcs, const call_node_vec *nodes, struct call_node *caller,
		     const struct plan *plan, uint64_t hot_count)
{
	const struct func_profile *profile = &vec_find(&plan->funcs, caller->addr)->profile;
	const struct graph *graph = caller->layout->graph;
	uint64_t runs = graph->blocks.at[0].count << graph->count_shift;

	vec_for_each(each, &profile->edges) {
		const struct fdata_record *edge = *each;
		const struct symbol *symbol =
			edge_is_call(edge) ? plan->bound.at[edge->to.name].symbol : NULL;
		struct call_node *callee = symbol ? vec_find(nodes, symbol->addr) : NULL;

		if (callee && edge->count >= MAX(runs / RARE_CALL, hot_count))
			vec_push(arcs,
				 (struct call_arc){ ~edge->count,
						    new_offset(caller->layout,
							       caller->addr + edge->from.offset),
						    caller, callee });
	}
}

static struct call_node *root_of(struct call_node *node)
{
	while (node->parent)
		node = node->parent;
	return node;
}

static void adopt(const struct call_arc *arc)
{
	struct call_node *root = root_of(arc->caller), *callee = arc->callee;

	if (callee->parent || callee == root)
		return;
	callee->parent = arc->caller;
	root->bytes_run += callee->bytes_run;
	root->size += callee->size;
	vec_push(&arc->caller->children, (struct call_site){ arc->offset, callee });
}

static void append_tree(layout_vec *layouts, struct call_node *root)
{
	AUTO_VEC VEC(struct call_node *) pending = { 0 };

	vec_push(&pending, root);
	while (pending.len) {
		struct call_node *node = pending.at[--pending.len];

		vec_push(layouts, node->layout);
		vec_sort_by_key(&node->children);
		for (size_t i = node->children.len; i--;)
			vec_push(&pending, node->children.at[i].callee);
		vec_free(&node->children);
	}
}

void call_graph_order(layout_vec *layouts, const struct plan *plan, uint64_t hot_count)
{
	AUTO_VEC call_node_vec nodes = { 0 };
	AUTO_VEC call_arc_vec arcs = { 0 };
	AUTO_VEC VEC(struct ranked_tree {
		uint64_t rank;
		struct call_node *root;
	}) trees = { 0 };

	vec_for_each(layout, layouts)
		vec_push(&nodes, node_of(*layout));
	if (plan->profile->fdata.kind == FDATA_BRANCHES)
		vec_for_each(node, &nodes)
			add_arcs(&arcs, &nodes, node, plan, hot_count);
	vec_sort_by_key(&arcs);
	vec_for_each(arc, &arcs)
		adopt(arc);

	vec_for_each(node, &nodes) {
		unsigned __int128 density = node->bytes_run * COST_UNIT / node->size;

		if (!node->parent)
			vec_push(&trees,
				 (struct ranked_tree){ ~(uint64_t)MIN(density, UINT64_MAX), node });
	}
	vec_sort_by_key(&trees);
	layouts->len = 0;
	vec_for_each(tree, &trees)
		append_tree(layouts, tree->root);
}
