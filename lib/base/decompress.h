/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading files that may be compressed with gzip, xz, zstd, bzip2 or lz4. */
#pragma once

#include "lib/base/file.h"

/*
 * If the bytes of @input are compressed, replaces them with the original ones, which may take up
 * to @limit bytes. Other input is left as it is. @name is for errors, after which @input still
 * needs input_close().
 */
MUST_CHECK struct error *input_decompress(struct input *input, const char *name, size_t limit);
/* input_open() and then input_decompress(). */
MUST_CHECK struct error *input_open_decompressed(struct input *input, const char *path,
						 size_t limit);

/*
 * The end of @path if that is a compressor's suffix, such as ".gz", or else its terminating NUL.
 * This is for finding related files. Only its content says whether a file is compressed.
 */
const char *compression_suffix(const char *path);
