/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the setup header of an x86-64 bzImage says. */
#pragma once

#include "lib/base/file.h"
#include "lib/base/text.h"

struct bzimage {
	const char *path; /* borrowed */
	struct input file;
	char *release;
	uint64_t linked_text;  /* the address of _text without KASLR */
	uint32_t cmdline_size; /* the longest command line, without its NUL; or 0 if not stated */
	bool has_acpi;	       /* guessed from a string in the decompressor */
};

MUST_CHECK struct error *bzimage_open(struct bzimage *image, const char *path);
void bzimage_close(struct bzimage *image);
/* Where its build tree or its installation may start: its directory, and a few above that. */
text_vec bzimage_places(const struct bzimage *image);
