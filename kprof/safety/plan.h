/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile laid over a kernel: which functions it weighs, and what becomes of each. */
#pragma once

#include "kprof/safety/safety.h"
#include "lib/fdata/profile.h"

/* A line of the profile that starts in a function. */
struct line {
	uint32_t from, to; /* offsets; @to is 0 for a sample and for a branch that leaves */
	uint64_t count;
};

typedef VEC(struct line) line_vec;

struct candidate {
	uint64_t addr; /* 0 if the kernel has no such function */
	const struct function *function;
	char *name;	 /* as BOLT knows it */
	uint64_t weight; /* the counts of the profile's lines that start in it */
	line_vec lines;
	uint64_t room_end;
	uint32_t overflow;  /* the bytes by which BOLT's order missed the room */
	enum reason reason; /* REASON_NONE until something stands in the way */
};

struct plan {
	const struct kernel *kernel;
	const struct profile *profile;
	VEC(struct candidate) candidates; /* by address */
	const struct function **named;	  /* for each of the profile's names, or NULL */
	uint64_t weight;
};

struct tally {
	size_t functions;
	uint64_t weight;
};

/* Sets every reason that can be known without running BOLT. */
void plan_init(struct plan *plan, const struct kernel *kernel, const struct profile *profile);
void plan_deinit(struct plan *plan);

/* The candidate at @addr if nothing stands in its way so far, or NULL. */
struct candidate *plan_open_candidate(const struct plan *plan, uint64_t addr);
struct tally plan_tally(const struct plan *plan, enum reason reason);
/* The percentage of the weight that is not known to have been recorded on other code. */
double plan_fit(const struct plan *plan);

#define DEFAULT_MIN_FIT 90

/* Fails if the profile, read from @path, is empty or fits by less than @min_fit percent. */
MUST_CHECK struct error *plan_require_fit(const struct plan *plan, const char *path,
					  unsigned int min_fit);
