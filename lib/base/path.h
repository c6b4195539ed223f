/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which file a path means. The caller frees each string. */
#pragma once

#include <sys/stat.h>

#include "lib/base/util.h"

static inline bool same_inode(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether both paths exist and are one file. */
bool same_file(const char *a, const char *b);

/* What precedes the last slash, or ".". */
char *path_directory(const char *path);
/* Turns DIRECTORY/NAME into DIRECTORY/.NAME followed by @suffix. */
char *path_hidden(const char *path, const char *suffix);
/*
 * Follows the links in the last component, also to a file that does not exist yet. It stops at a
 * link in /proc, which stands for an open file and not for a name.
 */
char *path_resolve(const char *path);
bool path_is_in_proc(const char *path);
/* N if @path is /dev/fd/N or /proc/self/fd/N, else -1. */
int path_descriptor(const char *path);
