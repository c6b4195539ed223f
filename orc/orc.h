/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ORC unwind table: from each address on, how to find the caller's frame. */
#pragma once

#include "lib/elf/image.h"

#define ORC_IP_SIZE 4
#define ORC_STATE_SIZE 6
/* The state that says "no information", in every format. */
#define ORC_TERMINATOR 0

/* The state is the six bytes as stored. Moving code never needs their meaning. */
struct orc_entry {
	uint64_t addr;
	uint64_t state;
};

typedef VEC(struct orc_entry) orc_vec;

struct orc_table {
	uint64_t ip_addr, state_addr; /* where the two arrays are */
	orc_vec entries;	      /* in the file's order; empty if the kernel has no ORC */
};

MUST_CHECK struct error *orc_read(struct orc_table *table, const struct image *image);
void orc_deinit(struct orc_table *table);
/*
 * Sorts by address with terminators first, so that a real entry at the same address wins. A module
 * needs this: unwind_module_init() in arch/x86/kernel/unwind_orc.c does it when the module loads.
 */
void orc_sort(orc_vec *entries);

/* The index of the first entry that lies below the one before it, or 0 if they are in order. */
size_t orc_first_unsorted(const orc_vec *entries);
/* As the kernel looks it up in sorted entries: the last of equal addresses wins. */
uint64_t orc_state_at(const orc_vec *entries, uint64_t addr);
/* Adds an entry at or after the last, dropping whatever then makes no difference to a look-up. */
void orc_append(orc_vec *entries, uint64_t addr, uint64_t state);

/*
 * Fills copies of both of @table's arrays from @entries, which must not be more than it has. The
 * last entry is repeated to fill the arrays.
 */
void orc_encode(const struct orc_table *table, const orc_vec *entries, uint8_t *ips,
		uint8_t *states);
