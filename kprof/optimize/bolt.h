/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding and running llvm-bolt. */
#pragma once

#include "kprof/optimize/plan.h"

/* The first release that knows the Linux kernel's static keys. */
#define BOLT_OLDEST 19
#define BOLT_INSTALL_REMEDY \
	"install BOLT 19 or later (on Debian: apt install bolt-19), or name it with --llvm-bolt"

struct bolt {
	char *path;
	char *version; /* such as "19.1.7" */
	unsigned int major;
};

/* Takes @chosen if given; else llvm-bolt from $PATH, unless that is too old; else llvm-bolt-N. */
MUST_CHECK struct error *bolt_find(struct bolt *bolt, const char *chosen);
MUST_CHECK struct error *bolt_require_recent(const struct bolt *bolt);
void bolt_deinit(struct bolt *bolt);

/*
 * Has BOLT reorder the plan's open candidates and opens its output as @result. Sets the reason of
 * those that it reports as stale or too large. What it printed goes to @log_path, if given.
 */
MUST_CHECK struct error *bolt_reorder(const struct bolt *bolt, struct plan *plan,
				      const char *log_path, struct kernel *result);

/* Write the files that BOLT reads: the kernel, the profile and the list of functions. */
MUST_CHECK struct error *stage_kernel(const struct kernel *kernel, const char *path);
MUST_CHECK struct error *stage_profile(const struct plan *plan, const char *path);
MUST_CHECK struct error *stage_function_list(const struct plan *plan, const char *path);
