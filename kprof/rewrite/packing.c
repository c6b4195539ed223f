// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs the hot code of a relocatable file into a section of its own. */
#include "kprof/rewrite/rewrite.h"

/* Keeps the fraction of a weight per byte. */
#define DENSITY_SCALE 1024

/*
 * An int3 follows code that ends in a call that never returns. The int3 that followed it at its old
 * place may have been the proof of that.
 */
static uint64_t size_with_trap(const struct rewrite *rewrite, uint64_t size)
{
	return size + rewrite->graph.ends_in_noreturn;
}

static void place_hot_part(struct hot_text *text, struct rewrite *rewrite)
{
	uint64_t align = rewrite->planned->mobility.align;
	uint64_t earliest = text->range.end + rewrite_prefix_size(rewrite);

	rewrite->entry = (earliest + align - 1) / align * align;
	text->range.end = rewrite->entry + size_with_trap(rewrite, rewrite->layout.size);
	text->align = MAX(text->align, align);
}

/* It stays at the function's old place if it fits there, and otherwise follows all the hot parts.
 */
static void place_cold_part(struct hot_text *text, struct rewrite *rewrite)
{
	uint64_t addr = rewrite->func.addr,
		 size = size_with_trap(rewrite, rewrite->layout.cold_size);

	if (addr + size > rewrite->planned->capacity_end) {
		addr = text->range.end;
		text->range.end += size;
	}
	rewrite->cold = (struct range){ addr, addr + rewrite->layout.cold_size };
}

/* The functions with the most weight for each byte come first, and so share the fewest pages. */
struct hot_text hot_text_pack(rewrite_vec *rewrites, uint64_t addr)
{
	struct hot_text text = { { addr, addr }, 1 };
	AUTO_VEC VEC(struct ranked_func) ranked = { 0 };

	for_each_kept(rewrite, rewrites) {
		unsigned __int128 density = (unsigned __int128)rewrite->planned->profile.weight *
					    DENSITY_SCALE / rewrite->layout.size;

		if (rewrite_moves(rewrite))
			vec_push(&ranked, (struct ranked_func){ ~(uint64_t)MIN(density, UINT64_MAX),
								rewrite });
	}
	vec_sort_by_key(&ranked);
	vec_for_each(each, &ranked)
		place_hot_part(&text, each->rewrite);
	vec_for_each(each, &ranked)
		if (each->rewrite->layout.cold_size)
			place_cold_part(&text, each->rewrite);
	return text;
}
