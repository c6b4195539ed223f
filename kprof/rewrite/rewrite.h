/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function on its way to a new order. BOLT supplies an order alone. The bytes are the original
 * ones with their branches encoded anew, so nothing else that BOLT does can reach the kernel.
 */
#pragma once

#include "kprof/layout/layout.h"
#include "kprof/object/addr_map.h"
#include "kprof/safety/cold_text.h"
#include "lib/elf/editor.h"

/* It points into itself, so it cannot be copied. */
struct rewrite {
	struct candidate *candidate;
	struct body body;
	struct graph graph;
	struct layout layout;
	struct span cold; /* where its cold part goes, if it has one */
	struct moved_function map;
	byte_vec code;	      /* the hot part, then the cold one */
	bool absorbs_padding; /* the padding after it gets no ORC entry of its own */
};

/* By address. One whose candidate has a reason has been dropped. */
typedef VEC(struct rewrite) rewrite_vec;

#define for_each_open(rewrite, rewrites) \
	vec_for_each(rewrite, rewrites)  \
		if (!(rewrite)->candidate->reason)

/* Makes one for each open candidate, up to its weighed graph. */
void rewrites_init(rewrite_vec *rewrites, struct plan *plan);
void rewrites_deinit(rewrite_vec *rewrites);
/* Fits every layout to its room. With @reserve, functions that gain by it are split. */
void rewrites_fit(rewrite_vec *rewrites, const struct reserve *reserve);

/* Gives the cold parts places in the reserved text. Those that find none are joined again. */
void cold_parts_allot(rewrite_vec *rewrites, const struct reserve *reserve);
/* The assembler lines that name those places in the next link. */
void cold_parts_print(const rewrite_vec *rewrites, const struct reserve *reserve, FILE *stream);
/* Moves them to the link's symbols, and joins those that have none. Fails if that is all of them.
 */
MUST_CHECK struct error *cold_parts_take_symbols(rewrite_vec *rewrites,
						 const struct reserve *reserve);

/* Fills in the code and the map. Returns REASON_NONE or why the function must stay. */
enum reason rewrite_emit(struct rewrite *rewrite);

/* The ORC table cannot grow. Drops the rewrites that gain least for their entries until it fits. */
void unwind_fit(const struct orc_table *orc, rewrite_vec *rewrites);
void unwind_rebuild(struct editor *editor, const struct orc_table *orc,
		    const rewrite_vec *rewrites);

/* Writes the new code, and carries all that points into it along. */
void repair_apply(struct editor *editor, const struct kernel *kernel, const rewrite_vec *rewrites);
/* Moves the maps of @rewrites into @map, and stores that in the file. */
void repair_store_code_map(struct editor *editor, rewrite_vec *rewrites, struct code_map *map);
