/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A table of .debug_abbrev: the tag and the attributes that each code stands for. */
#pragma once

#include "lib/dwarf/encoding.h"

struct abbrev_field {
	uint64_t name, form;
	uint64_t constant; /* for DW_FORM_implicit_const, else 0 */
};

struct abbrev {
	uint64_t code, tag;
	bool has_children;
	size_t first, count; /* its fields, as a slice of the table's */
};

struct abbrev_table {
	VEC(struct abbrev) abbrevs; /* by code */
	VEC(struct abbrev_field) fields;
	size_t original_count;
	bool changed;
};

/* False if the table is cut short. */
bool abbrev_table_read(struct abbrev_table *table, struct cursor cursor);
void abbrev_table_encode(const struct abbrev_table *table, byte_vec *out);
void abbrev_table_deinit(struct abbrev_table *table);

const struct abbrev *abbrev_find(const struct abbrev_table *table, uint64_t code);
/* The code that a new abbreviation would get. abbrev_derive() returns no higher one. */
uint64_t abbrev_next_code(const struct abbrev_table *table);
/* The code of an abbreviation with the tag of @code and these fields. Adds one if there is none. */
uint64_t abbrev_derive(struct abbrev_table *table, uint64_t code, const struct abbrev_field *fields,
		       size_t count);
/* Replaces the fields of the abbreviation @code. */
void abbrev_redefine(struct abbrev_table *table, uint64_t code, const struct abbrev_field *fields,
		     size_t count);
