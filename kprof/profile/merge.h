/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adding profiles. Memory holds the sum and one input for each thread, however many there are. */
#pragma once

#include "lib/base/text.h"
#include "lib/fdata/profile.h"

struct merge_input {
	char *path;
	long double weight;
	char *identity;		 /* its device and inode */
	unsigned __int128 total; /* of its counts before scaling; set by merge_profiles() */
};

/* Zero-initialised means empty. */
struct merge {
	VEC(struct merge_input) inputs;
	struct strmap identities; /* to indexes into @inputs */
	uint64_t normal_total;	  /* scale each input to this before its weight applies; or 0 */
	struct profile profile;
	text_vec warnings;
};

/*
 * Adds a file, or every file under a folder except meta files and hidden ones, in name order. A
 * file that is already an input, under any name, is not added again.
 */
MUST_CHECK struct error *merge_add_path(struct merge *merge, const char *path, long double weight);
MUST_CHECK struct error *merge_profiles(struct merge *merge, unsigned int jobs);
void merge_deinit(struct merge *merge);
