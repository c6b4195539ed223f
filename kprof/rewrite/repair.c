// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the new code into a copy of the kernel, and updates all that points into it. */
#include <sha1.h>

#include "kprof/rewrite/rewrite.h"
#include "kprof/safety/flow.h"
#include "lib/base/cursor.h"

static void write_code(struct editor *editor, const struct rewrite *rewrite)
{
	const struct moved_func *moved = &rewrite->moved;
	uint8_t *code = editor_at(editor, moved->addr);
	/*
	 * A function that grows may cut a long NOP of its padding in two, so we refill all of that.
	 */
	size_t touched = range_size(moved->hot) > moved->old_size ?
				 rewrite->planned->capacity_end - moved->addr :
				 moved->old_size;

	memset(code, OPCODE_INT3, touched);
	memcpy(code, rewrite->code.at, range_size(moved->hot));
	if (range_size(moved->cold))
		memcpy(editor_at(editor, rewrite->cold.addr),
		       rewrite->code.at + range_size(moved->hot), range_size(moved->cold));
}

static void resize_symbols(struct editor *editor, const struct object *kernel,
			   const struct moved_func *moved)
{
	vec_for_range(ref, &kernel->symtab.by_addr, moved->addr, moved->addr + 1) {
		struct symbol resized = *ref->symbol;

		resized.size = range_size(moved->hot);
		if (ref->symbol->size == moved->old_size)
			editor_set_symbol(editor, ref->symbol, &resized);
	}
}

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

/* An adjacent fixup keeps its distance, even if the code that was there has gone elsewhere. */
static uint64_t new_site_address(const struct func *old, const struct addr_map *map,
				 const struct site *site)
{
	uint64_t source = site_source(site);

	if (site->table == TABLE_EXCEPTIONS && fixup_is_adjacent(old, source, site->addr))
		return addr_map_to_new(map, source) + (site->addr - source);
	return addr_map_to_new(map, site->addr);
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
		       table.stride);
		table_set(&table, bytes, i, FIELD_SITE, entries.at[i].site);
		table_set(&table, bytes, i, FIELD_TARGET, entries.at[i].fixup);
	}
}

void repair_store_map(struct editor *editor, const rewrite_vec *rewrites, struct addr_map *map)
{
	const struct image *image = editor->image;
	AUTO_VEC byte_vec bytes = { 0 };

	if (image->build_id)
		vec_append(&map->old_build_id, image->build_id, image->build_id_size);
	for_each_kept(rewrite, rewrites) {
		struct moved_func copy = rewrite->moved;

		copy.moves.at = xmemdup(copy.moves.at, copy.moves.len * sizeof(*copy.moves.at));
		copy.moves.cap = copy.moves.len;
		vec_push(&map->funcs, copy);
	}
	addr_map_index(map);
	addr_map_encode(map, &bytes);
	editor_add_section(editor, CODE_MAP_SECTION, bytes.at, bytes.len);
}

/* The new build-id is a hash of the old one, which covers all that stayed, and of the new code. */
static void renew_build_id(struct editor *editor, const rewrite_vec *rewrites)
{
	const struct image *image = editor->image;
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	if (!image->build_id)
		return;
	SHA1Init(&context);
	SHA1Update(&context, image->build_id, image->build_id_size);
	for_each_kept(rewrite, rewrites) {
		SHA1Update(&context, (const uint8_t *)&rewrite->moved.addr, sizeof(uint64_t));
		SHA1Update(&context, rewrite->code.at, rewrite->code.len);
	}
	SHA1Final(digest, &context);
	memcpy(editor->bytes.at + (image->build_id - image->file.data), digest,
	       MIN(image->build_id_size, sizeof(digest)));
}

void repair_apply(struct editor *editor, const struct safety *safety, const rewrite_vec *rewrites,
		  const struct addr_map *map)
{
	const struct object *kernel = safety->kernel;

	for_each_kept(rewrite, rewrites) {
		write_code(editor, rewrite);
		resize_symbols(editor, kernel, &rewrite->moved);
		move_relocs(editor, &rewrite->func, map);
		move_sites(editor, &rewrite->func, map);
		redirect_side_entries(editor, safety, &rewrite->func, map);
	}
	sort_exceptions(editor, &kernel->tables.at[TABLE_EXCEPTIONS]);
	unwind_rebuild(editor, &kernel->orc, rewrites);
	renew_build_id(editor, rewrites);
}
