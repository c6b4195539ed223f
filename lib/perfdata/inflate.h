/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * `perf record -z` writes one zstd stream in pieces, one in each compressed record, and never ends
 * it. It is part of the format and not a compressed file, so libzstd reads it directly.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

/* Data that expands more than this many times, beyond the allowance, is refused as a bomb. */
#define INFLATE_MAX_RATIO 4096
#define INFLATE_ALLOWANCE ((uint64_t)64 << 20)

/* Zero-initialised means empty. */
struct inflater {
	struct ZSTD_DCtx_s *context;
	byte_vec input;
	size_t consumed; /* bytes of @input */
	bool pending;	 /* inflater_read() may have more to give */
	uint64_t total_in, total_out;
};

void inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size);
MUST_CHECK struct error *inflater_read(struct inflater *inflater, void *buffer, size_t size,
				       size_t *got);
void inflater_deinit(struct inflater *inflater);
