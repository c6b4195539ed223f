// SPDX-License-Identifier: GPL-2.0-or-later
/* Rebuilds the ORC table from the original one and the moves. */
#include "kprof/rewrite/rewrite.h"

/* Appends the states of the old bytes [from, from + size), which are now at @to. */
static void copy_states(orc_vec *out, const orc_vec *old, uint64_t from, uint64_t size, uint64_t to)
{
	orc_append(out, to, orc_state_at(old, from));
	vec_for_range(entry, old, from + 1, from + size)
		orc_append(out, to + (entry->addr - from), entry->state);
}

/* An added jump does not touch the stack, so it gets the state of its target. */
void copy_moved_states(orc_vec *out, const orc_vec *old, const struct moved_func *moved,
		       struct range part)
{
	vec_for_each(move, &moved->moves)
		if (move->new_length && range_holds(part, move->new_addr))
			copy_states(out, old, move->old_addr,
				    move->old_length == move->new_length ? move->old_length : 1,
				    move->new_addr);
}

/* Covers the function, its padding and the first byte after. */
static void append_function(orc_vec *out, const orc_vec *old, const struct rewrite *rewrite)
{
	const struct moved_func *moved = &rewrite->moved;
	uint64_t capacity_end = rewrite->planned->capacity_end;
	uint64_t new_end = moved->hot.end;
	uint64_t padding = MAX(new_end, moved->addr + moved->old_size);

	copy_moved_states(out, old, moved, moved->hot);
	if (padding < capacity_end && !rewrite->absorbs_padding) {
		orc_append(out, new_end, orc_state_at(old, padding));
		copy_states(out, old, padding, capacity_end - padding, padding);
	}
	orc_append(out, capacity_end, orc_state_at(old, capacity_end));
}

static int64_t extra_entries(const orc_vec *old, const struct rewrite *rewrite)
{
	AUTO_VEC orc_vec before = { 0 };
	AUTO_VEC orc_vec after = { 0 };
	uint64_t addr = rewrite->moved.addr;

	copy_states(&before, old, addr, rewrite->planned->capacity_end + 1 - addr, addr);
	append_function(&after, old, rewrite);
	return (int64_t)after.len - (int64_t)before.len;
}

/* Appends the old entries from @next on that lie before @addr. */
static void keep(orc_vec *out, const orc_vec *old, size_t next, uint64_t addr)
{
	for (; next < old->len && old->at[next].addr < addr; next++)
		orc_append(out, old->at[next].addr, old->at[next].state);
}

static void build(orc_vec *out, const orc_vec *old, const rewrite_vec *rewrites)
{
	size_t next = 0;

	for_each_kept(rewrite, rewrites) {
		keep(out, old, next, rewrite->moved.addr);
		append_function(out, old, rewrite);
		next = vec_lower_bound(old, rewrite->planned->capacity_end);
	}
	keep(out, old, next, UINT64_MAX);
}

void unwind_limit_entries(const struct orc_table *orc, rewrite_vec *rewrites)
{
	const orc_vec *old = &orc->entries;
	AUTO_VEC orc_vec trial = { 0 };
	AUTO_VEC VEC(struct ranked_func) ranked = { 0 };

	if (!old->len)
		return;
	build(&trial, old, rewrites);

	int64_t excess = (int64_t)trial.len - (int64_t)old->len;

	/* The padding after a function never runs, so its entries are the first to go. */
	vec_for_each(rewrite, rewrites) {
		if (rewrite->planned->reason || excess <= 0)
			continue;

		int64_t before = extra_entries(old, rewrite);

		rewrite->absorbs_padding = true;

		int64_t extra = extra_entries(old, rewrite);

		excess -= before - extra;
		if (extra > 0)
			vec_push(&ranked,
				 (struct ranked_func){ rewrite->planned->profile.weight / extra,
						       rewrite });
	}
	vec_sort_by_key(&ranked);
	for (size_t i = 0; i < ranked.len && excess > 0; i++) {
		excess -= extra_entries(old, ranked.at[i].rewrite);
		ranked.at[i].rewrite->planned->reason = SKIP_ORC_FULL;
	}
}

void unwind_rebuild(struct editor *editor, const struct orc_table *orc, const rewrite_vec *rewrites)
{
	AUTO_VEC orc_vec entries = { 0 };

	if (!orc->entries.len)
		return;
	build(&entries, &orc->entries, rewrites);
	orc_encode(orc, &entries, editor_at(editor, orc->ip_addr),
		   editor_at(editor, orc->state_addr));
}
