/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a kernel's branch stacks as `perf record -a -j any,k` lays them out. */
#pragma once

#include <stdio.h>

#include "lib/perfdata/maps.h"

#define BRANCH_STACK_DEPTH 32

struct recorded_branch {
	uint64_t from, to;
};

struct branch_stack {
	uint64_t time; /* nanoseconds */
	uint64_t depth;
	struct recorded_branch branches[BRANCH_STACK_DEPTH]; /* the newest first */
};

/* The kernel's text or a module, at its run-time address. */
struct mapped_code {
	char *name; /* a module's, as in /proc/modules */
	uint64_t start, size;
	struct recorded_id id;
};

struct kernel_recording {
	const char *release;
	const char *cpu;  /* a description */
	const char *task; /* the name of the one task to which all samples are attributed */
	struct mapped_code kernel; /* starts at _text */
	const struct mapped_code *modules;
	size_t module_count;
	uint64_t period;		   /* taken branches between samples */
	const struct branch_stack *stacks; /* each with a depth from 1 to BRANCH_STACK_DEPTH */
	size_t stack_count;
};

/* Never seeks, so @stream may be a pipe. The caller checks it for write errors. */
void perfdata_write(FILE *stream, const struct kernel_recording *recording);
