/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the file and the symbols of each unit. */
#pragma once

#include "kprof/report/unit.h"

struct finder_options {
	const char *root;	  /* of the recorded machine's files, or "" */
	VEC(const char *) search; /* further files and folders */
	bool ignore_build_id;
};

/* Zero-initialised, with @options set, means ready. */
struct finder {
	const struct finder_options *options;
	char *release;	/* of the kernel, or NULL */
	text_vec files; /* under the folders to search, once they were needed */
	bool listed_search, listed_modules;
};

void finder_deinit(struct finder *finder);

/* Makes a unit of a file that the user named. */
MUST_CHECK struct error *finder_open(struct finder *finder, const char *path, struct unit **unit);
/* Finds the file of a unit that a recording names, or sets its loss. */
void finder_load(struct finder *finder, struct unit *unit);
/* The file with the unit's DWARF, or NULL. */
const struct image *finder_dwarf(struct finder *finder, struct unit *unit);
/* A kallsyms file that is known to be of the kernel with this build-id, or NULL. */
char *finder_kallsyms(const struct finder *finder, const struct recorded_id *id);
