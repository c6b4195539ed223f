// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/rewrite/rewrite.h"

#include <stdatomic.h>

#include "lib/base/parallel.h"

#define MOST_JOBS 16

static enum skip_reason build_graph(struct rewrite *rewrite, const struct plan *plan)
{
	const struct planned_func *planned = rewrite->planned;

	if (!planned->whole) {
		enum skip_reason reason = graph_build(&rewrite->graph, &plan->safety,
						      &rewrite->func, rewrite_moves(rewrite));

		if (!reason || !rewrite_moves(rewrite) ||
		    !code_can_move_whole(&rewrite->func, planned->capacity_end))
			return reason;
	}
	graph_build_whole(&rewrite->graph, &rewrite->func);
	return SKIP_NONE;
}

void rewrites_init(rewrite_vec *rewrites, struct plan *plan)
{
	vec_for_each(planned, &plan->funcs)
		if (!planned->reason)
			vec_push(rewrites, (struct rewrite){ .addr = planned->addr,
							     .planned = planned,
							     .entry = planned->addr });
	vec_for_each(rewrite, rewrites) {
		struct planned_func *planned = rewrite->planned;

		func_load(&rewrite->func, plan->safety.kernel, planned->profile.symbol);
		planned->reason = build_graph(rewrite, plan);
		if (planned->reason)
			continue;
		graph_weigh(&rewrite->graph, plan, &planned->profile);
		layout_init(&rewrite->layout, &rewrite->graph,
			    rewrite_moves(rewrite) ? COLD_BASE :
						     planned->capacity_end - planned->addr);
	}
}

void rewrites_deinit(rewrite_vec *rewrites)
{
	vec_for_each(rewrite, rewrites) {
		func_deinit(&rewrite->func);
		graph_deinit(&rewrite->graph);
		layout_deinit(&rewrite->layout);
		vec_free(&rewrite->moved.moves);
		vec_free(&rewrite->code);
		vec_free(&rewrite->outward);
		vec_free(&rewrite->internal);
	}
	vec_free(rewrites);
}

struct error *rewrites_reorder(rewrite_vec *rewrites, const struct bolt *bolt,
			       const struct bolt_options *options)
{
	AUTO_VEC layout_vec layouts = { 0 };

	for_each_kept(rewrite, rewrites)
		vec_push(&layouts, &rewrite->layout);
	TRY(bolt_reorder(bolt, options, &layouts));
	for_each_kept(rewrite, rewrites)
		if (!rewrite->layout.order.len)
			rewrite->planned->reason = SKIP_UNMAPPED;
	return NULL;
}

struct shrink_queue {
	rewrite_vec *rewrites;
	bool split;
	uint64_t rare_count;
	atomic_size_t next;
};

static void shrink_some(void *context, unsigned int worker)
{
	struct shrink_queue *queue = context;

	(void)worker;
	for (size_t i; (i = queue->next++) < queue->rewrites->len;) {
		struct rewrite *rewrite = &queue->rewrites->at[i];
		struct planned_func *planned = rewrite->planned;

		if (planned->reason)
			continue;
		layout_measure(&rewrite->layout);
		planned->overflow =
			rewrite->layout.size - MIN(rewrite->layout.size, rewrite->layout.capacity);
		planned->reason = layout_shrink(&rewrite->layout);
		if (!planned->reason && queue->split && planned->mobility.may_split)
			layout_split(&rewrite->layout, queue->rare_count);
	}
}

struct hotness rewrites_hotness(rewrite_vec *rewrites)
{
	AUTO_VEC layout_vec layouts = { 0 };

	for_each_kept(rewrite, rewrites)
		vec_push(&layouts, &rewrite->layout);
	return hotness_measure(&layouts);
}

void rewrites_shrink(rewrite_vec *rewrites, bool split, uint64_t rare_count)
{
	struct shrink_queue queue = { .rewrites = rewrites,
				      .split = split,
				      .rare_count = rare_count };

	parallel_run(parallel_default_jobs(MOST_JOBS), shrink_some, &queue);
}

void rewrites_emit(rewrite_vec *rewrites, const struct plan *plan)
{
	for_each_kept(rewrite, rewrites)
		rewrite->planned->reason = rewrite_emit(rewrite);
	for (bool changed = true; changed;) {
		changed = false;
		vec_for_each(call, &plan->entry_references.short_calls) {
			struct planned_func *callee = vec_find(&plan->funcs, call->callee);

			if (!callee->reason && callee->mobility.may_move &&
			    vec_find(&plan->funcs, call->caller)->reason) {
				callee->reason = SKIP_REFERENCED;
				changed = true;
			}
		}
	}
}

static struct moved_func moved_prefix(const struct rewrite *rewrite)
{
	uint32_t size = rewrite_prefix_size(rewrite);
	struct moved_func prefix = moved_func_at(rewrite->func.addr - size, size);

	prefix.is_prefix = true;
	prefix.hot.addr = prefix.hot.end = rewrite->entry - size;
	moved_func_add(&prefix, (struct move){ MOVE_COPY, size, size, .old_addr = prefix.addr });
	return prefix;
}

void rewrites_map(const rewrite_vec *rewrites, const struct image *image, struct addr_map *map)
{
	if (image->build_id)
		vec_append(&map->old_build_id, image->build_id, image->build_id_size);
	for_each_kept(rewrite, rewrites) {
		struct moved_func copy = rewrite->moved;

		if (rewrite_prefix_size(rewrite))
			vec_push(&map->funcs, moved_prefix(rewrite));
		copy.moves.at = xmemdup(copy.moves.at, copy.moves.len * sizeof(*copy.moves.at));
		copy.moves.cap = copy.moves.len;
		vec_push(&map->funcs, copy);
	}
	addr_map_index(map);
}
