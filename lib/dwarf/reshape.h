/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changes which attributes an entry has, but not its size, so that every reference stays valid. */
#pragma once

#include "lib/dwarf/unit.h"

/*
 * An attribute that pads an entry to its old size, and that readers ignore. It is a string of
 * blanks, because dwz refuses an unknown attribute that is a block.
 */
#define DWARF_AT_FILLER DW_AT_hi_user

#define RESHAPE_MAX 2

struct reshape {
	uint64_t drop[RESHAPE_MAX]; /* names, or 0 */
	struct addition {
		uint64_t name, form; /* DW_FORM_addr, or a section offset; name 0 is skipped */
		uint64_t value;
		enum dwarf_id target; /* the section that an offset points into */
	} add[RESHAPE_MAX];
};

/* False, with nothing changed, if the attributes do not fit. Otherwise @die must be read again. */
bool die_reshape(struct unit *unit, const struct die *die, const struct reshape *reshape);
/* Gives the unit a table of its own, if die_reshape() has changed its abbreviations. */
void unit_store_abbrevs(struct unit *unit);
