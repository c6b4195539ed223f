/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rewrites functions in a new order. BOLT supplies only the order. The bytes are the original ones
 * with their branches encoded anew, so nothing else that BOLT does can reach the kernel.
 */
#pragma once

#include "kprof/layout/hotness.h"
#include "kprof/layout/reorder.h"
#include "lib/elf/editor.h"

/* It points into itself, so it cannot be copied. */
struct rewrite {
	uint64_t addr; /* of the old function */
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
struct hotness rewrites_hotness(rewrite_vec *rewrites);
/* Shrinks every layout to its capacity. With @split it splits the functions that may be split. */
void rewrites_shrink(rewrite_vec *rewrites, bool split, uint64_t rare_count);

/* Emits all the code. A function stays if it fails, or if one that did has a short call to it. */
void rewrites_emit(rewrite_vec *rewrites, const struct plan *plan);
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
	struct range range;	    /* from the end of @host */
};

typedef VEC(struct hot_text) hot_text_vec;

/* Gives addresses to the functions that move, and to their cold parts. */
void hot_text_pack(hot_text_vec *texts, rewrite_vec *rewrites, const struct plan *plan,
		   uint64_t hot_count);

/* relink.c: what repair_apply() does, for a relocatable file. */
MUST_CHECK struct error *relink_apply(struct editor *editor, const struct plan *plan,
				      const rewrite_vec *rewrites, const struct addr_map *map,
				      const hot_text_vec *hot_texts);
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
