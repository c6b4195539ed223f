/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whole-file input. It also brings in output.h and path.h, which most readers need. */
#pragma once

#include "lib/base/output.h"
#include "lib/base/path.h"

struct input {
	const uint8_t *data;
	size_t size;
	bool mapped;
};

/* Maps a regular file. Reads anything else, such as a pipe or a /proc file, up to @limit bytes. */
MUST_CHECK struct error *input_open(struct input *input, const char *path, size_t limit);
void input_close(struct input *input);
