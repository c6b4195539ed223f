/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Range lists and location lists, in the formats before and since DWARF 5. */
#pragma once

#include "lib/dwarf/unit.h"

enum list_kind {
	LIST_RANGES,
	LIST_LOCATIONS,
};

struct list_entry {
	uint64_t begin, end;
	/*
	 * The rest is for locations. A view number selects one of the line rows that share an
	 * address.
	 */
	uint64_t begin_view, end_view;
	const uint8_t *expression;
	size_t expression_size;
	bool is_default; /* it has no addresses, and holds wherever no other entry does */
};

typedef VEC(struct list_entry) dwarf_list;

enum dwarf_id list_section(const struct unit *unit, enum list_kind kind);
/* The root's attribute that says where the unit's table of list offsets is, or NULL. */
const struct attribute *list_base(const struct unit *unit, enum list_kind kind);
/* Whether @attribute names a list, and of which kind. */
bool attribute_is_list(const struct unit *unit, const struct attribute *attribute,
		       enum list_kind *kind);

/* The bytes that a list occupies in its section. */
struct list_extent {
	const uint8_t *start;
	size_t size;
};

/* Replaces @list with the one that @attribute names, and sets @extent to its bytes. */
MUST_CHECK struct error *list_read(dwarf_list *list, const struct unit *unit, enum list_kind kind,
				   const struct attribute *attribute, struct list_extent *extent);
/* Adds GCC's views, which are at @offset, to the locations in @list. */
MUST_CHECK struct error *list_read_views(dwarf_list *list, const struct unit *unit, uint64_t offset,
					 struct list_extent *extent);
/* Replaces @list with the code that @die covers, by either a pair of addresses or a list. */
MUST_CHECK struct error *die_ranges(dwarf_list *list, const struct unit *unit,
				    const struct die *die);

/*
 * Appends @list to its section. The encoding depends neither on the unit's base address nor on
 * .debug_addr.
 */
void list_encode(const dwarf_list *list, const struct unit *unit, enum list_kind kind);
void list_encode_views(const dwarf_list *list, byte_vec *out);
/*
 * Writes the header of a DWARF 5 list table. Add @offset_count offsets and the lists, then call
 * record_end().
 */
size_t list_table_begin(byte_vec *out, uint32_t offset_count);
