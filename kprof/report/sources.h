/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text of the source lines that DWARF names. */
#pragma once

#include "lib/base/text.h"
#include "lib/dwarf/source.h"

/* Zero-initialised means empty. */
struct sources {
	const char *tree; /* the source tree to try before the recorded path, or NULL */
	struct strmap index;
	VEC(struct source_file *) files;
};

/*
 * The frame's source line without its indentation, or NULL if it was not found. The caller frees
 * it.
 */
char *sources_line(struct sources *sources, const struct frame *frame);
void sources_deinit(struct sources *sources);
