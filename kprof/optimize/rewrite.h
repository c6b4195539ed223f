/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function in its new order. BOLT's output supplies the order alone. The bytes are the original
 * ones with their branches encoded anew, so nothing else that BOLT does can reach the kernel.
 */
#pragma once

#include "kprof/kernel/codemap.h"
#include "kprof/optimize/plan.h"
#include "lib/elf/editor.h"

/* The old instructions that control can reach, other than joining jumps, in their new order. */
struct placement {
	uint64_t rank;
	size_t index;
	bool inverted; /* a jcc that BOLT reversed */
};

typedef VEC(struct placement) order_vec;

struct rewrite {
	struct moved_function map;
	struct candidate *candidate;
	byte_vec code;
	bool absorbs_padding; /* the padding after it gets no ORC entry of its own */
};

/* By address. One whose candidate has a reason has been dropped. */
typedef VEC(struct rewrite) rewrite_vec;

/* Each returns REASON_NONE or why the function must stay. */
enum reason order_read(order_vec *order, const struct body *old, const struct body *bolted);
enum reason rewrite_emit(struct rewrite *rewrite, const struct body *old, const order_vec *order);
void rewrites_deinit(rewrite_vec *rewrites);

/* The ORC table cannot grow. Drops the rewrites that gain least for their entries until it fits. */
void unwind_fit(const struct orc_table *orc, rewrite_vec *rewrites);
void unwind_rebuild(struct editor *editor, const struct orc_table *orc,
		    const rewrite_vec *rewrites);

/* Writes the new code, and carries all that points into it along. Finishes the editor. */
void repair_apply(struct editor *editor, const struct kernel *kernel, const rewrite_vec *rewrites);
