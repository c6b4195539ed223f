/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rankings and totals of a view. */
#pragma once

#include "kprof/report/view.h"

typedef VEC(const char *) pattern_vec;

/* Names or shell patterns. An empty list lets everything pass. */
struct filter {
	pattern_vec objects, functions;
};

typedef VEC(const struct routine *) routine_vec;

/* Whether the unit passes the filter's objects. */
bool unit_passes(const struct filter *filter, const struct unit *unit);
/* The functions that ran, the hottest first. */
void routines_rank(routine_vec *ranking, const struct view *view, const struct filter *filter);
/* The same, and those that never ran if a pattern matches no other. */
void routines_choose(routine_vec *ranking, const struct view *view, const struct filter *filter);
/* Refuses a filter with a pattern that matches nothing. */
MUST_CHECK struct error *filter_check(const struct filter *filter, const struct view *view);
void filter_deinit(struct filter *filter);

/* All BPF programs are one object, and so are all trampolines. */
struct object_total {
	uint64_t rank;
	const struct unit *unit; /* its first */
	uint64_t count, lost;
	size_t functions;
};

/* What llvm-bolt calls the profile's density, for the main unit. */
struct sufficiency {
	double density;	      /* times that the functions with 99% of the counts ran, at least */
	double dense_percent; /* of the counts, in functions that reach DENSITY_NEEDED */
};

#define DENSITY_NEEDED 60.0

struct sufficiency measure_sufficiency(const struct view *view);

struct summary {
	routine_vec functions;
	VEC(struct object_total) objects; /* the hottest first */
	jump_vec hottest, mispredicted;
	uint64_t lost;
	struct sufficiency sufficiency;
};

/* Keeps @top of each kind of branch. */
void summary_init(struct summary *summary, const struct view *view, const struct filter *filter,
		  size_t top);
void summary_deinit(struct summary *summary);

const char *loss_id(enum loss loss);
const char *loss_cause(enum loss loss);
const char *loss_remedy(enum loss loss);
