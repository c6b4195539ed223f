/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rankings and totals of a view. */
#pragma once

#include "kprof/report/profile_view.h"

typedef VEC(const char *) pattern_vec;

/* Names or shell patterns. An empty list lets everything pass. */
struct report_filter {
	pattern_vec objects, functions;
};

typedef VEC(const struct hist_entry *) hist_entry_vec;

/* Whether the unit passes the filter's objects. */
bool dso_passes(const struct report_filter *filter, const struct dso *dso);
/* The functions that ran, the hottest first. */
void hist_entries_rank(hist_entry_vec *ranking, const struct profile_view *view,
		       const struct report_filter *filter);
/* The same, and those that never ran if a pattern matches no other. */
void hist_entries_choose(hist_entry_vec *ranking, const struct profile_view *view,
			 const struct report_filter *filter);
/* Refuses a filter with a pattern that matches nothing. */
MUST_CHECK struct error *filter_check(const struct report_filter *filter,
				      const struct profile_view *view);
void filter_deinit(struct report_filter *filter);

/* All BPF programs are one object, and so are all trampolines. */
struct object_total {
	uint64_t rank;
	const struct dso *dso; /* its first */
	uint64_t count, unresolved;
	size_t functions;
};

/* What llvm-bolt calls the profile's density, for the main unit. */
struct profile_density {
	double value;	      /* times that the functions with 99% of the counts ran, at least */
	double dense_percent; /* of the counts, in functions that reach DENSITY_NEEDED */
};

#define DENSITY_NEEDED 60.0

struct profile_density profile_density_of(const struct profile_view *view);

struct report_summary {
	hist_entry_vec functions;
	VEC(struct object_total) objects; /* the hottest first */
	dso_branch_vec hottest, mispredicted;
	uint64_t unresolved;
	struct profile_density density;
};

/* Keeps @top of each kind of branch. */
void summary_init(struct report_summary *summary, const struct profile_view *view,
		  const struct report_filter *filter, size_t top);
void summary_deinit(struct report_summary *summary);

const char *unresolved_id(enum unresolved_reason unresolved_reason);
const char *unresolved_cause(enum unresolved_reason unresolved_reason);
const char *unresolved_remedy(enum unresolved_reason unresolved_reason);
