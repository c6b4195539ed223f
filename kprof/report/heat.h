/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How execution spreads over cache lines and pages. */
#pragma once

#include "kprof/report/disasm.h"
#include "kprof/report/summary.h"

#define LINE_SHIFT 6

/*
 * The dso_addr of each cache line that ran. Its count is the bytes executed there, or its plain
 * samples.
 */
typedef VEC(struct addr_count) heat;

void heat_add_disasm(heat *lines, const struct profile_view *view, const struct dso *dso,
		     const disasm *code);
void heat_add_entries(heat *lines, const struct profile_view *view, const hist_entry_vec *entries);
/* Sorts the lines and adds up equal ones. Call it after the last addition. */
void heat_finalize(heat *lines);

/* One function's part of a cache line's count. */
struct heat_share {
	uint64_t addr, count;
	uint64_t function; /* its address, before any rewrite */
};

typedef VEC(struct heat_share) heat_share_vec;

/* Adds the @lines of one function, and empties them. */
void heat_take_shares(heat_share_vec *shares, heat *lines, const struct hist_entry *entry);

enum granularity {
	GRANULARITY_LINE,
	GRANULARITY_PAGE,
	GRANULARITY_HUGE_PAGE,
	GRANULARITY_COUNT
};

/* The fewest cache lines, pages and huge pages that hold 90%, 99% and all of the execution. */
struct footprint {
	size_t p90[GRANULARITY_COUNT], p99[GRANULARITY_COUNT], all[GRANULARITY_COUNT];
};

struct footprint heat_footprint(const heat *lines);
