/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the guest's init share. */
#pragma once

#include <stdio.h>

#include "kprof/vm/protocol.h"
#include "lib/base/file.h"

/* Sends kprof one line of the report, and waits until it has left the machine. */
PRINTF(1, 2) void report(const char *format, ...);
/* A copy of a file with a NUL added, or NULL. @size may be NULL. */
char *read_file(const char *path, size_t *size);
/* The strings of a list file. Both they and the array, which ends with NULL, last for good. */
char **read_list(const char *path);
/* Runs a program to its end, with its output on @output_fd. Fails unless its status is 0. */
MUST_CHECK struct error *run_program(const char *path, char *const argv[], char *const envp[],
				     int output_fd);

/* facts.c. Finding where the kernel's text ends takes long, so that is optional. */
void report_kernel(bool with_size);
void report_modules(void);
void report_mitigations(void);
void report_taint(void);

/* checks.c. Each is one step of the report. */
void load_modules(void);
void check_ftrace(void);
void check_events(void);
void check_unwinder(void);
