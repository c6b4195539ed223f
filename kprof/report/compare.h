/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How two inputs differ. Functions are matched by object and name, so they may be of two builds. */
#pragma once

#include "kprof/report/summary.h"

/*
 * The counts of one function in both inputs. They include its cold parts, and any other function of
 * the same name in the same object.
 */
struct func_delta {
	char *name;
	const char *object;
	uint64_t counts[2];
	double percents[2];
};

struct profile_diff {
	double overlap; /* the sum of each function's smaller percentage */
	bool has_branch_overlap;
	double branch_overlap; /* the same for taken branches, if both inputs are of one build */
	VEC(struct func_delta) deltas; /* the largest first */
};

void profile_diff_init(struct profile_diff *diff, const struct profile_view *first,
		       const struct profile_view *second, const struct report_filter *filter);
void profile_diff_deinit(struct profile_diff *diff);
