// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Places for the cold parts. kallsyms is final before any rewriting, so the kernel is linked twice:
 * the second link has a symbol on each place, and the same code, which gives the same parts again.
 */
#include "kprof/rewrite/rewrite.h"

/* Keeps the first symbol apart from the one that starts the reserved text. */
#define FIRST_OFFSET 16

struct claim {
	uint64_t rank;
	struct rewrite *rewrite;
};

static void join(struct rewrite *rewrite)
{
	order_vec *order = &rewrite->layout.order;
	size_t kept = 0;

	vec_for_each(index, order)
		if (*index != CUT)
			order->at[kept++] = *index;
	order->len = kept;
	rewrite->cold = (struct span){ 0 };
	rewrite->candidate->reason = layout_fit(&rewrite->layout, false);
}

void cold_parts_allot(rewrite_vec *rewrites, const struct reserve *reserve)
{
	AUTO_VEC VEC(struct claim) claims = { 0 };
	uint64_t size = reserve->text.end - reserve->text.addr;
	uint64_t left = size - MIN(size, FIRST_OFFSET), addr = reserve->text.addr + FIRST_OFFSET;

	for_each_open(rewrite, rewrites)
		if (rewrite->layout.cold_size)
			vec_push(&claims, (struct claim){ ~(rewrite->candidate->weight /
							    rewrite->layout.cold_size),
							  rewrite });
	vec_sort_by_key(&claims);
	/* An int3 follows each part, since one may end in a call that does not return. */
	vec_for_each(claim, &claims) {
		if (claim->rewrite->layout.cold_size < left)
			left -= claim->rewrite->layout.cold_size + 1;
		else
			join(claim->rewrite);
	}
	for_each_open(rewrite, rewrites) {
		if (!rewrite->layout.cold_size)
			continue;
		rewrite->cold = (struct span){ addr, addr + rewrite->layout.cold_size };
		addr = rewrite->cold.end + 1;
	}
}

void cold_parts_print(const rewrite_vec *rewrites, const struct reserve *reserve, FILE *stream)
{
	for_each_open(rewrite, rewrites) {
		if (!rewrite->cold.addr)
			continue;

		AUTO_FREE char *name = reserve_symbol_name(rewrite->candidate->function);

		fprintf(stream,
			".org " RESERVE_START " + %" PRIu64 ", 0xcc\n"
			".type %s, @function\n%s:\n.size %s, %" PRIu32 "\n",
			rewrite->cold.addr - reserve->text.addr, name, name, name,
			rewrite->layout.cold_size);
	}
}

/* Data moves between the links, so a function can rarely gain or lose an obstacle. */
struct error *cold_parts_take_symbols(rewrite_vec *rewrites, const struct reserve *reserve)
{
	const char *unnamed = NULL;
	bool planned = false;

	for_each_open(rewrite, rewrites) {
		if (!rewrite->cold.addr)
			continue;
		rewrite->cold = reserve_slot(reserve, rewrite->candidate->function);
		if (rewrite->cold.end - rewrite->cold.addr == rewrite->layout.cold_size) {
			planned = true;
		} else {
			unnamed = unnamed ? unnamed : rewrite->candidate->name;
			join(rewrite);
		}
	}
	if (planned || !unnamed)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: the link has no symbol for the cold part of %s, or for any other",
			reserve->kernel->image.path, unnamed),
		"link again with the lines from --plan-split, made with the same "
		"profile and options; CONFIG_KPROF_SPLIT does that");
}
