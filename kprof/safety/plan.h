/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions that a profile gives weight to, and whether each will be rewritten. */
#pragma once

#include "kprof/profile/bind.h"
#include "kprof/safety/safety.h"
#include "kprof/safety/selection.h"

/* The percentage of a profile's weight that has to match the kernel's code. */
#define DEFAULT_MIN_MATCH_RATE 90

struct planned_func {
	uint64_t addr;		     /* 0 if the kernel has no such function */
	char *name;		     /* as BOLT knows it */
	struct func_profile profile; /* under all of its names together */
	uint64_t capacity_end;
	struct mobility mobility;
	uint32_t overflow;	 /* the bytes by which BOLT's order exceeded its capacity */
	enum skip_reason reason; /* SKIP_NONE until a step finds one */
	/* If it is to move as it is: why its blocks cannot be reordered. Otherwise SKIP_NONE. */
	enum skip_reason whole;
};

/* Zero-initialised means empty. */
struct plan {
	struct safety safety;
	const struct profile *profile;
	func_profile_vec bound;		/* its edges have moved to @funcs */
	VEC(struct planned_func) funcs; /* by address */
	uint64_t weight;
	bool moves;				  /* functions may leave their places */
	struct entry_references entry_references; /* with @moves, those that lead to @funcs */
};

/* The functions that have one reason. */
struct plan_total {
	enum skip_reason reason;
	size_t functions;
	uint64_t weight;
	const struct planned_func *hottest; /* NULL if there are none */
};

typedef VEC(struct plan_total) plan_total_vec;

/*
 * Sets every reason that can be known without BOLT. @profile must pass fdata_check_total(). Only
 * in a relocatable file can @moves be set. @selection may be NULL.
 */
void plan_init(struct plan *plan, const struct object *kernel, const struct profile *profile,
	       bool moves, const struct selection *selection);
void plan_deinit(struct plan *plan);

struct plan_total plan_total(const struct plan *plan, enum skip_reason reason);
/* Appends the total for SKIP_NONE, and then those of the reasons that apply, heaviest first. */
void plan_totals(const struct plan *plan, plan_total_vec *totals);

/* The percentage of the weight that is not known to have been recorded on other code. */
double plan_match_rate(const struct plan *plan);
/* Fails if the profile, read from @path, is empty or matches by less than @least percent. */
MUST_CHECK struct error *plan_require_match(const struct plan *plan, const char *path,
					    unsigned int least);
