// SPDX-License-Identifier: GPL-2.0-or-later
/* Range and location lists. The new ones go after the old, which other units may still use. */
#include "kprof/debug/update.h"

bool list_touches(const struct motion *motion, const dwarf_list *list)
{
	vec_for_each(entry, list)
		if (motion_touches(motion, entry->begin, entry->end))
			return true;
	return false;
}

/* Appends the parts of @old, by address. An empty entry marks a place, and stays empty. */
static void add_translated(dwarf_list *list, const struct motion *motion,
			   const struct list_entry *old)
{
	AUTO_VEC span_vec spans = { 0 };
	struct list_entry part = *old;
	size_t first = list->len;

	if (!motion_touches(motion, old->begin, old->end)) {
		vec_push(list, part);
		return;
	}
	if (old->begin == old->end) {
		part.begin = part.end = motion_start(motion, old->begin);
		vec_push(list, part);
		return;
	}
	motion_spans(motion, old->begin, old->end, &spans);

	/* Line rows move with their instruction, so a view holds where its address went. */
	uint64_t begin = old->begin_view ? motion_start(motion, old->begin) : 0;
	uint64_t end = old->end_view ? motion_start(motion, old->end) : 0;

	vec_for_each(span, &spans) {
		if (list->len == first || vec_last(list)->end != span->addr) {
			part.begin = span->addr;
			part.begin_view = span->addr == begin ? old->begin_view : 0;
			vec_push(list, part);
		}
		vec_last(list)->end = span->end;
		vec_last(list)->end_view = span->end == end ? old->end_view : 0;
	}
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

static void start_with(dwarf_list *list, uint64_t entry)
{
	const struct list_entry *holder = vec_floor(list, entry);

	if (!holder || (entry >= holder->end && entry != holder->begin))
		return;

	size_t index = holder - list->at;
	struct list_entry first = { .begin = entry, .end = holder->end };

	if (holder->begin < entry) {
		list->at[index].end = entry;
		index = list->len;
		vec_push(list, first);
	}
	memmove(list->at + 1, list->at, index * sizeof(first));
	list->at[0] = first;
}

void ranges_translate(const struct motion *motion, const dwarf_list *old, dwarf_list *new)
{
	new->len = 0;
	vec_for_each(range, old)
		add_translated(new, motion, range);
	if (!old->len)
		return;

	uint64_t entry = motion_start(motion, old->at->begin);

	if (!new->len)
		vec_push(new, (struct list_entry){ .begin = entry, .end = entry });
	join_ranges(new);
	start_with(new, entry);
}

struct writer {
	const struct motion *motion;
	struct unit *unit;
	enum list_kind kind;
	enum dwarf_id id;
	byte_vec *out;
	dwarf_list old, new;
};

static void writer_deinit(struct writer *writer)
{
	vec_free(&writer->old);
	vec_free(&writer->new);
}

static uint64_t next_offset(const struct writer *writer)
{
	return dwarf_tail_offset(writer->unit->dwarf, writer->id);
}

/* Writes the translation of @writer->old, after its views if it has any. Returns its offset. */
static uint64_t write_list(struct writer *writer, bool has_views)
{
	if (writer->kind == LIST_RANGES && list_touches(writer->motion, &writer->old)) {
		ranges_translate(writer->motion, &writer->old, &writer->new);
	} else {
		writer->new.len = 0;
		vec_for_each(entry, &writer->old)
			add_translated(&writer->new, writer->motion, entry);
	}
	if (has_views)
		list_encode_views(&writer->new, writer->out);

	uint64_t offset = next_offset(writer);

	list_encode(&writer->new, writer->unit, writer->kind, writer->out);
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

/* @table is where the offsets of the indexed lists go, within the section's tail. */
static struct error *write_used(struct writer *writer, const struct unit_lists *lists, size_t table,
				bool all)
{
	struct unit *unit = writer->unit;
	uint64_t base = next_offset(writer) - writer->out->len + table, value = 0, views = 0;
	uint32_t index = 0;
	bool written = false;

	vec_for_each(use, &lists->uses) {
		if (use == lists->uses.at || use[-1].order != use->order ||
		    (!is_indexed(unit, use) && use[-1].views.value != use->views.value)) {
			TRY(list_read(&writer->old, unit, writer->kind, &use->list));
			written = all || list_touches(writer->motion, &writer->old);
			if (!written)
				continue;
			if (use->views.size)
				TRY(list_read_views(&writer->old, unit, use->views.value));
			views = next_offset(writer);
			value = write_list(writer, use->views.size);
			if (is_indexed(unit, use)) {
				store_u32(writer->out->at + table +
						  (size_t)index * DWARF_OFFSET_SIZE,
					  value - base);
				value = index++;
			}
		}
		if (written)
			unit_set(unit, &use->list, value);
		if (written && use->views.size)
			unit_set(unit, &use->views, views);
	}
	return NULL;
}

static struct error *write_scopes(struct writer *writer, struct unit_lists *lists)
{
	CLEANUP(die_deinit) struct die die = { 0 };

	vec_for_each(scope, &lists->scopes) {
		TRY(die_read(&die, writer->unit, scope->die));
		TRY(die_ranges(&writer->old, writer->unit, &die));
		scope->list = write_list(writer, false);
	}
	return NULL;
}

struct error *update_lists(struct update *update, struct unit *unit, enum list_kind kind,
			   struct unit_lists *lists, bool all)
{
	enum dwarf_id id = list_section(unit, kind);
	byte_vec *out = &update->dwarf.sections[id].tail;
	CLEANUP(writer_deinit)
	struct writer writer = {
		.motion = &update->motion, .unit = unit, .kind = kind, .id = id, .out = out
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
