/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From recordings to a profile. */
#pragma once

#include "kaslr/slide.h"
#include "kprof/profile/autofdo.h"
#include "kprof/profile/branch_counts.h"
#include "kprof/profile/exact.h"
#include "lib/base/text.h"
#include "lib/fdata/profile.h"

enum profile_format {
	FORMAT_FDATA,
	FORMAT_AUTOFDO,
};

struct convert_options {
	enum profile_format format;
	const char *binary;
	VEC(const char *) inputs;
	const char *input_label; /* what to call the inputs instead of their paths; or NULL */
	const struct exact_counts *exact; /* in place of the samples of the one input; or NULL */
	unsigned int jobs;
	uint64_t max_samples;
	bool preaggregated;
	bool plain_samples; /* even if there are branch stacks */
	bool ignore_build_id;
	bool restore; /* of a kernel that kprof rewrote, profile the code that it had before */
	bool has_pid, has_slide;
	uint32_t pid;
	uint64_t slide;
	const char *kallsyms; /* or NULL */
	const char *root;     /* under which lib/modules is */
	VEC(const char *)
	modules; /* each --modules; a kernel's modules are profiled if there is one */
};

struct input_summary {
	char *path;
	enum matched_by matched_by;
	uint64_t slide;
	struct recording_totals totals;
	bool cut_short;
};

struct hot_module {
	char *name;
	char *recorded; /* the name in the recording */
	char *path;	/* NULL if the file was not found */
	uint64_t count;
};

/* Zero-initialised means empty. */
struct conversion {
	enum profile_format format;
	struct profile profile;
	struct autofdo_profile autofdo; /* in that format, this is made too */
	bool is_kernel;
	size_t restored; /* functions */
	struct branch_stats stats;
	VEC(struct input_summary) inputs;
	VEC(struct hot_module) modules; /* the hottest first */
	text_vec undecoded;		/* names of functions, sorted */
	text_vec warnings;
};

/* @conversion holds the warnings so far, and needs conversion_deinit(), even after an error. */
MUST_CHECK struct error *convert(struct conversion *conversion,
				 const struct convert_options *options);
/* Refuses a binary from which no profile in @format can be made. convert() would find that too. */
MUST_CHECK struct error *convert_check_binary(const char *path, enum profile_format format);
void conversion_deinit(struct conversion *conversion);
