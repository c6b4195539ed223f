// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/lists.h"

#include "lib/dwarf/relocs.h"

/* Before DWARF 5, an entry with this start address sets the base address. */
#define BASE_SELECTION UINT64_MAX
/*
 * An entry that is farther than this from the base address gets a new base, to keep its offsets
 * short.
 */
#define BASE_REACH (1 << 21)

struct list_reader {
	const struct unit *unit;
	enum list_kind kind;
	struct cursor cursor;
	uint64_t base;
};

enum dwarf_id list_section(const struct unit *unit, enum list_kind kind)
{
	if (kind == LIST_RANGES)
		return unit->version >= 5 ? DWARF_RNGLISTS : DWARF_RANGES;
	return unit->version >= 5 ? DWARF_LOCLISTS : DWARF_LOC;
}

const struct attribute *list_base(const struct unit *unit, enum list_kind kind)
{
	const struct attribute *base = die_attribute(
		&unit->root, kind == LIST_RANGES ? DW_AT_rnglists_base : DW_AT_loclists_base);

	return base && unit->version >= 5 && attribute_is_offset(unit, base) ? base : NULL;
}

bool attribute_is_list(const struct unit *unit, const struct attribute *attribute,
		       enum list_kind *kind)
{
	switch (attribute->field.name) {
	case DW_AT_ranges:
	case DW_AT_start_scope:
		*kind = LIST_RANGES;
		return attribute_is_offset(unit, attribute) ||
		       attribute->field.form == DW_FORM_rnglistx;
	case DW_AT_location:
	case DW_AT_frame_base:
	case DW_AT_data_member_location:
	case DW_AT_return_addr:
	case DW_AT_segment:
	case DW_AT_static_link:
	case DW_AT_string_length:
	case DW_AT_use_location:
	case DW_AT_vtable_elem_location:
		*kind = LIST_LOCATIONS;
		return attribute_is_offset(unit, attribute) ||
		       attribute->field.form == DW_FORM_loclistx;
	default:
		return false;
	}
}

static void add_entry(dwarf_list *list, struct list_reader *reader, struct list_entry entry)
{
	struct cursor *cursor = &reader->cursor;

	if (reader->kind == LIST_LOCATIONS) {
		entry.expression_size =
			reader->unit->version >= 5 ? cursor_uleb(cursor) : cursor_u16(cursor);
		entry.expression = cursor_take(cursor, entry.expression_size, 1);
	}
	vec_push(list, entry);
}

static void read_pairs(dwarf_list *list, struct list_reader *reader)
{
	for (;;) {
		uint64_t begin = cursor_u64(&reader->cursor), end = cursor_u64(&reader->cursor);

		if (!begin && !end)
			return;
		if (begin == BASE_SELECTION)
			reader->base = end;
		else
			add_entry(list, reader,
				  (struct list_entry){ .begin = reader->base + begin,
						       .end = reader->base + end });
	}
}

static uint64_t read_indexed_address(struct list_reader *reader)
{
	const uint8_t *slot = unit_address_slot(reader->unit, cursor_uleb(&reader->cursor));

	reader->cursor.overrun |= !slot;
	return slot ? load_u64(slot) : 0;
}

/*
 * DW_RLE_* codes equal DW_LLE_* codes, except that they lack default_location. This gives the
 * DW_LLE_* code.
 */
static unsigned int location_code(enum list_kind kind, uint8_t code)
{
	return code + (kind == LIST_RANGES && code >= DW_LLE_default_location);
}

static void read_coded(dwarf_list *list, struct list_reader *reader)
{
	struct cursor *cursor = &reader->cursor;

	for (unsigned int code; (code = location_code(reader->kind, cursor_u8(cursor)));) {
		struct list_entry entry = { 0 };

		switch (code) {
		case DW_LLE_base_addressx:
			reader->base = read_indexed_address(reader);
			continue;
		case DW_LLE_base_address:
			reader->base = cursor_u64(cursor);
			continue;
		case DW_LLE_offset_pair:
			entry.begin = reader->base + cursor_uleb(cursor);
			entry.end = reader->base + cursor_uleb(cursor);
			break;
		case DW_LLE_startx_endx:
			entry.begin = read_indexed_address(reader);
			entry.end = read_indexed_address(reader);
			break;
		case DW_LLE_startx_length:
			entry.begin = read_indexed_address(reader);
			entry.end = entry.begin + cursor_uleb(cursor);
			break;
		case DW_LLE_start_end:
			entry.begin = cursor_u64(cursor);
			entry.end = cursor_u64(cursor);
			break;
		case DW_LLE_start_length:
			entry.begin = cursor_u64(cursor);
			entry.end = entry.begin + cursor_uleb(cursor);
			break;
		case DW_LLE_default_location:
			entry.is_default = true;
			break;
		default:
			cursor->overrun = true;
			return;
		}
		add_entry(list, reader, entry);
	}
}

struct error *list_read(dwarf_list *list, const struct unit *unit, enum list_kind kind,
			const struct attribute *attribute, struct list_extent *extent)
{
	enum dwarf_id id = list_section(unit, kind);
	uint64_t offset = attribute->value;

	if (!attribute_is_offset(unit, attribute)) {
		const struct attribute *base = list_base(unit, kind);
		struct cursor table = dwarf_cursor(unit->dwarf, id, base ? base->value : 0);

		cursor_take(&table, attribute->value, DWARF_OFFSET_SIZE);
		offset = cursor_u32(&table);
		if (!base || table.overrun)
			return dwarf_error(unit->dwarf, unit->id, unit->offset,
					   "invalid list index");
		offset += base->value;
	}

	struct list_reader reader = { unit, kind, dwarf_cursor(unit->dwarf, id, offset),
				      unit->base_address };

	list->len = 0;
	extent->start = reader.cursor.at;
	if (unit->version >= 5)
		read_coded(list, &reader);
	else
		read_pairs(list, &reader);
	extent->size = reader.cursor.at - extent->start;
	if (reader.cursor.overrun)
		return dwarf_error(unit->dwarf, id, offset,
				   "damaged list, or an unknown kind of entry");
	return NULL;
}

struct error *list_read_views(dwarf_list *list, const struct unit *unit, uint64_t offset,
			      struct list_extent *extent)
{
	enum dwarf_id id = list_section(unit, LIST_LOCATIONS);
	struct cursor cursor = dwarf_cursor(unit->dwarf, id, offset);

	extent->start = cursor.at;
	vec_for_each(entry, list) {
		if (!entry->is_default) {
			entry->begin_view = cursor_uleb(&cursor);
			entry->end_view = cursor_uleb(&cursor);
		}
	}
	extent->size = cursor.at - extent->start;
	return cursor.overrun ? dwarf_error(unit->dwarf, id, offset, "views cut short") : NULL;
}

struct error *die_ranges(dwarf_list *list, const struct unit *unit, const struct die *die)
{
	const struct attribute *ranges = die_attribute(die, DW_AT_ranges);
	const struct attribute *low = die_attribute(die, DW_AT_low_pc);
	const struct attribute *high = die_attribute(die, DW_AT_high_pc);
	struct list_entry entry = { 0 };

	list->len = 0;
	if (ranges)
		return list_read(list, unit, LIST_RANGES, ranges, &(struct list_extent){ 0 });
	if (!low || !high)
		return NULL;
	if (!unit_address(unit, low, &entry.begin))
		return dwarf_error(unit->dwarf, unit->id, die->offset, "invalid address");
	if (!unit_address(unit, high, &entry.end))
		entry.end = entry.begin + high->value;
	vec_push(list, entry);
	return NULL;
}

/*
 * Whether a pair of addresses would read as the end of the list or as a new base. Discarded code
 * has such addresses. So has an empty range at the start of a section of a relocatable file, for
 * readers that put each section at 0.
 */
static bool is_reserved_pair(const struct dwarf *dwarf, const struct list_entry *entry)
{
	return entry->begin == BASE_SELECTION ||
	       (entry->begin == entry->end &&
		entry->begin == dwarf_fixed_range(dwarf, entry->begin).addr);
}

static void encode_pairs(const dwarf_list *list, const struct unit *unit, enum list_kind kind,
			 struct dwarf_section *section)
{
	byte_vec *out = &section->tail;

	if (unit->base_address) {
		put_number(out, BASE_SELECTION, DWARF_ADDRESS_SIZE);
		put_number(out, 0, DWARF_ADDRESS_SIZE);
	}
	vec_for_each(entry, list) {
		/* Linkers also write an empty range at 1 in place of a reserved pair. */
		bool reserved = is_reserved_pair(unit->dwarf, entry);

		put_address(section, reserved ? 1 : entry->begin);
		put_address(section, reserved ? 1 : entry->end);
		if (kind == LIST_LOCATIONS) {
			put_number(out, entry->expression_size, sizeof(uint16_t));
			put_copy(section, entry->expression, entry->expression_size);
		}
	}
	put_number(out, 0, DWARF_ADDRESS_SIZE);
	put_number(out, 0, DWARF_ADDRESS_SIZE);
}

/*
 * Chooses the lowest start address nearby, so that the following entries can share one base.
 * Returns the start addresses that may be written as offsets from it, of which it is the first.
 */
static struct range choose_base(const struct dwarf *dwarf, const dwarf_list *list,
				const struct list_entry *from)
{
	struct range fixed = dwarf_fixed_range(dwarf, from->begin);
	uint64_t base = from->begin;

	for (const struct list_entry *entry = from; entry < list->at + list->len; entry++)
		if (from->begin - entry->begin < BASE_REACH / 2 && entry->begin >= fixed.addr)
			base = MIN(base, entry->begin);
	return (struct range){ base, base + MIN(fixed.end - base, BASE_REACH) };
}

static void encode_coded(const dwarf_list *list, const struct unit *unit, enum list_kind kind,
			 struct dwarf_section *section)
{
	byte_vec *out = &section->tail;
	struct range reach = { 0 };

	vec_for_each(entry, list) {
		if (entry->is_default) {
			put_u8(out, DW_LLE_default_location);
		} else {
			if (entry->begin - reach.addr >= range_size(reach)) {
				reach = choose_base(unit->dwarf, list, entry);
				put_u8(out, kind == LIST_RANGES ? DW_RLE_base_address :
								  DW_LLE_base_address);
				put_address(section, reach.addr);
			}
			put_u8(out, DW_LLE_offset_pair);
			put_uleb(out, entry->begin - reach.addr);
			put_uleb(out, entry->end - reach.addr);
		}
		if (kind == LIST_LOCATIONS) {
			put_uleb(out, entry->expression_size);
			put_copy(section, entry->expression, entry->expression_size);
		}
	}
	put_u8(out, DW_LLE_end_of_list);
}

void list_encode(const dwarf_list *list, const struct unit *unit, enum list_kind kind)
{
	struct dwarf_section *section = &unit->dwarf->sections[list_section(unit, kind)];

	if (unit->version >= 5)
		encode_coded(list, unit, kind, section);
	else
		encode_pairs(list, unit, kind, section);
}

void list_encode_views(const dwarf_list *list, byte_vec *out)
{
	vec_for_each(entry, list) {
		if (!entry->is_default) {
			put_uleb(out, entry->begin_view);
			put_uleb(out, entry->end_view);
		}
	}
}

size_t list_table_begin(byte_vec *out, uint32_t offset_count)
{
	size_t start = record_begin(out);

	put_number(out, 5, sizeof(uint16_t));
	put_u8(out, DWARF_ADDRESS_SIZE);
	put_u8(out, 0);
	put_number(out, offset_count, sizeof(offset_count));
	return start;
}
