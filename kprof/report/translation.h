/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A view of a kernel, carried through the code map to the kernel that kprof made of it. */
#pragma once

#include "kprof/object/addr_map.h"
#include "kprof/report/heat.h"

/* Zero-initialised means empty. Each pair is before and after. */
struct translation {
	struct image image;
	struct addr_map map;
	heat lines[2];
	struct footprint footprints[2];
	uint64_t taken[2]; /* branches that start in the kernel */
};

/* Refuses a file that is not a rewrite of the main unit of the lister's view. */
MUST_CHECK struct error *translation_init(struct translation *translation,
					  const struct profile_view *view, const char *path);
void translation_deinit(struct translation *translation);

/* NULL unless @entry was rewritten. */
const struct moved_func *translation_find(const struct translation *translation,
					  const struct profile_view *view,
					  const struct hist_entry *entry);
/* Replaces @after with the new code of @function, counted as @before is. */
void translation_disasm(const struct translation *translation, const struct profile_view *view,
			const struct moved_func *function, const disasm *before, disasm *after);
uint64_t disasm_taken(const disasm *lines);
