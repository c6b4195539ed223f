/* SPDX-License-Identifier: GPL-2.0-or-later */
/* BOLT's address translation table, which `llvm-bolt --enable-bat` leaves in a program. */
#pragma once

#include "lib/elf/image.h"

#define BAT_SECTION ".note.bolt_bat"

/* The start of a block, or a branch within one. */
struct bat_entry {
	uint64_t addr;
	uint64_t part;	   /* the start of the hot or cold part that holds it */
	uint64_t function; /* the start of the hot part */
	uint32_t old_offset;
	bool is_branch;
};

typedef VEC(struct bat_entry) bat_vec; /* by address */

/* Reads the table in the form of BOLT 19 to 22. Leaves @bat empty if @image has none. */
MUST_CHECK struct error *bat_read(bat_vec *bat, const struct image *image);
