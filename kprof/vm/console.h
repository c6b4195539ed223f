/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds WARNs, oopses, panics and stalls in what a kernel printed on its console. */
#pragma once

#include "lib/base/file.h"
#include "lib/base/vec.h"

enum problem_kind {
	PROBLEM_WARN,
	PROBLEM_OOPS,
	PROBLEM_PANIC,
	PROBLEM_HANG,
	PROBLEM_RESET,
	PROBLEM_KASLR,
	PROBLEM_CPUS,
	PROBLEM_STEP,
	PROBLEM_CONSOLE,
};

struct console_line {
	char *text; /* without the priority and the time */
	bool from_kernel;
};

struct console {
	VEC(struct console_line) lines;
};

void console_parse(struct console *console, const struct input *text);
void console_deinit(struct console *console);
/* Whether this is the first line of a WARN, an oops or the like, and of which kind. */
bool console_line_is_problem(const struct console_line *line, enum problem_kind *kind);
/* Says what is missing from the console of a guest that ran to its end. NULL if nothing is. */
const char *console_gap(const struct console *console);
const char *problem_kind_name(enum problem_kind kind);
