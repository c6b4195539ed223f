/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How two views differ. Functions are matched by object and name, so the builds may differ. */
#pragma once

#include "kprof/report/summary.h"

/* A function with its cold parts, and any others of its name in the object. */
struct shift {
	char *name;
	const char *object;
	uint64_t counts[2];
	double percents[2];
};

struct comparison {
	double overlap; /* in percent: the sum of each function's smaller share */
	bool has_branch_overlap;
	double branch_overlap;	  /* the same for taken branches, if both are of one build */
	VEC(struct shift) shifts; /* the largest first */
};

void comparison_init(struct comparison *comparison, const struct view *first,
		     const struct view *second, const struct filter *filter);
void comparison_deinit(struct comparison *comparison);
