/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of /proc/kallsyms. */
#pragma once

#include "lib/base/lines.h"

#define KALLSYMS_MAX_BYTES ((size_t)512 << 20)
#define KALLSYMS_MAX_NAME 4096

struct kallsym {
	uint64_t addr;
	char type; /* as in nm */
	bool in_module;
	char name[KALLSYMS_MAX_NAME + 1];
};

/* Parses the current line: ADDRESS TYPE NAME, and [MODULE] outside the kernel's own image. */
MUST_CHECK struct error *kallsyms_parse_line(struct lines *lines, struct kallsym *symbol);
