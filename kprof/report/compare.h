/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How two views differ. Functions are matched by object and name, so the builds may differ. */
#pragma once

#include "kprof/report/summary.h"

/* A function with its cold parts, and any others of its name in the object. */
struct func_delta {
	char *name;
	const char *object;
	uint64_t counts[2];
	double percents[2];
};

struct profile_diff {
	double overlap; /* in percent: the sum of each function's smaller share */
	bool has_branch_overlap;
	double branch_overlap;	       /* the same for taken branches, if both are of one build */
	VEC(struct func_delta) deltas; /* the largest first */
};

void profile_diff_init(struct profile_diff *diff, const struct profile_view *first,
		       const struct profile_view *second, const struct report_filter *filter);
void profile_diff_deinit(struct profile_diff *diff);
