/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rewrites functions in a new order. BOLT supplies only the order. The bytes are the original ones
 * with their branches encoded anew, so nothing else that BOLT does can reach the kernel.
 */
#pragma once

#include "kprof/layout/reorder.h"
#include "kprof/safety/cold_text.h"
#include "lib/elf/editor.h"

/* It points into itself, so it cannot be copied. */
struct rewrite {
	struct planned_func *planned;
	struct func func;
	struct graph graph;
	struct layout layout;
	struct range cold; /* where its cold part goes, if it has one */
	struct moved_func moved;
	byte_vec code;	      /* the hot part, then the cold one */
	bool absorbs_padding; /* the padding after it gets no ORC entry of its own */
};

/* By address. A rewrite is dropped by giving its planned function a skip reason. */
typedef VEC(struct rewrite) rewrite_vec;

/* For sorting rewrites by what they gain from a scarce resource. */
struct ranked_func {
	uint64_t rank;
	struct rewrite *rewrite;
};

#define for_each_kept(rewrite, rewrites) \
	vec_for_each(rewrite, rewrites)  \
		if (!(rewrite)->planned->reason)

/* Makes one for each function of @plan that has no skip reason, with its graph and counts. */
void rewrites_init(rewrite_vec *rewrites, struct plan *plan);
void rewrites_deinit(rewrite_vec *rewrites);
/* Has BOLT order the blocks of each. */
MUST_CHECK struct error *rewrites_reorder(rewrite_vec *rewrites, const struct bolt *bolt,
					  const struct bolt_options *options);
/* Shrinks every layout to its capacity. With @cold_text, it splits the functions that gain by it.
 */
void rewrites_shrink(rewrite_vec *rewrites, const struct cold_text *cold_text);

/* Gives the cold parts addresses in the reserved text. A function that gets none is not split. */
void cold_parts_allocate(rewrite_vec *rewrites, const struct cold_text *cold_text);
/* Prints the assembler lines that put a symbol on each cold part in the next link. */
void cold_parts_print(const rewrite_vec *rewrites, const struct cold_text *cold_text, FILE *stream);
/*
 * Moves each cold part to its symbol. A function with no symbol is not split. Fails if no function
 * has one.
 */
MUST_CHECK struct error *cold_parts_take_symbols(rewrite_vec *rewrites,
						 const struct cold_text *cold_text);

/* Fills in @rewrite->code and @rewrite->moved. Returns SKIP_NONE or why the function must stay. */
enum skip_reason rewrite_emit(struct rewrite *rewrite);

/*
 * The ORC table cannot grow, so this drops the rewrites that have the least weight for each entry
 * that they add, until the rest fit.
 */
void unwind_limit_entries(const struct orc_table *orc, rewrite_vec *rewrites);
void unwind_rebuild(struct editor *editor, const struct orc_table *orc,
		    const rewrite_vec *rewrites);

/* Fills in the empty @map from @rewrites, and stores it in the file. */
void repair_store_map(struct editor *editor, const rewrite_vec *rewrites, struct addr_map *map);
/* Writes the new code, and updates everything that points into it. */
void repair_apply(struct editor *editor, const struct safety *safety, const rewrite_vec *rewrites,
		  const struct addr_map *map);
