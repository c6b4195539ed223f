/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recording the running kernel with perf, into a file or straight into a profile. */
#pragma once

#include "kprof/convert/convert.h"
#include "kprof/record/recorder.h"
#include "kprof/record/sampling.h"

struct record_options {
	struct sampling_request sampling; /* its perf may be a bare name */
	const char *root;
	const char *output;	    /* of the recording; NULL when streaming */
	const char *vmlinux;	    /* when streaming */
	enum profile_format format; /* when streaming */
	char *const *workload;	    /* ends with NULL; or NULL */
	unsigned int seconds;
	const char *command; /* as the user typed it, for remedies */
};

/* Set @options, and zero the rest. */
struct host_recorder {
	struct record_options options;
	struct host host;
	struct sampling sampling;
	struct recorder recorder;

	struct conversion conversion; /* when streaming */
	struct recording_totals totals;
	text_vec warnings;
};

/* Chooses the event, and checks everything that can be checked before recording starts. */
MUST_CHECK struct error *record_prepare(struct host_recorder *rec);
/* Adds the words of perf's command for writing to @output. */
void record_command_line(const struct host_recorder *rec, const char *output, text_vec *words);
/* Writes the recording, OUTPUT.kallsyms and OUTPUT.modules; or fills in @conversion. */
MUST_CHECK struct error *record_run(struct host_recorder *rec);
void record_deinit(struct host_recorder *rec);
