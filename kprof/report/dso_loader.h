/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds and opens the file of each dso, and the symbols and DWARF that belong to it. */
#pragma once

#include "kprof/report/dso.h"

struct dso_loader_options {
	const char *root;	  /* where the recorded machine's files are, or "" */
	VEC(const char *) search; /* more files and directories to search */
	bool ignore_build_id;
};

/* Zero-initialise it and set @options. */
struct dso_loader {
	const struct dso_loader_options *options;
	char *release;	/* of the kernel, or NULL */
	text_vec files; /* from the directories that have been walked so far */
	bool walked_search, walked_modules;
};

void dso_loader_deinit(struct dso_loader *loader);

/* Creates a dso for a file that the user named. The caller owns it, even after an error. */
MUST_CHECK struct error *dso_loader_open(struct dso_loader *loader, const char *path,
					 struct dso **dso);
/* Finds and loads the file of a dso that a recording names, or sets its unresolved_reason. */
void dso_loader_load(struct dso_loader *loader, struct dso *dso);
/* The file that has the dso's DWARF, or NULL. */
const struct image *dso_loader_dwarf(struct dso_loader *loader, struct dso *dso);
/* The path of a kallsyms file that is from a kernel with this build-id, or NULL. */
char *dso_loader_kallsyms(const struct dso_loader *loader, const struct recorded_id *id);
