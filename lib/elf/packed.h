/* SPDX-License-Identifier: GPL-2.0-or-later */
/* ELF files that may be compressed, as modules and .gnu_debugdata are. */
#pragma once

#include "lib/elf/image.h"

/* image_open(), and also for a file that ends in .gz, .xz, .bz2 or .zst. */
MUST_CHECK struct error *packed_open(struct image *image, const char *path);
/* The same for the file that a section of @outer holds. */
MUST_CHECK struct error *packed_open_section(struct image *image, const struct image *outer,
					     const struct section *section);
