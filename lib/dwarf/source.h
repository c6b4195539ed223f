/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Source lines and inlined frames, from DWARF. For one thread. */
#pragma once

#include "lib/elf/image.h"

/* The strings last as long as their source. */
struct frame {
	const char *function;  /* or NULL */
	const char *file;      /* or NULL */
	const char *directory; /* where the compiler ran, or NULL */
	int line;
	unsigned int discriminator;
	const char *linkage_name; /* the function's mangled name, or else @function */
	int first_line;		  /* where the function is declared, or 0 */
};

typedef VEC(struct frame) frame_vec;

struct source;

bool image_has_dwarf(const struct image *image);

/*
 * Reads the DWARF in @debug, which is @image itself or its debug file. @image tells where a
 * module's sections are. Both have to stay open.
 */
MUST_CHECK struct error *source_open(struct source **source, const struct image *debug,
				     const struct image *image);
/* Replaces @frames with those at @addr, the outermost first. Fast within one function. */
void source_frames(struct source *source, uint64_t addr, frame_vec *frames);
void source_close(struct source *source);
