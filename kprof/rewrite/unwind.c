// SPDX-License-Identifier: GPL-2.0-or-later
/* Rebuilds ORC from the original table and the code map. */
#include "kprof/rewrite/rewrite.h"

/* Appends the states of the old bytes [from, from + size), which are now at @to. */
static void carry(orc_vec *out, const orc_vec *old, uint64_t from, uint64_t size, uint64_t to)
{
	orc_append(out, to, orc_state_at(old, from));
	vec_for_range(entry, old, from + 1, from + size)
		orc_append(out, to + (entry->addr - from), entry->state);
}

/* An added jump changes nothing, so it has the state of the place that it leads to. */
static void carry_moves(orc_vec *out, const orc_vec *old, const struct moved_function *map,
			bool cold)
{
	vec_for_each(move, &map->moves)
		if (move->new_length && (move->new_offset >= map->new_size) == cold)
			carry(out, old, map->addr + move->old_offset,
			      move->old_length == move->new_length ? move->old_length : 1,
			      map->addr + move->new_offset);
}

/* Covers the cold part and the first byte after. */
static void append_cold_part(orc_vec *out, const orc_vec *old, const struct rewrite *rewrite)
{
	carry_moves(out, old, &rewrite->map, true);
	orc_append(out, rewrite->cold.end, orc_state_at(old, rewrite->cold.end));
}

/* Covers the function, its padding and the first byte after. */
static void append_function(orc_vec *out, const orc_vec *old, const struct rewrite *rewrite)
{
	const struct moved_function *map = &rewrite->map;
	uint64_t room_end = rewrite->candidate->room_end;
	uint64_t new_end = map->addr + map->new_size;
	uint64_t padding = MAX(new_end, map->addr + map->old_size);

	carry_moves(out, old, map, false);
	if (padding < room_end && !rewrite->absorbs_padding) {
		orc_append(out, new_end, orc_state_at(old, padding));
		carry(out, old, padding, room_end - padding, padding);
	}
	orc_append(out, room_end, orc_state_at(old, room_end));
}

static int64_t extra_entries(const orc_vec *old, const struct rewrite *rewrite)
{
	AUTO_VEC orc_vec before = { 0 };
	AUTO_VEC orc_vec after = { 0 };
	uint64_t addr = rewrite->map.addr;

	carry(&before, old, addr, rewrite->candidate->room_end + 1 - addr, addr);
	append_function(&after, old, rewrite);
	if (rewrite->cold.addr)
		append_cold_part(&after, old, rewrite);
	return (int64_t)after.len - (int64_t)before.len;
}

/* Appends the old entries from @next on that lie before @addr. */
static void keep(orc_vec *out, const orc_vec *old, size_t next, uint64_t addr)
{
	for (; next < old->len && old->at[next].addr < addr; next++)
		orc_append(out, old->at[next].addr, old->at[next].state);
}

/* The cold parts are in the same order as their functions. */
static void build(orc_vec *out, const orc_vec *old, const rewrite_vec *rewrites)
{
	const struct rewrite *cold = rewrites->at, *end = rewrites->at + rewrites->len;
	size_t next = 0;

	for (const struct rewrite *hot = rewrites->at; hot < end || cold < end;) {
		if (hot < end && hot->candidate->reason) {
			hot++;
		} else if (cold < end && (cold->candidate->reason || !cold->cold.addr)) {
			cold++;
		} else if (cold == end || (hot < end && hot->map.addr < cold->cold.addr)) {
			keep(out, old, next, hot->map.addr);
			append_function(out, old, hot);
			next = vec_lower_bound(old, hot++->candidate->room_end);
		} else {
			keep(out, old, next, cold->cold.addr);
			append_cold_part(out, old, cold);
			next = vec_lower_bound(old, cold++->cold.end);
		}
	}
	keep(out, old, next, UINT64_MAX);
}

struct bargain {
	uint64_t weight_per_entry;
	struct rewrite *rewrite;
};

void unwind_fit(const struct orc_table *orc, rewrite_vec *rewrites)
{
	const orc_vec *old = &orc->entries;
	AUTO_VEC orc_vec trial = { 0 };
	AUTO_VEC VEC(struct bargain) bargains = { 0 };

	if (!old->len)
		return;
	build(&trial, old, rewrites);

	int64_t excess = (int64_t)trial.len - (int64_t)old->len;

	/* The padding after a function never runs, so its entries are the first to go. */
	vec_for_each(rewrite, rewrites) {
		if (rewrite->candidate->reason || excess <= 0)
			continue;

		int64_t before = extra_entries(old, rewrite);

		rewrite->absorbs_padding = true;

		int64_t extra = extra_entries(old, rewrite);

		excess -= before - extra;
		if (extra > 0)
			vec_push(&bargains,
				 (struct bargain){ rewrite->candidate->weight / extra, rewrite });
	}
	vec_sort_by_key(&bargains);
	for (size_t i = 0; i < bargains.len && excess > 0; i++) {
		excess -= extra_entries(old, bargains.at[i].rewrite);
		bargains.at[i].rewrite->candidate->reason = REASON_ORC_FULL;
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
