/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every file that kprof writes. A regular file appears whole or not at all, and keeps the mode of
 * the one that it replaces. A device, a pipe or an open descriptor is written to where it stands.
 * The path "-" is standard output.
 */
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

struct output {
	FILE *stream;
	char *path;	 /* with links followed, unless @direct */
	char *temporary; /* NULL while the file has no name, and if @direct */
	bool direct;	 /* a stream or a device, which is never replaced */
};

/* @mode is for a new file, as in open(2). No file is visible at @path before output_commit(). */
MUST_CHECK struct error *output_open(struct output *output, const char *path, unsigned int mode);
/* Reports any write error so far. Call it on each of several outputs before committing one. */
MUST_CHECK struct error *output_flush(struct output *output);
/* Optional: finishes a file that is not direct under @name, for output_commit() to rename. */
MUST_CHECK struct error *output_stage(struct output *output, const char *name);
MUST_CHECK struct error *output_commit(struct output *output);
/* Discards the output unless it was committed. Call it even after an error in output_open(). */
void output_close(struct output *output);

MUST_CHECK struct error *file_write(const char *path, unsigned int mode, const void *data,
				    size_t size);

/* Fails if @path could not be written. It changes nothing, and does not wake a FIFO's reader. */
MUST_CHECK struct error *output_probe(const char *path);
/* What output_open() would set @direct to. */
bool output_is_direct(const char *path);
/* Whether @path leads to standard output, under any name. */
bool output_is_stdout(const char *path);

/* Makes the writers of one group of files take turns. */
struct output_lock {
	char *path; /* NULL unless held */
	int fd;
};

/* Waits for the lock on @path, which is a hidden file beside it while it is held. */
MUST_CHECK struct error *output_lock(struct output_lock *lock, const char *path);
void output_unlock(struct output_lock *lock);
