// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/debug/debug.h"

#include "kprof/debug/update.h"

#define REMEDY                                                                        \
	"build the kernel with other debug options, or drop its DWARF with `objcopy " \
	"--strip-debug --keep-file-symbols`"

/* In the header of a table of .debug_macro. */
#define MACRO_HAS_LINE_OFFSET 2

/* A field that holds an offset into .debug_line. */
struct line_reference {
	enum dwarf_id id;
	const uint8_t *place;
	uint32_t offset;
};

/* What the units' roots say. */
struct unit_scan {
	u64_vec units, line_tables; /* the offsets of those that have moved code */
	VEC(struct line_reference) line_references;
	size_t split_units; /* with moved code */
};

static void scan_deinit(struct unit_scan *scan)
{
	vec_free(&scan->units);
	vec_free(&scan->line_tables);
	vec_free(&scan->line_references);
}

static void add_line_reference(struct unit_scan *scan, enum dwarf_id id, const uint8_t *place)
{
	if (place)
		vec_push(&scan->line_references,
			 (struct line_reference){ id, place, load_u32(place) });
}

static void scan_macros(struct unit_scan *scan, const struct unit *unit, uint64_t name)
{
	const struct attribute *macros = die_attribute(&unit->root, name);

	if (!macros)
		return;

	struct cursor header = dwarf_cursor(unit->dwarf, DWARF_MACRO, macros->value);

	cursor_u16(&header);
	if (cursor_u8(&header) & MACRO_HAS_LINE_OFFSET)
		add_line_reference(scan, DWARF_MACRO, cursor_take(&header, 1, DWARF_OFFSET_SIZE));
}

static struct error *scan_unit(struct unit_scan *scan, const struct addr_map *map,
			       const struct unit *unit)
{
	const struct die *root = &unit->root;
	const struct attribute *lines = die_attribute(root, DW_AT_stmt_list);
	AUTO_VEC dwarf_list ranges = { 0 };

	if (lines && !attribute_is_offset(unit, lines))
		return dwarf_error(unit->dwarf, unit->id, root->offset,
				   "invalid line table offset");
	add_line_reference(scan, unit->id, lines ? lines->bytes : NULL);
	scan_macros(scan, unit, DW_AT_macros);
	scan_macros(scan, unit, DW_AT_GNU_macros);
	TRY(die_ranges(&ranges, unit, root));
	if (unit->id != DWARF_INFO || !list_touches(map, &ranges))
		return NULL;
	vec_push(&scan->units, unit->offset);
	if (lines)
		vec_push(&scan->line_tables, lines->value);
	scan->split_units +=
		die_attribute(root, DW_AT_dwo_name) || die_attribute(root, DW_AT_GNU_dwo_name);
	return NULL;
}

static struct error *scan_section(struct unit_scan *scan, struct dwarf_update *update,
				  enum dwarf_id id)
{
	for (uint64_t offset = 0; offset < update->dwarf.sections[id].size;) {
		CLEANUP(unit_close) struct unit unit = { 0 };

		TRY(unit_open(&unit, &update->dwarf, id, offset));
		TRY(scan_unit(scan, update->map, &unit));
		offset = unit.end;
	}
	return NULL;
}

static struct error *move_line_tables(struct dwarf_update *update, struct unit_scan *scan)
{
	AUTO_VEC offset_vec tables = { 0 };

	vec_sort_by_key(&scan->line_tables);
	TRY(update_lines(update, &scan->line_tables, &tables));
	vec_for_each(reference, &scan->line_references) {
		const struct new_offset *table = vec_find(&tables, reference->offset);

		if (!table)
			return dwarf_error(&update->dwarf, DWARF_LINE, reference->offset,
					   "a unit points here, but no line table starts here");
		store_u32(dwarf_patch(&update->dwarf, reference->id, reference->place), table->new);
	}
	return NULL;
}

static struct error *update_units(struct dwarf_update *update, const u64_vec *offsets)
{
	struct dwarf_section *slots = &update->dwarf.sections[DWARF_ADDR];

	put_bytes(&update->slots, slots->data, slots->size);
	update->slot_used = xcalloc(slots->size + 1, sizeof(bool));
	vec_for_each(offset, offsets) {
		CLEANUP(unit_close) struct unit unit = { 0 };

		TRY(unit_open(&unit, &update->dwarf, DWARF_INFO, *offset));
		TRY(update_entries(update, &unit));
	}
	if (update->slots.len)
		memcpy(dwarf_patch(&update->dwarf, DWARF_ADDR, slots->data), update->slots.at,
		       update->slots.len);
	return NULL;
}

/* They describe the link, and nothing applies them to an executable. */
static void drop_relocations(struct editor *editor)
{
	vec_for_each(section, &editor->image->sections)
		if (section->type == SHT_RELA && !(section->flags & SHF_ALLOC) &&
		    starts_with(section->name, ".rela.debug_"))
			editor_replace(editor, section, NULL, 0);
}

static void warn_of_stale(findings *stale, const struct image *image, const struct unit_scan *scan)
{
	if (scan->split_units)
		findings_warn(
			stale, "debug.split", 0,
			"split DWARF: the .dwo files are not updated, so inline stacks and variables "
			"within rewritten functions will be wrong; lines and unwinding are right")
			->remedy = "build without CONFIG_DEBUG_INFO_SPLIT";
	if (image_section(image, ".gdb_index"))
		findings_warn(stale, "debug.index", 0,
			      ".gdb_index is not updated, so gdb may not find code that has moved")
			->remedy = "run gdb-add-index after optimising, not before";
}

static void update_deinit(struct dwarf_update *update)
{
	dwarf_close(&update->dwarf);
	vec_free(&update->slots);
	free(update->slot_used);
}

/* The GNU form of compression, from before SHF_COMPRESSED. */
static bool has_zdebug(const struct image *image)
{
	vec_for_each(section, &image->sections)
		if (starts_with(section->name, ".zdebug_"))
			return true;
	return false;
}

static struct error *run_steps(struct editor *editor, const struct addr_map *map, findings *stale)
{
	CLEANUP(update_deinit) struct dwarf_update update = { .map = map };
	CLEANUP(scan_deinit) struct unit_scan scan = { 0 };

	TRY(dwarf_open(&update.dwarf, editor));
	TRY(scan_section(&scan, &update, DWARF_INFO));
	TRY(scan_section(&scan, &update, DWARF_TYPES));
	TRY(move_line_tables(&update, &scan));
	TRY(update_units(&update, &scan.units));
	TRY(update_aranges(&update));
	TRY(update_frames(&update));
	TRY(dwarf_store(&update.dwarf));
	if (editor->image->type != ET_REL)
		drop_relocations(editor);
	warn_of_stale(stale, editor->image, &scan);
	return NULL;
}

struct error *debug_update(struct editor *editor, const struct addr_map *map, findings *stale)
{
	if (has_zdebug(editor->image))
		return error_remedy(
			error_refused("%s: DWARF in .zdebug sections is not supported",
				      editor->image->path),
			"convert it with `objcopy --compress-debug-sections=zlib-gabi`");
	return error_remedy(run_steps(editor, map, stale), REMEDY);
}
