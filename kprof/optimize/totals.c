// SPDX-License-Identifier: GPL-2.0-or-later
/* The figures that describe a finished layout. */
#include "kprof/optimize/optimize.h"

struct layout_totals optimize_totals(const struct optimization *opt)
{
	struct layout_totals totals = { 0 };

	for_each_kept(rewrite, &opt->rewrites) {
		totals.moved += rewrite_moves(rewrite);
		totals.split += rewrite->cold.addr != 0;
		totals.cold_bytes += range_size(rewrite->cold);
	}
	vec_for_each(text, &opt->hot_texts)
		totals.moved_bytes += range_size(text->range);
	return totals;
}

struct taken_branches {
	uint64_t all, by_order; /* the second are those that the order of the blocks decides */
};

/* A profile has no returns, and there is one for each call. */
static struct taken_branches count_taken(const struct plan *plan,
					 const struct planned_func *planned)
{
	CLEANUP(func_deinit) struct func func = { 0 };
	struct taken_branches taken = { 0 };

	func_load(&func, plan->safety.kernel, planned->profile.symbol);
	vec_for_each(each, &planned->profile.edges) {
		const struct insn *insn =
			insn_covering(&func.insns, func.addr + (*each)->from.offset);
		uint64_t to = edge_internal_target(&plan->bound, *each);

		if (!insn || (to && func.addr + to != func_jump_target(&func, insn)))
			continue;
		taken.all += (*each)->count << insn_is_call(insn);
		if (to && !func_window_at(&func, insn->addr) &&
		    !object_site(func.object, TABLE_STATIC_KEYS, insn->addr))
			taken.by_order += (*each)->count;
	}
	return taken;
}

static uint64_t taken_by_order(const struct layout *layout)
{
	const order_vec *order = &layout->order;
	uint64_t cost = 0;

	vec_for_each(index, order)
		cost += layout_branch_cost(layout->graph, *index,
					   index == vec_last(order) ? COLD_START : index[1]);
	return cost / COST_UNIT << layout->graph->count_shift;
}

/* A function that has no counts for its blocks is taken to run as a whole in each call. */
static void add_ranges(hot_range_vec ranges[2], const struct optimization *opt,
		       const struct planned_func *planned)
{
	const struct rewrite *rewrite = vec_find(&opt->rewrites, planned->addr);

	if (!rewrite || !rewrite->graph.blocks.len) {
		for (int side = 0; side < 2; side++)
			vec_push(&ranges[side],
				 (struct hot_range){ planned->addr, planned->profile.symbol->size,
						     planned->profile.calls });
		return;
	}
	vec_for_each(block, &rewrite->graph.blocks) {
		struct hot_range range = { block->addr,
					   graph_block_end(&rewrite->graph, block) - block->addr,
					   block->count << rewrite->graph.count_shift };

		vec_push(&ranges[0], range);
		range.addr = addr_map_to_new(&opt->map, range.addr);
		vec_push(&ranges[1], range);
	}
}

struct forecast optimize_forecast(const struct optimization *opt)
{
	struct forecast forecast = { 0 };
	hot_range_vec ranges[2] = { 0 };

	vec_for_each(planned, &opt->plan.funcs) {
		if (!planned->profile.symbol)
			continue;
		add_ranges(ranges, opt, planned);
		if (opt->profile.fdata.kind != FDATA_BRANCHES)
			continue;

		struct taken_branches taken = count_taken(&opt->plan, planned);
		const struct rewrite *rewrite = vec_find(&opt->rewrites, planned->addr);

		forecast.taken[0] += taken.all;
		if (!planned->reason && rewrite->graph.blocks.len > 1)
			taken.all = taken.all - taken.by_order + taken_by_order(&rewrite->layout);
		forecast.taken[1] += taken.all;
	}
	for (int side = 0; side < 2; side++) {
		forecast.hot_pages[side] = hot_pages_of(&ranges[side]);
		vec_free(&ranges[side]);
	}
	return forecast;
}

size_t optimize_packed_pages(const struct optimization *opt)
{
	uint64_t bytes = 0;

	vec_for_each(rewrite, &opt->rewrites)
		vec_for_each(block, &rewrite->graph.blocks)
			if (block->count)
				bytes += graph_block_end(&rewrite->graph, block) - block->addr;
	return (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
}
