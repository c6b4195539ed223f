/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Translates the counts of a kernel through the code map, to show what the same execution costs in
 * the kernel that `kprof optimize` made of it.
 */
#pragma once

#include "kprof/report/heat.h"

/* Zero-initialised means empty. In each pair, [0] is before the rewrite and [1] after it. */
struct translation {
	struct object object; /* the optimised kernel, with its code map */
	heat lines[2];
	heat_share_vec shares_after;
	struct footprint footprints[2];
	uint64_t taken[2]; /* the taken branches that start in the kernel */
};

/*
 * Opens the optimised kernel at @path, and refuses one that was not made from the view's main dso.
 */
MUST_CHECK struct error *translation_init(struct translation *translation,
					  const struct profile_view *view, const char *path);
void translation_deinit(struct translation *translation);

/* How @entry was rewritten, or NULL if it was not. */
const struct moved_func *translation_find(const struct translation *translation,
					  const struct profile_view *view,
					  const struct hist_entry *entry);
/* Replaces @after with the new code of @moved, and gives it the counts of the old code, @before. */
void translation_disasm(const struct translation *translation, const struct profile_view *view,
			const struct moved_func *moved, const disasm *before, disasm *after);
