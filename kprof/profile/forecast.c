// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/forecast.h"

struct page_weight {
	uint64_t page;
	double bytes_run;
};

static int heaviest_first(const void *a, const void *b)
{
	return COMPARE(((const struct page_weight *)b)->bytes_run,
		       ((const struct page_weight *)a)->bytes_run);
}

size_t hot_pages_of(const hot_range_vec *ranges)
{
	AUTO_VEC VEC(struct page_weight) pages = { 0 };
	double total = 0, held = 0;
	size_t distinct = 0, hot = 0;

	vec_for_each(range, ranges) {
		for (uint64_t at = range->addr, end = at + range->size, next; at < end; at = next) {
			next = MIN(end, (at / PAGE_BYTES + 1) * PAGE_BYTES);
			vec_push(&pages, (struct page_weight){ at / PAGE_BYTES,
							       (double)(next - at) *
								       (double)range->count });
		}
	}
	vec_sort_by_key(&pages);
	vec_for_each(piece, &pages) {
		total += piece->bytes_run;
		if (distinct && pages.at[distinct - 1].page == piece->page)
			pages.at[distinct - 1].bytes_run += piece->bytes_run;
		else
			pages.at[distinct++] = *piece;
	}
	pages.len = distinct;
	vec_sort(&pages, heaviest_first);
	while (hot < pages.len && 100 * held < HOT_PAGES_PERCENT * total)
		held += pages.at[hot++].bytes_run;
	return hot;
}

json_t *forecast_json(const struct forecast *forecast)
{
	json_t *taken = json_null();

	if (forecast->taken[0])
		taken = json_pack("{so so sf}", "before", json_for_count(forecast->taken[0]),
				  "after", json_for_count(forecast->taken[1]), "change_percent",
				  percent(forecast->taken[1], forecast->taken[0]) - 100);
	return json_pack("{so s{so so}}", "taken_branches", taken, "hot_pages", "before",
			 json_for_count(forecast->hot_pages[0]), "after",
			 json_for_count(forecast->hot_pages[1]));
}
