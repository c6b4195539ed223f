/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies this machine's programs into the guest, each at its own path and with what it needs. */
#pragma once

#include "kprof/vm/initramfs.h"

struct program_copier {
	struct initramfs *root;
	const char *folder; /* where relative paths start, here and in the guest */
	VEC(char *) examined;
};

/*
 * Copies the program that argv[0] means, and what its arguments seem to name. @path receives the
 * program's absolute path, for the caller to free.
 */
MUST_CHECK struct error *copy_command(struct program_copier *copier, char *const argv[],
				      char **path);
/* Copies a file, a folder with all that is in it, or a program that is in $PATH. */
MUST_CHECK struct error *copy_named(struct program_copier *copier, const char *name);
void program_copier_deinit(struct program_copier *copier);
