/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `report`, `annotate` and `callgraph` share: their inputs and filters. */
#pragma once

#include "kprof/cli/profiles.h"
#include "kprof/report/summary.h"

enum {
	VIEW_OPTION_PROFILE = 256,
	VIEW_OPTION_TOP,
	VIEW_OPTION_OBJECT,
	VIEW_OPTION_KALLSYMS,
	VIEW_OPTION_SEARCH,
	VIEW_OPTION_ROOT,
	VIEW_OPTION_NO_LBR,
	VIEW_OPTION_PID,
	VIEW_OPTION_IGNORE_BUILD_ID,
	VIEW_OPTION_JSON,
	VIEW_OPTIONS_END
};

#define VIEW_SHORT_OPTIONS ":p:f:j:"

/* clang-format off */
#define VIEW_OPTIONS \
	{ "perfdata", required_argument, NULL, 'p' }, \
	{ "profile", required_argument, NULL, VIEW_OPTION_PROFILE }, \
	{ "top", required_argument, NULL, VIEW_OPTION_TOP }, \
	{ "function", required_argument, NULL, 'f' }, \
	{ "object", required_argument, NULL, VIEW_OPTION_OBJECT }, \
	{ "kallsyms", required_argument, NULL, VIEW_OPTION_KALLSYMS }, \
	{ "search", required_argument, NULL, VIEW_OPTION_SEARCH }, \
	{ "root", required_argument, NULL, VIEW_OPTION_ROOT }, \
	{ "no-lbr", no_argument, NULL, VIEW_OPTION_NO_LBR }, \
	{ "pid", required_argument, NULL, VIEW_OPTION_PID }, \
	{ "ignore-build-id", no_argument, NULL, VIEW_OPTION_IGNORE_BUILD_ID }, \
	{ "jobs", required_argument, NULL, 'j' }, \
	{ "json", no_argument, NULL, VIEW_OPTION_JSON }

#define VIEW_INPUTS_HELP \
	"  -p, --perfdata RECORDING  a file, a --threads folder, or - for standard input\n" \
	"      --profile FILE        an fdata profile of BINARY\n"

#define VIEW_OPTIONS_HELP \
	"      --object PATTERN      only vmlinux, a module, bpf or a library (repeatable)\n" \
	"      --kallsyms FILE       a copy of /proc/kallsyms, for what has no file\n" \
	"      --search PATH         a module, library or debug file, or a folder (repeatable)\n" \
	"      --root DIR            where the files of the recorded machine are\n" \
	"      --no-lbr              count the sampled addresses, even if there are branch stacks\n" \
	"      --pid PID             use only this process's samples\n" \
	"      --ignore-build-id     accept files of another build\n" \
	"  -j, --jobs N              threads (default: one for each CPU, at most 32)\n" \
	"      --json                print JSON\n"
/* clang-format on */

struct view_input {
	const char *path;
	bool is_profile;
};

struct view_request {
	struct view_options options;
	struct filter filter;
	VEC(struct view_input) inputs;
	const char *binaries[2]; /* for each input, or NULL */
	size_t top;		 /* 0 if it was not given; SIZE_MAX for all */
	bool json;
};

void view_request_deinit(struct view_request *request);
/* Takes what getopt_long() returned, unless that was one of the command's own options. */
MUST_CHECK struct error *view_request_option(struct view_request *request, char **argv, int option);
/* Takes the operands. With room for one input, those after the binary name functions. */
MUST_CHECK struct error *view_request_finish(struct view_request *request, int argc, char **argv,
					     size_t most_inputs);
/* Adds the files that the request names. */
void view_request_inputs(const struct view_request *request, struct file_set *files);
/* Reads an input, and prints its warnings. */
MUST_CHECK struct error *view_request_open(const struct view_request *request, size_t index,
					   struct view *view);

static inline size_t view_request_top(const struct view_request *request, size_t otherwise)
{
	return request->top ? request->top : otherwise;
}

/* Prints the warnings that the view has gathered since the last call. */
void view_flush_warnings(struct view *view, size_t *printed);
