/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reading what `perf record` wrote: a file, a pipe or a --threads folder. */
#pragma once

#include "lib/base/text.h"
#include "lib/perfdata/events.h"
#include "lib/perfdata/maps.h"

/* The mmap record of the kernel's own image. */
struct kernel_map {
	char *symbol;  /* "_text", "_stext" or ""; NULL if the recording has no such record */
	uint64_t addr; /* of that symbol at run time; 0 if it was hidden from perf */
	uint64_t last; /* some perf versions stretch it over the modules */
};

struct named_id {
	char *name;
	struct recorded_id id;
};

struct recording_totals {
	uint64_t records, samples;
	uint64_t orphan_samples; /* of no known event, and not among @samples */
	uint64_t lost_records, lost_samples;
	uint64_t trace_bytes; /* of Intel PT, CoreSight and the like */
};

/* A pipe gives its events and features along the way, so read these fields after the scan. */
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
/* Changes what messages call it. */
void recording_rename(struct recording *recording, const char *name);
void recording_close(struct recording *recording);

struct scan_options {
	unsigned int jobs;
	uint64_t max_samples;
	/*
	 * Keep user-space mappings too, and let @visit use recording.spaces: they then hold every
	 * change up to the time of its sample. Otherwise @visit must not touch the recording.
	 */
	bool follow_processes;
	/* Called on @jobs threads at once, or with one job in the order of the file. May be NULL.
	 */
	void (*visit)(void *context, unsigned int worker, const struct sample *sample);
	void *context;
};

/* Reads all the records, once. */
MUST_CHECK struct error *recording_scan(struct recording *recording,
					const struct scan_options *options);

/* The object's build-id, from its mmap record or from the recording's table; or NULL. */
const struct recorded_id *recording_file_id(const struct recording *recording,
					    const struct mapped_file *object);
