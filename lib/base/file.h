/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whole-file input, and output that appears whole or not at all. */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

struct input {
	const uint8_t *data;
	size_t size;
	bool mapped;
};

/* Maps a regular file. Reads anything else, such as a pipe or a /proc file, up to @limit bytes. */
MUST_CHECK struct error *input_open(struct input *input, const char *path, size_t limit);
void input_close(struct input *input);

struct output {
	FILE *stream;
	char *path;
	char *temporary; /* NULL while the file has no name, or when writing to a device or pipe */
	bool direct;	 /* a device or pipe, which cannot be replaced */
};

/* @mode is as for open(2). Nothing is visible at @path before output_commit(). */
MUST_CHECK struct error *output_open(struct output *output, const char *path, unsigned int mode);
/* Reports any write error so far. Call it on each of several outputs before committing one. */
MUST_CHECK struct error *output_flush(struct output *output);
MUST_CHECK struct error *output_commit(struct output *output);
/* Discards the output unless it was committed. */
void output_close(struct output *output);

MUST_CHECK struct error *file_write(const char *path, unsigned int mode, const void *data,
				    size_t size);

/* Whether both paths exist and are one file. */
bool same_file(const char *a, const char *b);
