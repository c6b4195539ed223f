// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs the hot code of a relocatable file at the end of .text, or into a new section. */
#include "kprof/object/placement.h"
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
	uint64_t section = text->host ? text->host->addr : text->range.addr;
	uint64_t earliest = text->range.end + rewrite_prefix_size(rewrite) - section;

	rewrite->entry = section + (earliest + align - 1) / align * align;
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
static struct hot_text pack(rewrite_vec *rewrites, const struct section *host, uint64_t addr)
{
	struct hot_text text = { host, { addr, addr }, 1 };
	AUTO_VEC VEC(struct ranked_func) ranked = { 0 };

	for_each_kept(rewrite, rewrites) {
		unsigned __int128 density = (unsigned __int128)rewrite->planned->profile.weight *
					    DENSITY_SCALE / rewrite->layout.size;

		if (rewrite_moves(rewrite))
			vec_push(&ranked, (struct ranked_func){ ~(uint64_t)MIN(density, UINT64_MAX),
								rewrite });
	}
	vec_sort_by_key(&ranked);
	/* An int3 parts the new code from the old, whose end may be the target of a relocation. */
	text.range.end += host && ranked.len;
	vec_for_each(each, &ranked)
		place_hot_part(&text, each->rewrite);
	vec_for_each(each, &ranked)
		if (each->rewrite->layout.cold_size)
			place_cold_part(&text, each->rewrite);
	return text;
}

/*
 * Many tools expect a module's code in .text: scripts/decode_stacktrace.sh and llvm-symbolizer take
 * an offset without a section, and scripts/gdb/linux/symbols.py has a fixed list of sections. So
 * the new section is used only if .text is missing or cannot grow enough.
 */
struct hot_text hot_text_pack(rewrite_vec *rewrites, const struct image *image)
{
	const struct section *host = image_section(image, ".text");

	if (host && section_is_code(host)) {
		struct hot_text text = pack(rewrites, host, host->addr + host->size);

		if (range_size(text.range) <= module_text_capacity(image))
			return text;
	}
	return pack(rewrites, NULL, image_free_address(image));
}
