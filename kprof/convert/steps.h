/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps of converting one input. */
#pragma once

#include "kprof/convert/binary.h"
#include "kprof/convert/convert.h"

struct job {
	const struct convert_options *options;
	const struct binary *binary;
	struct conversion *conversion;
	struct input_summary *summary;
	uint64_t samples_left;
	struct trace trace;
	struct accounts accounts;
};

/* Either of these fills in the trace and the summary. */
MUST_CHECK struct error *collect_recording(struct job *job, const char *path);
MUST_CHECK struct error *collect_preaggregated(struct job *job, const char *path);
/* For a restored binary: moves the trace from the rewritten code to the original. */
MUST_CHECK struct error *replay_trace(struct job *job);
/* Adds the trace to the profile. */
MUST_CHECK struct error *resolve_trace(struct job *job);

/* Refuses a recording of something else; notes the evidence, and for a kernel the slide. */
MUST_CHECK struct error *identify_kernel(struct job *job, const struct recording *recording);
MUST_CHECK struct error *identify_program(struct job *job, const struct recording *recording);
/* Whether a mapped @object is taken for the program or library that is being profiled. */
bool is_program(const struct job *job, const struct recording *recording,
		const struct mapped_file *object);

/* Decides between branches and plain samples, and sets @wanted for each event that counts. */
MUST_CHECK struct error *choose_events(struct job *job, const struct recording *recording,
				       bool *wanted);

#define job_warn(job, ...) vec_push(&(job)->conversion->warnings, xasprintf(__VA_ARGS__))
