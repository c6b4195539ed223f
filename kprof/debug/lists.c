// SPDX-License-Identifier: GPL-2.0-or-later
/* Range and location lists. The new ones go at the end, so that other units' stay in place. */
#include "kprof/debug/update.h"

bool list_touches(const struct addr_map *map, const dwarf_list *list)
{
	vec_for_each(entry, list)
		if (addr_map_touches(map, entry->begin, entry->end))
			return true;
	return false;
}

/* Appends the parts of @old, by address. An empty entry marks a place, and stays empty. */
static void add_translated(dwarf_list *list, const struct addr_map *map,
			   const struct list_entry *old)
{
	AUTO_VEC moved_range_vec parts = { 0 };
	struct list_entry entry = *old;
	size_t first = list->len;

	if (!addr_map_touches(map, old->begin, old->end)) {
		vec_push(list, entry);
		return;
	}
	if (old->begin == old->end) {
		entry.begin = entry.end = addr_map_to_new(map, old->begin);
		vec_push(list, entry);
		return;
	}
	addr_map_ranges(map, old->begin, old->end, &parts);

	/* Line rows move with their instruction, so a view holds where its address went. */
	uint64_t begin = old->begin_view ? addr_map_to_new(map, old->begin) : 0;
	uint64_t end = old->end_view ? addr_map_to_new(map, old->end) : 0;

	vec_for_each(part, &parts) {
		if (list->len == first || vec_last(list)->end != part->addr) {
			entry.begin = part->addr;
			entry.begin_view = part->addr == begin ? old->begin_view : 0;
			vec_push(list, entry);
		}
		vec_last(list)->end = part->end;
		vec_last(list)->end_view = part->end == end ? old->end_view : 0;
	}
}

void locations_translate(const struct addr_map *map, const dwarf_list *old, dwarf_list *new)
{
	new->len = 0;
	vec_for_each(entry, old)
		add_translated(new, map, entry);
}

static int compare_entries(const void *left, const void *right)
{
	const struct list_entry *a = left, *b = right;

	return a->begin != b->begin ? COMPARE(a->begin, b->begin) : COMPARE(a->end, b->end);
}

/* Sorts, and joins what touches. */
static void join_ranges(dwarf_list *list)
{
	size_t count = 0;

	vec_sort(list, compare_entries);
	vec_for_each(range, list) {
		if (count && range->begin <= list->at[count - 1].end)
			list->at[count - 1].end = MAX(list->at[count - 1].end, range->end);
		else
			list->at[count++] = *range;
	}
	list->len = count;
}

/* Makes the first range begin at @entry. If no range holds that, an empty one marks it. */
static void start_with(dwarf_list *list, uint64_t entry)
{
	const struct list_entry *nearest = vec_floor(list, entry);
	struct list_entry first = { .begin = entry, .end = entry };
	size_t index = nearest ? nearest - list->at : 0;

	if (nearest && entry < nearest->end) {
		first.end = nearest->end;
		list->at[index].end = entry;
	}
	if (!nearest || nearest->begin != entry) {
		index = list->len;
		vec_push(list, first);
	}
	memmove(list->at + 1, list->at, index * sizeof(first));
	list->at[0] = first;
}

void ranges_translate(const struct addr_map *map, const dwarf_list *old, dwarf_list *new)
{
	locations_translate(map, old, new);
	join_ranges(new);
	if (old->len)
		start_with(new, addr_map_to_new(map, old->at->begin));
}

struct list_writer {
	struct dwarf_update *update;
	struct unit *unit;
	enum list_kind kind;
	enum dwarf_id id;
	byte_vec *out;
	dwarf_list old, new;
	VEC(struct list_extent) replaced;
};

static void writer_deinit(struct list_writer *writer)
{
	vec_free(&writer->old);
	vec_free(&writer->new);
	vec_free(&writer->replaced);
}

static uint64_t next_offset(const struct list_writer *writer)
{
	return dwarf_tail_offset(&writer->unit->dwarf->sections[writer->id]);
}

/* Writes the translation of @writer->old, after its views if it has any. Returns its offset. */
static uint64_t write_list(struct list_writer *writer, bool has_views)
{
	if (writer->kind == LIST_RANGES && list_touches(writer->update->map, &writer->old))
		ranges_translate(writer->update->map, &writer->old, &writer->new);
	else
		locations_translate(writer->update->map, &writer->old, &writer->new);
	if (has_views)
		list_encode_views(&writer->new, writer->out);

	uint64_t offset = next_offset(writer);

	list_encode(&writer->new, writer->unit, writer->kind);
	return offset;
}

static bool is_indexed(const struct unit *unit, const struct list_use *use)
{
	return !attribute_is_offset(unit, &use->list);
}

/* Puts the indexed lists first, in their order, so that no new index is longer than the old. */
static uint32_t sort_uses(const struct unit *unit, struct unit_lists *lists)
{
	uint32_t indexes = 0;

	vec_for_each(use, &lists->uses)
		use->order = is_indexed(unit, use) ? MIN(use->list.value, UINT32_MAX) :
						     use->list.value + UINT32_MAX + 1;
	vec_sort_by_key(&lists->uses);
	vec_for_each(use, &lists->uses)
		indexes += is_indexed(unit, use) &&
			   (use == lists->uses.at || use[-1].order != use->order);
	return indexes;
}

/* What the attributes that name one list are to hold. */
struct list_offsets {
	bool is_new;
	uint64_t list, views;
};

static struct error *place_list(struct list_writer *writer, const struct list_use *use, bool always,
				struct list_offsets *placement)
{
	struct list_extent extent;

	TRY(list_read(&writer->old, writer->unit, writer->kind, &use->list, &extent));
	vec_for_each(entry, &writer->old)
		update_expression(writer->update, writer->id, entry->expression,
				  entry->expression_size);
	placement->is_new = always || list_touches(writer->update->map, &writer->old);
	if (!placement->is_new)
		return NULL;
	vec_push(&writer->replaced, extent);
	if (use->views.size) {
		TRY(list_read_views(&writer->old, writer->unit, use->views.value, &extent));
		vec_push(&writer->replaced, extent);
	}
	placement->views = next_offset(writer);
	placement->list = write_list(writer, use->views.size);
	return NULL;
}

/* @table is where the offsets of the indexed lists go, within the section's tail. */
static struct error *write_used(struct list_writer *writer, const struct unit_lists *lists,
				size_t table, bool all)
{
	struct unit *unit = writer->unit;
	uint64_t base = next_offset(writer) - writer->out->len + table;
	struct list_offsets placement = { 0 };
	size_t index = 0;

	vec_for_each(use, &lists->uses) {
		bool indexed = is_indexed(unit, use);

		if (use == lists->uses.at || use[-1].order != use->order ||
		    (!indexed && use[-1].views.value != use->views.value)) {
			TRY(place_list(writer, use, all, &placement));
			if (indexed) {
				store_u32(writer->out->at + table + index * DWARF_OFFSET_SIZE,
					  placement.list - base);
				placement.list = index++;
			}
		}
		if (placement.is_new)
			unit_set(unit, &use->list, placement.list);
		if (placement.is_new && use->views.size)
			unit_set(unit, &use->views, placement.views);
	}
	return NULL;
}

/*
 * A dump of the section would take views that no entry names for a damaged list; zeros read as
 * empty lists. Range lists stay, since GCC lets one scope use the end of another's.
 */
static void erase_replaced(struct list_writer *writer)
{
	if (writer->kind == LIST_LOCATIONS)
		vec_for_each(extent, &writer->replaced)
			dwarf_erase(writer->unit->dwarf, writer->id, extent->start, extent->size);
}

static struct error *write_scopes(struct list_writer *writer, struct unit_lists *lists)
{
	CLEANUP(die_deinit) struct die die = { 0 };

	vec_for_each(scope, &lists->scopes) {
		TRY(die_read(&die, writer->unit, scope->die));
		TRY(die_ranges(&writer->old, writer->unit, &die));
		scope->list = write_list(writer, false);
	}
	return NULL;
}

struct error *update_lists(struct dwarf_update *update, struct unit *unit, enum list_kind kind,
			   struct unit_lists *lists, bool all)
{
	enum dwarf_id id = list_section(unit, kind);
	byte_vec *out = &update->dwarf.sections[id].tail;
	CLEANUP(writer_deinit)
	struct list_writer writer = {
		.update = update, .unit = unit, .kind = kind, .id = id, .out = out
	};
	const struct attribute *base = list_base(unit, kind);
	uint32_t indexes = sort_uses(unit, lists);
	size_t start = unit->version >= 5 ? list_table_begin(out, indexes) : out->len;
	size_t table = out->len;
	uint64_t new_base = next_offset(&writer);

	for (uint32_t i = 0; i < indexes; i++)
		put_number(out, 0, DWARF_OFFSET_SIZE);
	/* Some readers look for a unit's lists only within the table that it names. */
	TRY(write_used(&writer, lists, table, all || base));
	TRY(write_scopes(&writer, lists));
	erase_replaced(&writer);
	if (out->len == table) {
		out->len = start;
		return NULL;
	}
	if (unit->version >= 5)
		record_end(out, start);
	if (base)
		unit_set(unit, base, new_base);
	return NULL;
}
