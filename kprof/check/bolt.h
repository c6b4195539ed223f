/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding llvm-bolt, and its version. */
#pragma once

#include "lib/base/error.h"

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
