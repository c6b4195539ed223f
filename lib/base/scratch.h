/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Temporary files for the programs that kprof runs. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* A private folder under $TMPDIR, for plain files only. It goes even if the program is killed. */
struct scratch {
	char *path;
	pid_t janitor; /* removes it when @lifeline closes; 0 if there is none */
	int lifeline;
};

MUST_CHECK struct error *scratch_create(struct scratch *scratch);
char *scratch_path(const struct scratch *scratch, const char *name);
void scratch_remove(struct scratch *scratch);
