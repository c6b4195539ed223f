/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of /proc/kallsyms. */
#pragma once

#include "lib/base/error.h"

#define KALLSYMS_MAX_BYTES ((size_t)512 << 20)
#define KALLSYMS_MAX_NAME 4096

struct kallsym {
	uint64_t addr;
	char type;	    /* as in nm */
	const char *module; /* "[NAME]" without a NUL, or NULL in the kernel's own image */
	size_t module_length;
	char name[KALLSYMS_MAX_NAME + 1];
};

/* Returns whether to continue with the next symbol. */
typedef bool kallsym_visitor(const struct kallsym *symbol, void *context);

/* Visits each line of the file: ADDRESS TYPE NAME, and [MODULE] outside the kernel's own image. */
MUST_CHECK struct error *kallsyms_each(const char *path, kallsym_visitor *visit, void *context);
