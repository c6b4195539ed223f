// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes the ORC table of a relocatable file anew. Its size is free, so the entries of code that
 * stayed are kept exactly, and each range of new code gets its own entries and a terminator.
 */
#include "kprof/rewrite/rewrite.h"

/* Of several entries for one address, the one from the last of these lists stays. */
struct new_entries {
	orc_vec terminators, resumed, real;
};

static void entries_deinit(struct new_entries *entries)
{
	vec_free(&entries->terminators);
	vec_free(&entries->resumed);
	vec_free(&entries->real);
}

static void add_part(struct new_entries *entries, const orc_vec *old,
		     const struct moved_func *moved, struct range part)
{
	AUTO_VEC orc_vec states = { 0 };

	if (!range_size(part))
		return;
	copy_moved_states(&states, old, moved, part);
	vec_append(&entries->real, states.at, states.len);
	vec_push(&entries->terminators, (struct orc_entry){ part.end, ORC_TERMINATOR });
}

/* The bytes whose old entries no longer hold: the function, its padding and a prefix that moved. */
static struct range old_place(const struct rewrite *rewrite)
{
	return (struct range){ rewrite->func.addr - rewrite_prefix_size(rewrite),
			       rewrite->planned->capacity_end };
}

static void add_old_places(struct new_entries *entries, const orc_vec *old,
			   const rewrite_vec *rewrites)
{
	uint64_t done = 0;

	for_each_kept(rewrite, rewrites) {
		struct range place = old_place(rewrite);

		if (done == place.addr)
			entries->resumed.len--;
		vec_for_range(entry, old, done, place.addr)
			vec_push(&entries->real, *entry);
		vec_push(&entries->terminators, (struct orc_entry){ place.addr, ORC_TERMINATOR });
		vec_push(&entries->resumed,
			 (struct orc_entry){ place.end, orc_state_at(old, place.end) });
		done = place.end;
	}
	vec_for_range(entry, old, done, UINT64_MAX)
		vec_push(&entries->real, *entry);
}

static void build(orc_vec *table, const orc_vec *old, const rewrite_vec *rewrites,
		  const struct addr_map *map)
{
	CLEANUP(entries_deinit) struct new_entries entries = { 0 };
	const orc_vec *lists[] = { &entries.terminators, &entries.resumed, &entries.real };
	size_t kept = 0;

	add_old_places(&entries, old, rewrites);
	vec_for_each(moved, &map->funcs) {
		add_part(&entries, old, moved, moved->hot);
		add_part(&entries, old, moved, moved->cold);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		vec_for_each(entry, lists[i])
			vec_push(table, *entry);
	vec_sort_by_key(table);
	vec_for_each(entry, table)
		if (entry == vec_last(table) || entry[1].addr != entry->addr)
			table->at[kept++] = *entry;
	table->len = kept;
}

struct error *relink_unwind(struct editor *editor, const struct orc_table *orc,
			    const rewrite_vec *rewrites, const struct addr_map *map)
{
	if (!orc->entries.len)
		return NULL;

	const struct section *ips = image_section_at(editor->image, orc->ip_addr);
	AUTO_VEC orc_vec table = { 0 };
	AUTO_VEC byte_vec states = { 0 };
	reloc_vec *relocs;

	build(&table, &orc->entries, rewrites, map);
	TRY(editor_relocs(editor, ips - editor->image->sections.at, &relocs));
	relocs->len = 0;
	vec_for_each(entry, &table) {
		size_t section = editor_section_at(editor, entry->addr);

		vec_push(relocs,
			 (struct reloc){ .addr = ips->addr + (entry - table.at) * ORC_IP_SIZE,
					 .value = entry->addr,
					 .symbol = editor_section_symbol(editor, section),
					 .type = R_X86_64_PC32 });
		vec_append(&states, &entry->state, ORC_STATE_SIZE);
	}

	AUTO_FREE uint8_t *zeros = xcalloc(table.len, ORC_IP_SIZE);

	editor_replace(editor, ips, zeros, table.len * ORC_IP_SIZE);
	editor_replace(editor, image_section_at(editor->image, orc->state_addr), states.at,
		       states.len);
	return NULL;
}
