/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A unit of .debug_info or .debug_types, and its entries (DIEs). */
#pragma once

#include "lib/dwarf/abbrev.h"
#include "lib/dwarf/sections.h"

struct attribute {
	struct abbrev_field field;
	uint64_t value;	      /* a number, offset, index or address; 0 for a block or a string */
	const uint8_t *bytes; /* its encoding, within the section */
	size_t size;
};

struct die {
	uint64_t offset, end; /* within the section */
	uint64_t code, tag;   /* 0 for the entry that ends a list of children */
	VEC(struct attribute) attributes;
};

struct unit {
	struct dwarf *dwarf;
	enum dwarf_id id;
	uint64_t offset, end;
	unsigned int version;
	const uint8_t *abbrev_offset; /* the header's field that locates the abbreviations */
	struct abbrev_table abbrevs;
	struct die root;
	uint64_t base_address, addr_base; /* as the root gave them when the unit was opened */
};

/* Reads the header, the abbreviations and the root entry. Call unit_close() even after an error. */
MUST_CHECK struct error *unit_open(struct unit *unit, struct dwarf *dwarf, enum dwarf_id id,
				   uint64_t offset);
void unit_close(struct unit *unit);

/* Reads the entry at @offset, reusing the memory of @die. */
MUST_CHECK struct error *die_read(struct die *die, const struct unit *unit, uint64_t offset);
void die_deinit(struct die *die);
const struct attribute *die_attribute(const struct die *die, uint64_t name);

/* Whether the value is an index into .debug_addr. */
bool attribute_is_address_index(const struct attribute *attribute);
/* Whether the value is an offset into another section, given that its name allows one. */
bool attribute_is_offset(const struct unit *unit, const struct attribute *attribute);

/* The unit's slot of .debug_addr with this index, or NULL. */
const uint8_t *unit_address_slot(const struct unit *unit, uint64_t index);
/* False unless @attribute is an address, or a valid index of one. */
bool unit_address(const struct unit *unit, const struct attribute *attribute, uint64_t *address);
/* Overwrites a value of fixed size, or a ULEB128, with one that is known to fit. */
void unit_set(struct unit *unit, const struct attribute *attribute, uint64_t value);
