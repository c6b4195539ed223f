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
	uint64_t entry;	   /* where its new code starts */
	struct range cold; /* where its cold part goes, if it has one */
	struct moved_func moved;
	byte_vec code; /* the hot part, then the cold one */
	/* The fields of @code with no relocation that lead to old addresses, and to its own blocks.
	 */
	relative_field_vec outward, internal;
	bool absorbs_padding; /* the padding after it gets no ORC entry of its own */
};

/* By address. A rewrite is dropped by giving its planned function a skip reason. */
typedef VEC(struct rewrite) rewrite_vec;

/* For sorting rewrites by what they gain from a scarce resource. */
struct ranked_func {
	uint64_t rank;
	struct rewrite *rewrite;
};

static inline bool rewrite_moves(const struct rewrite *rewrite)
{
	return rewrite->planned->mobility.may_move;
}

/* The size of the prefix that moves with it. */
static inline uint64_t rewrite_prefix_size(const struct rewrite *rewrite)
{
	return rewrite->planned->mobility.addr - rewrite->planned->mobility.prefix;
}

#define for_each_kept(rewrite, rewrites) \
	vec_for_each(rewrite, rewrites)  \
		if (!(rewrite)->planned->reason)

/* Makes one for each function of @plan that has no skip reason, with its graph and counts. */
void rewrites_init(rewrite_vec *rewrites, struct plan *plan);
void rewrites_deinit(rewrite_vec *rewrites);
/* Has BOLT order the blocks of each. */
MUST_CHECK struct error *rewrites_reorder(rewrite_vec *rewrites, const struct bolt *bolt,
					  const struct bolt_options *options);
/*
 * Shrinks every layout to its capacity. With @split it splits the functions that gain by it, if
 * they move or @cold_text admits them.
 */
void rewrites_shrink(rewrite_vec *rewrites, bool split, const struct cold_text *cold_text);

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
/* Appends the ORC states of the moves that went to @part. */
void copy_moved_states(orc_vec *out, const orc_vec *old, const struct moved_func *moved,
		       struct range part);
void unwind_rebuild(struct editor *editor, const struct orc_table *orc,
		    const rewrite_vec *rewrites);

/* Fills in the empty @map. */
void rewrites_map(const rewrite_vec *rewrites, const struct image *image, struct addr_map *map);

/* repair.c, for a linked kernel: writes the new code and the map, and updates all that points in.
 */
void repair_apply(struct editor *editor, const struct safety *safety, const rewrite_vec *rewrites,
		  const struct addr_map *map);

/* packing.c, for a relocatable file. */

#define HOT_TEXT_SECTION ".text.hot.kprof"

struct hot_text {
	const struct section *host; /* the section that it extends; NULL for HOT_TEXT_SECTION */
	struct range range;	    /* from the end of @host; empty if no function moves */
	uint32_t align;
};

/* Gives addresses in @image to the functions that move, and to their cold parts. */
struct hot_text hot_text_pack(rewrite_vec *rewrites, const struct image *image);

/* relink.c: what repair_apply() does, for a relocatable file. */
MUST_CHECK struct error *relink_apply(struct editor *editor, const struct plan *plan,
				      const rewrite_vec *rewrites, const struct addr_map *map,
				      struct hot_text hot_text);
/* Its last step, which adds the code map. */
MUST_CHECK struct error *relink_store_map(struct editor *editor, const struct addr_map *map);
/* relink_unwind.c: makes its ORC table anew, at any size. */
MUST_CHECK struct error *relink_unwind(struct editor *editor, const struct orc_table *orc,
				       const rewrite_vec *rewrites, const struct addr_map *map);

/* code.c: the steps that both kinds of file share. */

/* Writes the new code and prefix. What the function leaves behind becomes int3. */
void write_code(struct editor *editor, const struct rewrite *rewrite);
/* Gives the function's symbols their new size and address. */
void update_symbols(struct editor *editor, const struct rewrite *rewrite);
/* The new address for a table's field that names the old function @old. */
uint64_t new_site_address(const struct func *old, const struct addr_map *map,
			  const struct site *site);
void renew_build_id(struct editor *editor, const rewrite_vec *rewrites);
