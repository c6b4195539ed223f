/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Listing the files below a directory. */
#pragma once

#include "lib/base/text.h"

/*
 * Appends every file and symbolic link below @path, in the order of their names; or @path itself,
 * if it is a file. Links below @path are not followed, and what cannot be read is left out.
 */
void walk_files(text_vec *files, const char *path);
/* Whether @path, which may be NULL, leads to a regular file. Opening a FIFO instead would block. */
bool is_regular_file(const char *path);
