// SPDX-License-Identifier: GPL-2.0-or-later
/* Packs the hot code of a relocatable file into a new section, or at the end of an old one. */
#include "kprof/layout/call_graph.h"
#include "kprof/object/placement.h"
#include "kprof/rewrite/rewrite.h"

/*
 * An int3 follows code that ends in a call that never returns. The int3 that followed it at its old
 * place may have been the proof of that.
 */
static uint64_t size_with_trap(const struct rewrite *rewrite, uint64_t size)
{
	return size + rewrite->graph.ends_in_noreturn;
}

struct packer {
	rewrite_vec *rewrites;
	const struct plan *plan;
	uint64_t hot_count;
	layout_vec order; /* of the functions for one section */
};

/* A hot function starts later in its cache line, or in the next, if most calls then touch a line
 * less. */
static uint64_t best_offset(const struct packer *packer, const struct rewrite *rewrite,
			    uint64_t first)
{
	const struct layout *layout = &rewrite->layout;
	uint64_t calls = rewrite->graph.blocks.at[0].count,
		 align = rewrite->planned->mobility.align;
	uint64_t best = first, least = layout_line_cost(layout, first);

	if (calls << rewrite->graph.count_shift < packer->hot_count)
		return first;
	for (uint64_t offset = first + align; offset < first + CACHE_LINE; offset += align) {
		uint64_t cost = layout_line_cost(layout, offset);

		if (cost + calls * COST_UNIT / 2 < least) {
			least = cost;
			best = offset;
		}
	}
	return best;
}

static void place_hot_part(const struct packer *packer, struct hot_text *text,
			   struct rewrite *rewrite)
{
	uint64_t align = rewrite->planned->mobility.align;
	uint64_t section = text->host ? text->host->addr : text->range.addr;
	uint64_t earliest = text->range.end + rewrite_prefix_size(rewrite) - section;

	rewrite->entry =
		section + best_offset(packer, rewrite, (earliest + align - 1) / align * align);
	text->range.end = rewrite->entry + size_with_trap(rewrite, rewrite->layout.size);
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

static struct hot_text pack(const struct packer *packer, const struct section *host, uint64_t addr)
{
	struct hot_text text = { host, { addr, addr } };

	/* An int3 parts the new code from the old, whose end may be the target of a relocation. */
	text.range.end += host != NULL;
	vec_for_each(layout, &packer->order)
		place_hot_part(packer, &text,
			       vec_find(packer->rewrites, (*layout)->graph->func->addr));
	vec_for_each(layout, &packer->order)
		if ((*layout)->cold_size)
			place_cold_part(&text,
					vec_find(packer->rewrites, (*layout)->graph->func->addr));
	return text;
}

/*
 * The kernel's linker script takes the new section into .text, by TEXT_TEXT in
 * include/asm-generic/vmlinux.lds.h. But many tools expect a module's code in .text itself:
 * scripts/decode_stacktrace.sh and llvm-symbolizer take an offset without a section, and
 * scripts/gdb/linux/symbols.py has a fixed list of sections. So a module gets the new section only
 * if its .text is missing or cannot grow enough.
 */
static struct hot_text pack_plain(const struct packer *packer)
{
	const struct image *image = &packer->plan->safety.kernel->image;
	const struct section *host = image_section(image, ".text");

	if (host && section_capacity(image, host)) {
		struct hot_text text = pack(packer, host, host->addr + host->size);

		if (range_size(text.range) <= section_capacity(image, host))
			return text;
	}
	return pack(packer, NULL, image_free_address(image));
}

static void pack_home(struct packer *packer, hot_text_vec *texts, const struct section *home)
{
	packer->order.len = 0;
	for_each_kept(rewrite, packer->rewrites)
		if (rewrite_moves(rewrite) && rewrite->planned->mobility.home == home)
			vec_push(&packer->order, &rewrite->layout);
	if (!packer->order.len)
		return;
	call_graph_order(&packer->order, packer->plan, packer->hot_count);
	vec_push(texts, home ? pack(packer, home, home->addr + home->size) : pack_plain(packer));
}

void hot_text_pack(hot_text_vec *texts, rewrite_vec *rewrites, const struct plan *plan,
		   uint64_t hot_count)
{
	const struct image *image = &plan->safety.kernel->image;
	struct packer packer = { .rewrites = rewrites, .plan = plan, .hot_count = hot_count };

	pack_home(&packer, texts, NULL);
	vec_for_each(section, &image->sections)
		if (section_capacity(image, section))
			pack_home(&packer, texts, section);
	vec_free(&packer.order);
}
