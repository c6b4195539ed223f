/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The steps of converting one input. */
#pragma once

#include "kprof/convert/convert.h"
#include "kprof/profile/prefix.h"
#include "kprof/profile/target.h"

struct convert_ctx {
	const struct convert_options *options;
	const struct object *binary;
	uint64_t base;			 /* from profile_code_base() */
	const struct prefixes *prefixes; /* of a kernel; set before the counts are resolved */
	struct conversion *conversion;
	struct input_summary *summary;
	uint64_t samples_left;
	struct branch_counts counts;
	struct branch_stats stats;
};

/* Either of these fills in the counts and the summary. */
MUST_CHECK struct error *collect_recording(struct convert_ctx *ctx, const char *path);
MUST_CHECK struct error *collect_preaggregated(struct convert_ctx *ctx, const char *path);
/* For a restored binary: translates the counts from the rewritten code to the original. */
void translate_counts(struct convert_ctx *ctx);
/* Adds the counts to the profile. */
MUST_CHECK struct error *resolve_counts(struct convert_ctx *ctx);

/* Each refuses a recording of another binary, and notes how it was matched and any KASLR slide. */
MUST_CHECK struct error *identify_kernel(struct convert_ctx *ctx,
					 const struct recording *recording);
MUST_CHECK struct error *identify_program(struct convert_ctx *ctx,
					  const struct recording *recording);
/* Whether a mapped @object is taken for the program or library that is being profiled. */
bool is_program(const struct convert_ctx *ctx, const struct recording *recording,
		const struct mapped_file *object);

#define convert_warn(ctx, ...) vec_push(&(ctx)->conversion->warnings, xasprintf(__VA_ARGS__))
