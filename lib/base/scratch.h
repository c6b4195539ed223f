/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Temporary files for the programs that kprof runs. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/*
 * A private directory under $TMPDIR, for plain files only. It is removed even if kprof is killed.
 */
struct scratch {
	char *path;
	pid_t cleanup_pid; /* removes it when @cleanup_fd closes; 0 if there is none */
	int cleanup_fd;
};

MUST_CHECK struct error *scratch_create(struct scratch *scratch);
char *scratch_path(const struct scratch *scratch, const char *name);
void scratch_remove(struct scratch *scratch);
