/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the file and the symbols of each unit. */
#pragma once

#include "kprof/report/dso.h"

struct dso_loader_options {
	const char *root;	  /* of the recorded machine's files, or "" */
	VEC(const char *) search; /* further files and folders */
	bool ignore_build_id;
};

/* Zero-initialised, with @options set, means ready. */
struct dso_loader {
	const struct dso_loader_options *options;
	char *release;	/* of the kernel, or NULL */
	text_vec files; /* under the folders to search, once they were needed */
	bool walked_search, walked_modules;
};

void dso_loader_deinit(struct dso_loader *loader);

/* Makes a unit of a file that the user named. */
MUST_CHECK struct error *dso_loader_open(struct dso_loader *loader, const char *path,
					 struct dso **dso);
/* Finds the file of a unit that a recording names, or sets its loss. */
void dso_loader_load(struct dso_loader *loader, struct dso *dso);
/* The file with the unit's DWARF, or NULL. */
const struct image *dso_loader_dwarf(struct dso_loader *loader, struct dso *dso);
/* A kallsyms file that is known to be of the kernel with this build-id, or NULL. */
char *dso_loader_kallsyms(const struct dso_loader *loader, const struct recorded_id *id);
