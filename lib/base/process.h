/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Running other programs, never through a shell. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

/* The executable that @name means, searching $PATH unless it has a slash; or NULL. */
char *program_find(const char *name);

/*
 * Starts argv[0], a path, with no input and with both outputs on @output_fd. The child is killed
 * if this process dies.
 */
MUST_CHECK struct error *process_start(const char *const argv[], int output_fd, pid_t *pid);
/* The exit status, or 128 plus the signal that ended it. */
int process_wait(pid_t pid);

/* Runs a program to its end. The caller frees @output, which holds all that it printed. */
MUST_CHECK struct error *process_run(const char *const argv[], char **output, int *status);
