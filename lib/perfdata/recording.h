/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading what `perf record` wrote: a file, a pipe or a --threads directory. */
#pragma once

#include "lib/base/text.h"
#include "lib/perfdata/events.h"
#include "lib/perfdata/maps.h"

/* The mmap record of the kernel's own image. */
struct kernel_map {
	char *symbol;  /* "_text", "_stext" or ""; NULL if the recording has no such record */
	uint64_t addr; /* of that symbol at run time; 0 if it was hidden from perf */
	uint64_t last; /* the last byte; some versions of perf extend it over the modules */
};

struct named_id {
	char *name;
	struct recorded_id id;
};

struct recording_totals {
	uint64_t records, samples;
	uint64_t orphan_samples; /* these belong to no known event, and are not among @samples */
	uint64_t lost_records, lost_samples;
	uint64_t trace_bytes; /* of Intel PT, CoreSight and the like */
};

/* In a pipe, events and features arrive among the records, so read these fields after the scan. */
struct recording {
	char *path;
	char *arch, *release; /* as `uname` gave them, or NULL */
	struct events events;
	struct kernel_map kernel_map;
	struct recorded_id kernel_id;
	struct maps maps;
	struct recording_totals totals;
	bool cut_short;
	text_vec warnings;

	VEC(struct named_id) ids;
	struct strmap id_index;
	struct container *container;
};

/* "-" is standard input. Call recording_close() even after an error. */
MUST_CHECK struct error *recording_open(struct recording *recording, const char *path);
/* Sets the name that messages use for the recording. */
void recording_rename(struct recording *recording, const char *name);
void recording_close(struct recording *recording);

struct scan_options {
	unsigned int jobs;
	uint64_t max_samples;
	/*
	 * Also collect the mappings of user space, and let @visit use recording.maps, which then
	 * hold every change up to the time of its sample. If this is false, @visit must not use the
	 * recording.
	 */
	bool follow_processes;
	/* May be NULL. Called on @jobs threads at once; with one, in the order of the file. */
	void (*visit)(void *context, unsigned int worker, const struct sample *sample);
	void *context;
};

/* Reads all the records, once. */
MUST_CHECK struct error *recording_scan(struct recording *recording,
					const struct scan_options *options);

/* The build-id of @file, from its mmap record or from the recording's table; or NULL. */
const struct recorded_id *recording_file_id(const struct recording *recording,
					    const struct mapped_file *file);
