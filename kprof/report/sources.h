/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of the source lines that DWARF names. */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/source.h"

/* Zero-initialised means empty. */
struct sources {
	const char *tree; /* where to look first, or NULL */
	struct strmap index;
	VEC(struct source_file *) files;
};

/* Without its indentation; NULL if it was not found. The caller frees it. */
char *sources_line(struct sources *sources, const struct frame *frame);
void sources_deinit(struct sources *sources);
