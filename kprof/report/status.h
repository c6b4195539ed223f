/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `kprof optimize` did, or would do, with each function of a kernel. */
#pragma once

#include "kprof/report/profile_view.h"

struct status_row {
	const char *id, *text;
	size_t functions;
	uint64_t weight;
};

struct func_status {
	struct range range;
	const char *id;
};

/* Zero-initialised means empty. */
struct status_table {
	bool is_prediction;
	/* The optimised or eligible functions first, and then the rest by weight. */
	VEC(struct status_row) rows;
	VEC(struct func_status) functions;
	uint64_t weight;
};

/*
 * Classifies the functions of the view's main dso. @map is that of the optimised kernel, and
 * @summary is the path of what `kprof optimize --json` printed; either may be NULL. Without
 * @summary, a binary that kprof cannot optimise is no error, and leaves @statuses empty.
 */
MUST_CHECK struct error *status_table_init(struct status_table *statuses,
					   const struct profile_view *view,
					   const struct addr_map *map, const char *summary);
void status_table_deinit(struct status_table *statuses);
/* The id of the status of the function that holds @addr, or NULL. */
const char *status_at(const struct status_table *statuses, uint64_t addr);
