// SPDX-License-Identifier: GPL-2.0-or-later
/* The figures that describe a finished layout. */
#include "kprof/optimize/optimize.h"

#define PAGE_BYTES 4096

/* Takes ranges in the order of their addresses. */
struct page_counter {
	uint64_t last_page, bytes;
	size_t pages;
};

static void count_range(struct page_counter *counter, struct range range)
{
	uint64_t first = range.addr / PAGE_BYTES, last = (range.end - 1) / PAGE_BYTES;

	counter->pages += last - first + (first != counter->last_page);
	counter->last_page = last;
	counter->bytes += range_size(range);
}

/* A function that has no counts for its blocks is taken to be hot as a whole. */
static void count_function(struct page_counter *counter, const struct symbol *function,
			   const struct rewrite *rewrite)
{
	uint64_t before = counter->bytes;

	if (rewrite)
		vec_for_each(block, &rewrite->graph.blocks)
			if (block->count)
				count_range(
					counter,
					(struct range){ block->addr,
							graph_block_end(&rewrite->graph, block) });
	if (counter->bytes == before)
		count_range(counter, symbol_range(function));
}

struct layout_totals optimize_totals(const struct optimization *opt)
{
	struct layout_totals totals = { 0 };
	struct page_counter counter = { 0 };

	for_each_kept(rewrite, &opt->rewrites) {
		totals.moved += rewrite_moves(rewrite);
		totals.split += rewrite->cold.addr != 0;
		totals.cold_bytes += range_size(rewrite->cold);
	}
	vec_for_each(text, &opt->hot_texts)
		totals.moved_bytes += range_size(text->range);
	vec_for_each(planned, &opt->plan.funcs)
		if (planned->profile.symbol)
			count_function(&counter, planned->profile.symbol,
				       vec_find(&opt->rewrites, planned->addr));
	totals.hot_pages = counter.pages;
	totals.packed_pages = (counter.bytes + PAGE_BYTES - 1) / PAGE_BYTES;
	return totals;
}
