/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies the host's programs to the same paths in the guest, with the files that they need. */
#pragma once

#include "kprof/vm/initramfs.h"

struct program_copier {
	struct initramfs *root;
	const char *directory; /* the working directory, on the host and in the guest */
	text_vec examined;     /* programs whose dependencies have been copied */
};

/*
 * Copies the program argv[0], and any file or program that an argument names. @path receives the
 * program's absolute path, for the caller to free.
 */
MUST_CHECK struct error *copy_command(struct program_copier *copier, char *const argv[],
				      char **path);
/* Copies a file, a directory with all that is in it, or a program that is in $PATH. */
MUST_CHECK struct error *copy_named(struct program_copier *copier, const char *name);
void program_copier_deinit(struct program_copier *copier);
