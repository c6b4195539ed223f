/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the reader share. */
#pragma once

#include "lib/base/file.h"
#include "lib/perfdata/format.h"
#include "lib/perfdata/recording.h"

/* The records of one file. */
struct stream {
	char *path;
	int fd; /* -1 for a file that is opened only while it is read */
	bool seekable;
	struct input decompressed; /* if the whole file was compressed, it is read from here */
	uint64_t start;
	uint64_t size;	 /* UINT64_MAX if it runs to the end of the file */
	bool unfinished; /* perf was killed before it completed the header */
};

struct container {
	VEC(struct stream) streams; /* the first is in the file with the header */
	uint64_t file_size;	    /* of that file, if it is seekable */
	uint64_t features[4];
	/* A pipe cannot seek, so the part before or after the records is held here. */
	byte_vec held;
	uint64_t held_start;
};

/* Reads until @size bytes have come or the stream ends. @offset matters only if it is seekable. */
MUST_CHECK struct error *stream_read(const struct stream *stream, uint64_t offset, void *buffer,
				     size_t size, size_t *got);
/*
 * Reads the features that follow the records in a pipe. Those of a file are read when it is opened.
 */
MUST_CHECK struct error *container_finish(struct recording *recording);

/* Whether feature_parse() has any use for feature @number. */
bool feature_is_wanted(uint64_t number);
void feature_parse(struct recording *recording, uint64_t number, struct cursor bytes);

/* Updates @recording with a record other than a sample. */
MUST_CHECK struct error *record_apply(struct recording *recording, const uint8_t *record,
				      bool follow_processes);

/* Adds a warning, unless the same one is there. */
PRINTF(2, 3) void recording_warn(struct recording *recording, const char *format, ...);
