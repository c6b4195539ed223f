/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options and operands that `report`, `annotate` and `callgraph` share. */
#pragma once

#include "kprof/cli/profiles.h"
#include "kprof/report/summary.h"

enum {
	REPORT_OPTION_PROFILE = 256,
	REPORT_OPTION_TOP,
	REPORT_OPTION_OBJECT,
	REPORT_OPTION_KALLSYMS,
	REPORT_OPTION_SEARCH,
	REPORT_OPTION_ROOT,
	REPORT_OPTION_NO_LBR,
	REPORT_OPTION_PID,
	REPORT_OPTION_IGNORE_BUILD_ID,
	REPORT_OPTION_JSON,
	REPORT_OPTIONS_END
};

#define REPORT_SHORT_OPTIONS ":p:f:j:"

/* clang-format off */
#define REPORT_OPTIONS \
	{ "perfdata", required_argument, NULL, 'p' }, \
	{ "profile", required_argument, NULL, REPORT_OPTION_PROFILE }, \
	{ "top", required_argument, NULL, REPORT_OPTION_TOP }, \
	{ "function", required_argument, NULL, 'f' }, \
	{ "object", required_argument, NULL, REPORT_OPTION_OBJECT }, \
	{ "kallsyms", required_argument, NULL, REPORT_OPTION_KALLSYMS }, \
	{ "search", required_argument, NULL, REPORT_OPTION_SEARCH }, \
	{ "root", required_argument, NULL, REPORT_OPTION_ROOT }, \
	{ "no-lbr", no_argument, NULL, REPORT_OPTION_NO_LBR }, \
	{ "pid", required_argument, NULL, REPORT_OPTION_PID }, \
	{ "ignore-build-id", no_argument, NULL, REPORT_OPTION_IGNORE_BUILD_ID }, \
	{ "jobs", required_argument, NULL, 'j' }, \
	{ "json", no_argument, NULL, REPORT_OPTION_JSON }

#define REPORT_INPUTS_HELP \
	"  -p, --perfdata RECORDING  a file, a --threads directory, or - for standard input\n" \
	"      --profile FILE        an fdata profile of BINARY\n"

#define REPORT_OPTIONS_HELP \
	"      --object PATTERN      only vmlinux, a module, bpf or a library (repeatable)\n" \
	"      --kallsyms FILE       a copy of /proc/kallsyms, for what has no file\n" \
	"      --search PATH         a module, library, debug file or directory (repeatable)\n" \
	"      --root DIR            where the files of the recorded machine are\n" \
	"      --no-lbr              count the sampled addresses, even if there are branch stacks\n" \
	"      --pid PID             use only this process's samples; 0 is all, idle the idle task\n" \
	"      --ignore-build-id     accept files of another build\n" \
	"  -j, --jobs N              threads (default: one for each CPU, at most 32)\n" \
	"      --json                print JSON\n"
/* clang-format on */

struct report_input {
	const char *path;
	bool is_profile;
};

struct report_args {
	struct profile_view_options options;
	struct report_filter filter;
	VEC(struct report_input) inputs;
	const char *binaries[2]; /* for each input, or NULL */
	size_t top;		 /* 0 if --top was not given, and SIZE_MAX for all */
	bool json;
};

void report_args_deinit(struct report_args *args);
/* Handles a result of getopt_long() that is not one of the command's own options. */
MUST_CHECK struct error *report_args_option(struct report_args *args, char **argv, int option);
/*
 * Reads the operands, and checks the whole. If the command takes one input, the operands after
 * BINARY name functions. If it takes two, the second operand is BINARY2.
 */
MUST_CHECK struct error *report_args_finish(struct report_args *args, int argc, char **argv,
					    size_t most_inputs);
/* Adds the files that the arguments name, so that no output can replace them. */
void report_args_inputs(const struct report_args *args, struct file_set *files);
/* Reads input @index into @view, and prints its warnings. */
MUST_CHECK struct error *report_args_open(const struct report_args *args, size_t index,
					  struct profile_view *view);

static inline size_t report_args_top(const struct report_args *args, size_t otherwise)
{
	return args->top ? args->top : otherwise;
}

/* Prints the warnings from index @first on. Annotating adds some after the input has been read. */
void report_print_warnings(const struct profile_view *view, size_t first);
