/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding files as debuggers do, with libdw. It also asks the debuginfod servers that
 * $DEBUGINFOD_URLS names, and no others.
 */
#pragma once

#include "lib/elf/image.h"

/*
 * Each gives a path that the caller frees, or NULL. @folders are searched like /usr/lib/debug, and
 * are joined by colons.
 */
char *debugfile_find(const struct image *image, const char *folders);
/* The program itself, with its code. */
char *debugfile_find_binary(const uint8_t *id, size_t size, const char *folders);
