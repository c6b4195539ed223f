/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding up profiles. Each thread holds its sum and one input, however many inputs there are. */
#pragma once

#include "lib/base/text.h"
#include "lib/fdata/profile.h"

struct merge_input {
	char *path;
	long double weight;
	char *identity;		 /* its device and inode */
	unsigned __int128 total; /* of its counts, its modules' too, before scaling; set by
				    merge_profiles() */
};

/* Zero-initialised means empty. */
struct merge {
	VEC(struct merge_input) inputs;
	struct strmap identities; /* to indexes into @inputs */
	text_vec named_metas;	  /* meta files that were given as if they were inputs */
	uint64_t normal_total;	  /* scale each input to this before its weight applies; or 0 */
	struct profile profile;
	text_vec warnings;
};

/*
 * Adds a file, or every file under a directory except meta files and hidden ones, in name order. A
 * file that is already an input, under any name, is not added again.
 */
MUST_CHECK struct error *merge_add_path(struct merge *merge, const char *path, long double weight);
/*
 * A shell pattern such as `host*` gives the meta files too, which does no harm. This fails if one
 * was given without its profile. Call it after the last merge_add_path().
 */
MUST_CHECK struct error *merge_check_named_metas(const struct merge *merge);
MUST_CHECK struct error *merge_profiles(struct merge *merge, unsigned int jobs);
void merge_deinit(struct merge *merge);
