/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding and running llvm-bolt. */
#pragma once

#include "kprof/rewrite/rewrite.h"

/* The first release that can rewrite a kernel by hand, and the first that is tested. */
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

struct bolt_options {
	const char *log_path; /* for what it prints, or NULL */
	VEC(const char *) flags;
};

/* Has BOLT order the blocks of each open rewrite. */
MUST_CHECK struct error *bolt_reorder(const struct bolt *bolt, const struct bolt_options *options,
				      rewrite_vec *rewrites);
