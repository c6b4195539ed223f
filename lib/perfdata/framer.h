/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splitting a stream, which is read in chunks, into records. */
#pragma once

#include "lib/perfdata/inflate.h"
#include "lib/perfdata/internal.h"

/*
 * A chunk fits in a core's second-level cache, so its samples are still there when they are
 * counted.
 */
#define CHUNK_SIZE ((size_t)256 << 10)
/*
 * Only one thread can decompress at a time. Larger chunks make the handovers between threads rarer.
 */
#define INFLATED_CHUNK_SIZE ((size_t)1 << 20)

struct framed_sample {
	const uint8_t *record;
	const struct event *event;
};

struct chunk {
	uint8_t *data; /* RECORD_MAX_SIZE spare bytes precede it, for a record that began in the
			  last chunk */
	size_t size;
	uint64_t offset; /* of @data in its file, or in the decompressed data */
	bool inflated;
	uint64_t number; /* counts the chunks of a stream */
	uint64_t rounds; /* how many of perf's rounds had ended by the end of this chunk */
	VEC(struct framed_sample) samples;
};

struct chunk *chunk_create(void);
void chunk_destroy(struct chunk *chunk);
/* Adds the file and the offset of @record to @error. */
struct error *chunk_locate(struct error *error, const struct chunk *chunk, const uint8_t *record,
			   const char *path);

/* Compressed records hold a second stream of records. This is the position in one of the two. */
struct record_layer {
	uint64_t offset;
	uint64_t skip;	  /* bytes left of the payload that follows some records */
	byte_vec partial; /* the start of a record that the last chunk cut off */
};

struct framer {
	struct recording *recording;
	const char *path;
	bool follow_processes;
	bool repeat;	       /* this is the second pass, which only finds the samples */
	uint64_t samples_left; /* samples beyond this many are skipped */
	struct record_layer plain, compressed;
	struct inflater inflater;
	uint64_t chunks, rounds;
};

/* Lists the samples of the stream's next chunk, and applies or queues its other records. */
MUST_CHECK struct error *framer_cut(struct framer *framer, struct chunk *chunk);
/* The same for the next chunk of compressed data. Call it while inflater.pending is set. */
MUST_CHECK struct error *framer_inflate(struct framer *framer, struct chunk *chunk);
bool framer_is_inside_record(const struct framer *framer);
void framer_deinit(struct framer *framer);
