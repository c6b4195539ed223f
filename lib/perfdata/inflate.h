/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The payloads of a file's compressed records, which form one zstd stream that never ends. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/vec.h"

/* Past the allowance, data that expands more than this many times is taken for a bomb. */
#define INFLATE_MAX_RATIO 4096
#define INFLATE_ALLOWANCE ((uint64_t)64 << 20)

/* Zero-initialised means empty. */
struct inflater {
	struct ZSTD_DCtx_s *context;
	byte_vec input;
	size_t taken; /* of @input */
	bool pending; /* inflater_read() may have more to give */
	uint64_t total_in, total_out;
};

void inflater_feed(struct inflater *inflater, const uint8_t *bytes, size_t size);
MUST_CHECK struct error *inflater_read(struct inflater *inflater, void *buffer, size_t size,
				       size_t *got);
void inflater_deinit(struct inflater *inflater);
