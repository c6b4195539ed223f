/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finding files as debuggers do, with libdw. It also asks the debuginfod servers that
 * $DEBUGINFOD_URLS names, and no others.
 */
#pragma once

#include "lib/elf/image.h"

/*
 * Both return a path that the caller frees, or NULL. @directories is a list joined by colons, and
 * each of them is searched like /usr/lib/debug.
 */
char *debugfile_find(const struct image *image, const char *directories);
/* Finds the program itself, with its code, by its build-id. */
char *debugfile_find_binary(const uint8_t *id, size_t size, const char *directories);
