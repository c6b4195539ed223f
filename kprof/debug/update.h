/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps of debug_update(). */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/dwarf/lists.h"
#include "lib/dwarf/relocs.h"

/* Where a line table or a CIE is in the rebuilt section. */
struct new_offset {
	uint64_t old, new;
};

typedef VEC(struct new_offset) offset_vec;

struct dwarf_update {
	struct dwarf dwarf;
	const struct addr_map *map;
	byte_vec slots;	 /* the new .debug_addr, while the old one is still read */
	bool *slot_used; /* by offset: an attribute depends on the new value */
};

/* Rebuilds .debug_line, decoding only the tables at the sorted offsets in @touched. */
MUST_CHECK struct error *update_lines(struct dwarf_update *update, const u64_vec *touched,
				      offset_vec *tables);
MUST_CHECK struct error *update_frames(struct dwarf_update *update);
MUST_CHECK struct error *update_aranges(struct dwarf_update *update);
/* The entries of a unit that has moved code, and their lists. */
MUST_CHECK struct error *update_entries(struct dwarf_update *update, struct unit *unit);

/* Makes the code addresses within a location expression, which is in section @id, follow the code.
 */
void update_expression(struct dwarf_update *update, enum dwarf_id id, const uint8_t *bytes,
		       size_t size);

/* An attribute that names a list. */
struct list_use {
	uint64_t order;
	struct attribute list;
	struct attribute views; /* zero if it has none */
};

/* An entry whose pair of addresses cannot describe its code any more. */
struct scattered_scope {
	uint64_t die;
	uint64_t list; /* set by update_lists() */
};

struct unit_lists {
	VEC(struct list_use) uses;
	VEC(struct scattered_scope) scopes;
};

/* Writes a unit's new lists of one kind, and with @all those too that do not change. */
MUST_CHECK struct error *update_lists(struct dwarf_update *update, struct unit *unit,
				      enum list_kind kind, struct unit_lists *lists, bool all);

bool list_touches(const struct addr_map *map, const dwarf_list *list);
/* Replaces @new with the parts of each entry in turn. */
void locations_translate(const struct addr_map *map, const dwarf_list *old, dwarf_list *new);
/*
 * The same, but joined. What was first stays first, since debuggers take that for the entry point.
 */
void ranges_translate(const struct addr_map *map, const dwarf_list *old, dwarf_list *new);
