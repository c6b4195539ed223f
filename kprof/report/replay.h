/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A view of a kernel, carried through the code map to the kernel that kprof made of it. */
#pragma once

#include "kprof/object/addr_map.h"
#include "kprof/report/heat.h"

/* Zero-initialised means empty. Each pair is before and after. */
struct replay {
	struct image image;
	struct code_map map;
	heat lines[2];
	struct footprint footprints[2];
	uint64_t taken[2]; /* branches that start in the kernel */
};

/* Refuses a file that is not a rewrite of the main unit of the lister's view. */
MUST_CHECK struct error *replay_init(struct replay *replay, struct lister *lister,
				     const char *path);
void replay_deinit(struct replay *replay);

/* NULL unless @routine was rewritten. */
const struct moved_function *replay_find(const struct replay *replay, const struct view *view,
					 const struct routine *routine);
/* Replaces @after with the new code of @function, counted as @before is. */
void replay_listing(const struct replay *replay, struct lister *lister,
		    const struct moved_function *function, const listing *before, listing *after);
uint64_t listing_taken(const listing *lines);
