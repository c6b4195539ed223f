/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a kernel's branch stacks as `perf record -a -j any,k` lays them out. */
#pragma once

#include <stdio.h>

#include "lib/base/util.h"

#define BRANCH_STACK_DEPTH 32
#define RECORDED_BUILD_ID_MAX 20

struct recorded_branch {
	uint64_t from, to;
};

struct branch_stack {
	uint64_t time; /* nanoseconds */
	uint64_t depth;
	struct recorded_branch branches[BRANCH_STACK_DEPTH]; /* the newest first */
};

/* The kernel's text or a module, at its run-time address. */
struct recorded_object {
	char *name; /* a module's, as in /proc/modules */
	uint64_t start, size;
	uint8_t build_id[RECORDED_BUILD_ID_MAX];
	uint8_t build_id_size; /* 0 if it has none */
};

struct kernel_recording {
	const char *release;
	const char *cpu;  /* a description */
	const char *task; /* the name of the one task to which all samples are attributed */
	struct recorded_object kernel; /* starts at _text */
	const struct recorded_object *modules;
	size_t module_count;
	uint64_t period;		   /* taken branches between samples */
	const struct branch_stack *stacks; /* each with a depth from 1 to BRANCH_STACK_DEPTH */
	size_t stack_count;
};

/* Never seeks, so @stream may be a pipe. The caller checks it for write errors. */
void perfdata_write(FILE *stream, const struct kernel_recording *recording);
