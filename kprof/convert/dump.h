/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording's branches and totals, for any architecture and with no binary at hand. */
#pragma once

#include "lib/perfdata/recording.h"

/* An offset in the object's file; from the start of a module; or from the kernel's first symbol. */
struct dso_offset {
	const char *object; /* or "[unknown]", and then @offset is the address */
	uint64_t offset;
};

struct dumped_branch {
	uint64_t sample; /* counts from 0 */
	struct dso_offset from, to;
	bool mispredicted, not_taken, wrong_path;
};

/* Calls @print for each entry that is not empty, in the order of the file. */
MUST_CHECK struct error *
dump_branches(struct recording *recording,
	      void (*print)(void *context, const struct dumped_branch *branch), void *context);

struct branch_totals {
	uint64_t entries, empty, mispredicted, not_taken, wrong_path;
	uint64_t kernel; /* with either end in the top half of a 64-bit address space */
};

MUST_CHECK struct error *dump_totals(struct recording *recording, unsigned int jobs,
				     struct branch_totals *totals);
