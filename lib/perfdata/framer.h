/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cutting a stream, which comes in blocks, into records. */
#pragma once

#include "lib/perfdata/inflate.h"
#include "lib/perfdata/internal.h"

/* Fits a core's second-level cache, where the samples then wait to be counted. */
#define BLOCK_SIZE ((size_t)256 << 10)
/* Threads take turns to decompress, and a long turn hides the cost of waking the next. */
#define INFLATED_BLOCK_SIZE ((size_t)1 << 20)

struct framed_sample {
	const uint8_t *record;
	const struct event *event;
};

struct block {
	uint8_t *data; /* of either size, with room in front for the start of a record */
	size_t size;
	uint64_t offset; /* of @data in its file, or in the decompressed data */
	bool inflated;
	uint64_t number; /* counts the blocks of a stream */
	uint64_t rounds; /* how many of perf's rounds had ended when it was cut */
	VEC(struct framed_sample) samples;
};

struct block *block_create(void);
void block_destroy(struct block *block);
/* Adds the file and the place of @record to @error. */
struct error *block_locate(struct error *error, const struct block *block, const uint8_t *record,
			   const char *path);

/* Where one level of records, plain or compressed, stands between two blocks. */
struct layer {
	uint64_t offset;
	uint64_t skip; /* what is left of the payload that follows some records */
	byte_vec partial;
};

struct framer {
	struct recording *recording;
	const char *path;
	bool follow_processes;
	bool repeat; /* an earlier pass took note of everything, so only find the samples */
	uint64_t samples_left; /* later ones are passed over */
	struct layer plain, compressed;
	struct inflater inflater;
	uint64_t blocks, rounds;
};

/* Lists the samples of the stream's next block, and applies or queues its other records. */
MUST_CHECK struct error *framer_cut(struct framer *framer, struct block *block);
/* The same for the next block of compressed data, which there is while inflater.pending is set. */
MUST_CHECK struct error *framer_inflate(struct framer *framer, struct block *block);
bool framer_is_inside_record(const struct framer *framer);
void framer_deinit(struct framer *framer);
