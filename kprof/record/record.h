/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recording the running kernel with perf, into a file or straight into a profile. */
#pragma once

#include "kprof/convert/convert.h"
#include "kprof/record/recorder.h"
#include "kprof/record/sampling.h"

struct record_options {
	struct sampling_request sampling; /* its perf may be a bare name */
	const char *root;
	const char *output;    /* of the recording; NULL when streaming */
	const char *vmlinux;   /* when streaming */
	char *const *workload; /* ends with NULL; or NULL */
	unsigned int seconds;
	const char *command; /* as the user typed it, for remedies */
};

/* Zero-initialised, apart from @options, to start with. */
struct record_job {
	struct record_options options;
	struct host host;
	struct sampling sampling;
	struct recorder recorder;

	struct conversion conversion; /* when streaming */
	struct recording_totals totals;
	text_vec warnings;
};

/* Finds all that can be known to go wrong before any time is spent. */
MUST_CHECK struct error *record_prepare(struct record_job *job);
/* Adds the words of perf's command for writing to @output. */
void record_command_line(const struct record_job *job, const char *output, text_vec *words);
/* Writes the recording, OUTPUT.kallsyms and OUTPUT.modules; or fills in @conversion. */
MUST_CHECK struct error *record_run(struct record_job *job);
void record_deinit(struct record_job *job);
