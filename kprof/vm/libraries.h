/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an ELF program's interpreter and libraries by reading files. Nothing is run. */
#pragma once

#include "lib/base/file.h"
#include "lib/base/text.h"

/* Whether this is an executable or a shared library for x86-64 or i386. */
bool is_x86_program(const struct input *file);
/*
 * Adds to @files every file that is needed to load the program or library at @path: its
 * interpreter, its libraries and theirs, and ld.so.cache or musl's equivalent. If a library is
 * missing this fails, but still adds the others. @path is absolute and has no symbolic link in it.
 */
MUST_CHECK struct error *libraries_find(const char *path, text_vec *files);
