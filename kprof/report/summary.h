/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Filters, rankings and totals over a profile_view. */
#pragma once

#include "kprof/report/profile_view.h"

/* Lists of names or shell patterns. An empty list lets everything pass. */
struct report_filter {
	pattern_vec objects, functions;
};

typedef VEC(const struct hist_entry *) hist_entry_vec;

/* Whether @dso matches the filter's list of objects. */
bool dso_passes(const struct report_filter *filter, const struct dso *dso);
/* Replaces @ranking with the functions that ran and pass the filter, the hottest first. */
void hist_entries_rank(hist_entry_vec *ranking, const struct profile_view *view,
		       const struct report_filter *filter);
/* The same. But if a pattern matches no function that ran, it adds the idle ones that match. */
void hist_entries_choose(hist_entry_vec *ranking, const struct profile_view *view,
			 const struct report_filter *filter);
/* Refuses a filter with a pattern that matches nothing. */
MUST_CHECK struct error *filter_check(const struct report_filter *filter,
				      const struct profile_view *view);
void filter_deinit(struct report_filter *filter);

/* One row of the list of objects. All BPF programs share a row, and so do all trampolines. */
struct object_total {
	uint64_t rank;
	const struct dso *dso; /* the first dso of the row */
	uint64_t count, unresolved;
	size_t functions;
};

/*
 * Whether the main dso has enough samples, by the measure that llvm-bolt calls profile density. A
 * function's density is the bytes that were seen to execute in it, divided by its size.
 */
struct profile_density {
	double value; /* the lowest density among the densest functions with 99% of the counts */
	double needed;
	double dense_percent; /* the share of the counts in functions that reach that */
};

struct profile_density profile_density_of(const struct profile_view *view);

struct report_summary {
	hist_entry_vec functions;
	VEC(struct object_total) objects; /* the hottest first */
	dso_branch_vec hottest, mispredicted;
	uint64_t unresolved;
	struct profile_density density;
};

/* Keeps the @top hottest branches and the @top most mispredicted. */
void summary_init(struct report_summary *summary, const struct profile_view *view,
		  const struct report_filter *filter, size_t top);
void summary_deinit(struct report_summary *summary);

/* For each reason: its public id, its likely cause, and what the user can do. */
const char *unresolved_id(enum unresolved_reason reason);
const char *unresolved_cause(enum unresolved_reason reason);
const char *unresolved_remedy(enum unresolved_reason reason);
