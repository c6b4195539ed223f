/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How execution spreads over cache lines and pages. */
#pragma once

#include "kprof/report/listing.h"
#include "kprof/report/summary.h"

#define LINE_SHIFT 6

/* The spot of each cache line that ran, with the bytes that ran in it or its plain samples. */
typedef VEC(struct hit) heat;

void heat_add_listing(heat *lines, const struct view *view, const struct unit *unit,
		      const listing *code);
void heat_add_routines(heat *lines, struct lister *lister, const routine_vec *routines);
/* Sorts the lines and adds up equal ones. Call it before the rest. */
void heat_settle(heat *lines);

enum grain {
	GRAIN_LINE,
	GRAIN_PAGE,
	GRAIN_HUGE_PAGE,
	GRAIN_COUNT
};

/* The fewest of each grain that hold 90%, 99% and all of the execution. */
struct footprint {
	size_t most[GRAIN_COUNT], nearly_all[GRAIN_COUNT], all[GRAIN_COUNT];
};

struct footprint heat_footprint(const heat *lines);
