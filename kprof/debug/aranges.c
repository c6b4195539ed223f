// SPDX-License-Identifier: GPL-2.0-or-later
/* .debug_aranges, the index from addresses to units. */
#include "kprof/debug/update.h"
#include "kprof/object/module.h"

/* After the length: the version, the unit's offset, two sizes, and padding. */
#define HEADER_SIZE 12

static bool read_set(dwarf_list *ranges, struct cursor set)
{
	struct cursor header = cursor_slice(&set, HEADER_SIZE);
	uint16_t version = cursor_u16(&header);

	cursor_u32(&header);
	if (version != 2 || cursor_u16(&header) != DWARF_ADDRESS_SIZE)
		return false;
	ranges->len = 0;
	while (cursor_left(&set)) {
		uint64_t begin = cursor_u64(&set), length = cursor_u64(&set);

		if (length)
			vec_push(ranges,
				 (struct list_entry){ .begin = begin, .end = begin + length });
	}
	return !set.overrun;
}

static void put_ranges(struct dwarf_section *out, const dwarf_list *ranges)
{
	vec_for_each(range, ranges) {
		if (range->begin == range->end)
			continue;
		put_address(out, range->begin);
		put_number(&out->tail, range->end - range->begin, DWARF_ADDRESS_SIZE);
	}
	put_number(&out->tail, 0, DWARF_ADDRESS_SIZE);
	put_number(&out->tail, 0, DWARF_ADDRESS_SIZE);
}

struct error *update_aranges(struct dwarf_update *update)
{
	struct dwarf_section *section = &update->dwarf.sections[DWARF_ARANGES];
	struct cursor cursor = dwarf_cursor(&update->dwarf, DWARF_ARANGES, 0);
	byte_vec *out = &section->tail;
	AUTO_VEC dwarf_list old = { 0 };
	AUTO_VEC dwarf_list new = { 0 };

	section->rebuilt = true;
	/*
	 * LLVM reads this section without its relocations. With zeros in the fields, it would find
	 * the first unit's code only while that is one range at offset 0. A module is not linked
	 * again, so its fields need not be zero.
	 */
	section->shows_addends = image_section(update->dwarf.editor->image, THIS_MODULE_SECTION);
	while (cursor_left(&cursor)) {
		uint64_t offset = cursor.at - section->data;
		struct cursor set = cursor_record(&cursor);
		size_t start = record_begin(out);

		if (!read_set(&old, set))
			return dwarf_error(&update->dwarf, DWARF_ARANGES, offset,
					   "damaged or unsupported address ranges");
		if (list_touches(update->map, &old)) {
			put_copy(section, set.at, HEADER_SIZE);
			ranges_translate(update->map, &old, &new);
			put_ranges(section, &new);
		} else {
			put_copy(section, set.at, cursor_left(&set));
		}
		record_end(out, start);
	}
	return NULL;
}
