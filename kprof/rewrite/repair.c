// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts the new code into a copy of the kernel, with all that has to follow it. */
#include <sha1.h>

#include "kprof/rewrite/rewrite.h"
#include "lib/base/cursor.h"

static void write_code(struct editor *editor, const struct rewrite *rewrite)
{
	const struct moved_function *map = &rewrite->map;
	uint8_t *code = editor_at(editor, map->addr);
	/* Growing may cut a long NOP of the padding in two. */
	size_t touched = map->new_size > map->old_size ? rewrite->candidate->room_end - map->addr :
							 map->old_size;

	memset(code, OPCODE_INT3, touched);
	memcpy(code, rewrite->code.at, map->new_size);
	if (map->cold_size)
		memcpy(editor_at(editor, rewrite->cold.addr), rewrite->code.at + map->new_size,
		       map->cold_size);
}

static void resize_symbols(struct editor *editor, const struct kernel *kernel,
			   const struct moved_function *map)
{
	vec_for_range(placed, &kernel->functions.symbols, map->addr, map->addr + 1) {
		struct symbol resized = *placed->symbol;

		resized.size = map->new_size;
		if (placed->symbol->size == map->old_size)
			editor_set_symbol(editor, placed->symbol, &resized);
	}
}

static void shift_reloc(struct editor *editor, const struct reloc *reloc, uint64_t place_by,
			uint64_t addend_by)
{
	Elf64_Rela raw;

	memcpy(&raw, editor->bytes.at + reloc->offset, sizeof(raw));
	raw.r_offset += place_by;
	raw.r_addend = (int64_t)((uint64_t)raw.r_addend + addend_by);
	memcpy(editor->bytes.at + reloc->offset, &raw, sizeof(raw));
}

static void move_relocs(struct editor *editor, const struct kernel *kernel,
			const struct moved_function *map)
{
	vec_for_range(reloc, &kernel->relocs, map->addr, map->addr + map->old_size)
		shift_reloc(editor, reloc, moved_function_translate(map, reloc->addr) - reloc->addr,
			    0);
}

/* A target may be a jump that is gone; then it is where that jump led. */
static uint64_t translate_site(const struct moved_function *map, uint64_t addr)
{
	const struct move *move = moved_function_find(map, addr);

	for (size_t hops = 0; move && move->kind == MOVE_REMOVED && hops < map->moves.len; hops++) {
		addr = map->addr + move->old_target;
		move = moved_function_find(map, addr);
	}
	return moved_function_translate(map, addr);
}

static uint64_t translate_field(const struct rewrite *rewrite, const struct site *site)
{
	const struct table *table = site_table(rewrite->body.kernel, site);
	uint64_t origin = table_get(table, site->index, FIELD_SITE);

	if (table->id == TABLE_EXCEPTIONS &&
	    body_fixup_is_adjacent(&rewrite->body, origin, site->addr))
		return moved_function_translate(&rewrite->map, origin) + (site->addr - origin);
	return translate_site(&rewrite->map, site->addr);
}

static void move_sites(struct editor *editor, const struct rewrite *rewrite)
{
	const struct kernel *kernel = rewrite->body.kernel;

	vec_for_range(site, &kernel->sites, rewrite->body.addr, rewrite->body.end) {
		const struct table *table = site_table(kernel, site);
		uint64_t field = table_field_addr(table, site->index, site->field);
		uint64_t moved = translate_field(rewrite, site);

		table_set(table, editor_at(editor, table->addr), site->index, site->field, moved);
		vec_for_range(reloc, &kernel->relocs, field, field + !table->type->sorted)
			shift_reloc(editor, reloc, 0, moved - site->addr);
	}
}

static void aim_inroads(struct editor *editor, const struct kernel *kernel,
			const struct moved_function *map)
{
	vec_for_range(inroad, &kernel->inroads, map->addr, map->addr + map->old_size) {
		uint64_t moved = translate_site(map, inroad->addr);

		store_u32(editor_at(editor, inroad->field), moved - (inroad->field + 4));
		vec_for_range(reloc, &kernel->relocs, inroad->field, inroad->field + 1)
			shift_reloc(editor, reloc, 0, moved - inroad->addr);
	}
}

struct exception {
	uint64_t site, fixup;
	size_t index;
};

/* The kernel searches this table by halves, and does not sort it again. */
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

void repair_store_code_map(struct editor *editor, rewrite_vec *rewrites, struct code_map *map)
{
	const struct image *image = editor->image;
	AUTO_VEC byte_vec bytes = { 0 };

	if (image->build_id)
		vec_append(&map->old_build_id, image->build_id, image->build_id_size);
	for_each_open(rewrite, rewrites) {
		vec_push(&map->functions, rewrite->map);
		rewrite->map = (struct moved_function){ 0 };
	}
	code_map_encode(map, &bytes);
	editor_add_section(editor, CODE_MAP_SECTION, bytes.at, bytes.len);
}

/* The old id stands for all that has not changed. */
static void renew_build_id(struct editor *editor, const rewrite_vec *rewrites)
{
	const struct image *image = editor->image;
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	if (!image->build_id)
		return;
	SHA1Init(&context);
	SHA1Update(&context, image->build_id, image->build_id_size);
	for_each_open(rewrite, rewrites) {
		SHA1Update(&context, (const uint8_t *)&rewrite->map.addr, sizeof(uint64_t));
		SHA1Update(&context, rewrite->code.at, rewrite->code.len);
	}
	SHA1Final(digest, &context);
	memcpy(editor->bytes.at + (image->build_id - image->file.data), digest,
	       MIN(image->build_id_size, sizeof(digest)));
}

void repair_apply(struct editor *editor, const struct kernel *kernel, const rewrite_vec *rewrites)
{
	for_each_open(rewrite, rewrites) {
		write_code(editor, rewrite);
		resize_symbols(editor, kernel, &rewrite->map);
		move_relocs(editor, kernel, &rewrite->map);
		move_sites(editor, rewrite);
		aim_inroads(editor, kernel, &rewrite->map);
	}
	sort_exceptions(editor, &kernel->tables.at[TABLE_EXCEPTIONS]);
	unwind_rebuild(editor, &kernel->orc, rewrites);
	renew_build_id(editor, rewrites);
}
