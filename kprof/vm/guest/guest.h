/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the guest's init share. */
#pragma once

#include <stdio.h>

#include "kprof/vm/protocol.h"
#include "lib/base/file.h"

#define TRACING "/sys/kernel/tracing/"

struct program {
	const char *path; /* or a name to find in the environment's PATH */
	char *const *argv;
	char **environment;
	int output_fd;
	const char *root; /* or NULL */
	const char *folder;
};

/* Sends kprof one line of the report, and waits until it has left the machine. */
PRINTF(1, 2) void report(const char *format, ...);
/* Ends a step, and frees @error. A refusal means that the kernel lacks the feature. */
void conclude(const char *step, struct error *error, const char *success);
MUST_CHECK struct error *write_setting(const char *path, const char *value);
/* A copy of a file with a NUL added, or NULL. @size may be NULL. */
char *read_file(const char *path, size_t *size);
/* The strings of a list file. Both they and the array, which ends with NULL, last for good. */
char **read_list(const char *path);
/* Runs a program to its end. Fails unless its status is 0. */
MUST_CHECK struct error *run_program(const struct program *program);
MUST_CHECK struct error *run_short_workload(void);

/* facts.c. Finding where the kernel's text ends takes long, so that is optional. */
void report_kernel(bool with_size);
uint64_t kernel_text(void);
void report_modules(void);
void report_mitigations(void);
void report_taint(void);

/* mounts.c. @root is "" for init's own. */
void mount_file_systems(const char *root);
MUST_CHECK struct error *mount_root(void);

/* modules.c */
int exec_modprobe(char **argv);
MUST_CHECK struct error *modprobe(const char *name);
/* Lets the kernel load what it needs, if the job has a folder of modules. */
void offer_modules(void);

/* Each of these does a step that has begun, and concludes it. */
void load_modules(void);
void check_ftrace(void);
void check_events(void);
void check_unwinder(void);
void check_kprobes(void);
