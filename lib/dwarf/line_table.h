/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One unit's line table, for looking up addresses. libdw refuses a table in which a discriminator
 * has more than 24 bits, and those of a kernel with CONFIG_AUTOFDO_CLANG have up to 32.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/dwarf/line.h"

/* .debug_line, and the sections that its names are in. */
struct line_sections {
	struct cursor line, line_str, str;
};

struct line_table {
	text_vec files; /* by their numbers; an entry may be NULL */
	VEC(struct placed_sequence {
		uint64_t addr;
		struct line_sequence sequence;
	}) sequences;
};

/* A table that is damaged or unsupported gives fewer rows, or none. @directory may be NULL. */
void line_table_read(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory);
/* These return NULL if there is none. */
const struct line_row *line_table_row(const struct line_table *table, uint64_t addr);
const char *line_table_file(const struct line_table *table, uint64_t number);
void line_table_deinit(struct line_table *table);
