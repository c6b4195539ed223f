/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading a whole file into memory. */
#pragma once

#include "lib/base/error.h"

struct input {
	const uint8_t *data;
	size_t size;
	bool mapped; /* if false, @data is from malloc() */
};

/*
 * Maps a regular file, and reads anything else, such as a pipe or a /proc file. Fails if there are
 * more than @limit bytes. See decompress.h for files that may be compressed.
 */
MUST_CHECK struct error *input_open(struct input *input, const char *path, size_t limit);
void input_close(struct input *input);
