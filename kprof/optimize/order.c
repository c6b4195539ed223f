// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the order of a function's instructions off BOLT's version of it. */
#include "kprof/kernel/lockstep.h"
#include "kprof/optimize/rewrite.h"

/* Code that the walk never reached may go only if it does nothing. */
static bool only_padding_is_left(const struct body *old, const struct lockstep *walk)
{
	for (size_t i = 0; i < old->insns.len; i++) {
		const struct insn *insn = &old->insns.at[i];

		if (walk->new_of[i] != UNPAIRED)
			continue;
		if (!body_is_glue(old, insn) && insn->kind != INSN_INT3 && insn->kind != INSN_NOP)
			return false;
		vec_for_range(site, &old->kernel->sites, insn->addr, insn_end(insn))
			if (site->field == FIELD_SITE || !body_is_glue(old, insn))
				return false;
		vec_for_range(reloc, &old->kernel->relocs, insn->addr, insn_end(insn))
			return false;
	}
	return true;
}

/*
 * A last instruction that does not return, a BUG or a call to panic(), has nothing after it to
 * fall into. BOLT places it anywhere. Keep its block last, so that there still is nothing.
 */
static void keep_dead_end_last(order_vec *order, const struct body *old)
{
	size_t last = old->insns.len - 1, at = 0;

	while (at < order->len && order->at[at].index != last)
		at++;
	if (at == order->len || !body_continues(old, &old->insns.at[last]))
		return;
	for (order->at[at].rank = UINT64_MAX; at > 1; at--) {
		const struct insn *before = &old->insns.at[order->at[at - 1].index];

		if (order->at[at - 1].index + 1 != order->at[at].index ||
		    body_key_target(old, before) ||
		    (insn_is_branch(before) && before->kind != INSN_CALL))
			break;
		order->at[at - 1].rank = UINT64_MAX;
	}
	vec_sort_by_key(order);
}

enum reason order_read(order_vec *order, const struct body *old, const struct body *bolted)
{
	CLEANUP(lockstep_deinit) struct lockstep walk = { 0 };

	if (!bolted->whole || !lockstep_walk(&walk, old, bolted, LOCKSTEP_ORDER))
		return REASON_UNMAPPED;
	if (!only_padding_is_left(old, &walk))
		return REASON_IRREGULAR;
	for (size_t i = 0; i < bolted->insns.len; i++) {
		size_t index = walk.old_of[i];

		if (index != UNPAIRED)
			vec_push(order,
				 (struct placement){ i, index,
						     old->insns.at[index].condition !=
							     bolted->insns.at[i].condition });
	}
	if (!order->len || order->at[0].index != 0)
		return REASON_IRREGULAR;
	keep_dead_end_last(order, old);
	for (size_t i = 1; i < order->len; i++)
		if (order->at[i].index < order->at[i - 1].index)
			return REASON_NONE;
	return REASON_UNCHANGED;
}
