// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/hotness.h"

/* The rare blocks together run at most one byte in this many. */
#define RARE_SHARE 2000
/* Code is hot if it runs at least once for this many runs of the median byte. */
#define HOT_SHARE 4

struct counted_block {
	uint64_t count, size;
};

struct hotness hotness_measure(const layout_vec *layouts)
{
	AUTO_VEC VEC(struct counted_block) blocks = { 0 };
	unsigned __int128 all_run = 0, run = 0;
	uint64_t all_bytes = 0, bytes = 0;
	struct hotness hotness = { 0 };

	vec_for_each(layout, layouts) {
		vec_for_each(block, &(*layout)->graph->blocks) {
			uint64_t count = block->count << (*layout)->graph->count_shift;

			if (!count)
				continue;
			vec_push(&blocks, (struct counted_block){ count, block->size });
			all_run += (unsigned __int128)count * block->size;
			all_bytes += block->size;
		}
	}
	vec_sort_by_key(&blocks);
	vec_for_each(block, &blocks) {
		if (run <= all_run / RARE_SHARE)
			hotness.rare = block->count - 1;
		if (bytes <= all_bytes / 2)
			hotness.hot = block->count / HOT_SHARE;
		run += (unsigned __int128)block->count * block->size;
		bytes += block->size;
	}
	return hotness;
}
