// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the new code into a copy of a linked kernel, and updates all that points into it. */
#include "kprof/rewrite/rewrite.h"
#include "lib/base/cursor.h"

static void shift_reloc(struct editor *editor, const struct reloc *reloc, uint64_t offset_by,
			uint64_t addend_by)
{
	Elf64_Rela raw;

	memcpy(&raw, editor->bytes.at + reloc->offset, sizeof(raw));
	raw.r_offset += offset_by;
	raw.r_addend = (int64_t)((uint64_t)raw.r_addend + addend_by);
	memcpy(editor->bytes.at + reloc->offset, &raw, sizeof(raw));
}

static void move_relocs(struct editor *editor, const struct func *old, const struct addr_map *map)
{
	vec_for_range(reloc, &old->object->relocs, old->addr, old->end)
		shift_reloc(editor, reloc, addr_map_to_new(map, reloc->addr) - reloc->addr, 0);
}

static void move_sites(struct editor *editor, const struct func *old, const struct addr_map *map)
{
	const struct object *kernel = old->object;

	vec_for_range(site, &kernel->sites, old->addr, old->end) {
		const struct table *table = site_table(kernel, site);
		uint64_t field = table_field_addr(table, site->index, site->field);
		uint64_t new_addr = new_site_address(old, map, site);

		table_set(table, editor_at(editor, table->addr), site->index, site->field,
			  new_addr);
		/* The relocations of a sorted table are stale already. */
		if (!table->sorted)
			vec_for_range(reloc, &kernel->relocs, field, field + 1)
				shift_reloc(editor, reloc, 0, new_addr - site->addr);
	}
}

static void redirect_side_entries(struct editor *editor, const struct safety *safety,
				  const struct func *old, const struct addr_map *map)
{
	vec_for_range(entry, &safety->side_entries, old->addr, old->end) {
		uint64_t new_addr = addr_map_to_new(map, entry->addr);

		store_u32(editor_at(editor, entry->field), new_addr - (entry->field + 4));
		vec_for_range(reloc, &safety->kernel->relocs, entry->field, entry->field + 1)
			shift_reloc(editor, reloc, 0, new_addr - entry->addr);
	}
}

struct exception {
	uint64_t site, fixup;
	size_t index;
};

/*
 * search_extable() in lib/extable.c bisects this table. sort_main_extable() in kernel/extable.c
 * does not sort it at boot, because the build already did.
 */
static void sort_exceptions(struct editor *editor, const struct table *original)
{
	AUTO_VEC VEC(struct exception) entries = { 0 };
	struct table table = *original;

	if (!table.count)
		return;

	uint8_t *bytes = editor_at(editor, table.addr);

	table.data = bytes;
	for (size_t i = 0; i < table.count; i++)
		vec_push(&entries, (struct exception){ table_get(&table, i, FIELD_SITE),
						       table_get(&table, i, FIELD_TARGET), i });
	vec_sort_by_key(&entries);
	for (size_t i = 0; i < table.count; i++) {
		memcpy(bytes + i * table.stride, table_entry(original, entries.at[i].index),
		       table_entry_size(&table, i));
		table_set(&table, bytes, i, FIELD_SITE, entries.at[i].site);
		table_set(&table, bytes, i, FIELD_TARGET, entries.at[i].fixup);
	}
}

void repair_apply(struct editor *editor, const struct safety *safety, const rewrite_vec *rewrites,
		  const struct addr_map *map)
{
	const struct object *kernel = safety->kernel;
	AUTO_VEC byte_vec stored = { 0 };

	for_each_kept(rewrite, rewrites) {
		write_code(editor, rewrite);
		update_symbols(editor, rewrite);
		move_relocs(editor, &rewrite->func, map);
		move_sites(editor, &rewrite->func, map);
		redirect_side_entries(editor, safety, &rewrite->func, map);
	}
	sort_exceptions(editor, &kernel->tables.at[TABLE_EXCEPTIONS]);
	unwind_rebuild(editor, &kernel->orc, rewrites);
	renew_build_id(editor, rewrites);
	addr_map_encode(map, &stored);
	editor_add_section(editor, CODE_MAP_SECTION, stored.at, stored.len);
}
