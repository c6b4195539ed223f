// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds addresses for the cold parts. kallsyms is final before any rewriting, so the kernel is
 * linked twice. The second link has the same code, which gives the same parts, and a symbol for
 * each.
 */
#include "kprof/rewrite/rewrite.h"

/* Keeps the first symbol apart from the one that starts the reserved text. */
#define FIRST_OFFSET 16

static void cancel_split(struct rewrite *rewrite)
{
	order_vec *order = &rewrite->layout.order;
	size_t kept = 0;

	vec_for_each(index, order)
		if (*index != COLD_START)
			order->at[kept++] = *index;
	order->len = kept;
	rewrite->cold = (struct range){ 0 };
	rewrite->planned->reason = layout_shrink(&rewrite->layout, false);
}

void cold_parts_allocate(rewrite_vec *rewrites, const struct cold_text *cold_text)
{
	AUTO_VEC VEC(struct ranked_func) ranked = { 0 };
	uint64_t size = cold_text->text.end - cold_text->text.addr;
	uint64_t left = size - MIN(size, FIRST_OFFSET), addr = cold_text->text.addr + FIRST_OFFSET;

	for_each_kept(rewrite, rewrites)
		if (rewrite->layout.cold_size)
			vec_push(&ranked, (struct ranked_func){ ~(rewrite->planned->profile.weight /
								  rewrite->layout.cold_size),
								rewrite });
	vec_sort_by_key(&ranked);
	/* An int3 follows each part, since one may end in a call that does not return. */
	vec_for_each(entry, &ranked) {
		if (entry->rewrite->layout.cold_size < left)
			left -= entry->rewrite->layout.cold_size + 1;
		else
			cancel_split(entry->rewrite);
	}
	for_each_kept(rewrite, rewrites) {
		if (!rewrite->layout.cold_size)
			continue;
		rewrite->cold = (struct range){ addr, addr + rewrite->layout.cold_size };
		addr = rewrite->cold.end + 1;
	}
}

void cold_parts_print(const rewrite_vec *rewrites, const struct cold_text *cold_text, FILE *stream)
{
	for_each_kept(rewrite, rewrites) {
		if (!rewrite->cold.addr)
			continue;

		AUTO_FREE char *name = cold_part_name(rewrite->planned->profile.symbol);

		fprintf(stream,
			".org " COLD_TEXT_START " + %" PRIu64 ", 0xcc\n"
			".type %s, @function\n%s:\n.size %s, %" PRIu32 "\n",
			rewrite->cold.addr - cold_text->text.addr, name, name, name,
			rewrite->layout.cold_size);
	}
}

/* Data moves between the two links, so in rare cases a skip reason appears or goes away. */
struct error *cold_parts_take_symbols(rewrite_vec *rewrites, const struct cold_text *cold_text)
{
	const char *unnamed = NULL;
	bool planned = false;

	for_each_kept(rewrite, rewrites) {
		if (!rewrite->cold.addr)
			continue;
		rewrite->cold = cold_text_slot(cold_text, rewrite->planned->profile.symbol);
		if (rewrite->cold.end - rewrite->cold.addr == rewrite->layout.cold_size) {
			planned = true;
		} else {
			unnamed = unnamed ? unnamed : rewrite->planned->name;
			cancel_split(rewrite);
		}
	}
	if (planned || !unnamed)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: the link has no symbol for the cold part of %s, or for any other",
			cold_text->kernel->image.path, unnamed),
		"link again with the lines from --plan-split, made with the same "
		"profile and options; CONFIG_KPROF_SPLIT does that");
}
