/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `kprof optimize` did, or would do, with each function of a kernel. */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/fdata/profile.h"

struct status_row {
	uint64_t rank;
	const char *id, *text;
	size_t functions;
	uint64_t weight;
};

struct func_status {
	uint64_t addr, end;
	const char *id;
};

/* Zero-initialised means empty. */
struct status_table {
	bool is_prediction;
	VEC(struct status_row) rows; /* the good one, then the heaviest first */
	VEC(struct func_status) functions;
	uint64_t weight;
};

struct weighted_address {
	uint64_t addr, weight;
};

struct status_inputs {
	const char *vmlinux;
	const struct profile *profile; /* or NULL, and then @weights stand for one */
	VEC(struct weighted_address) weights;
	const struct code_map *map; /* of the optimised kernel, or NULL */
	const char *summary;	    /* the path of what `kprof optimize --json` printed, or NULL */
};

/* With no summary, a kernel that kprof cannot optimise leaves @statuses empty. */
MUST_CHECK struct error *status_table_init(struct status_table *statuses,
					   const struct status_inputs *inputs);
void status_table_deinit(struct status_table *statuses);
/* The id for the function that holds @addr, or NULL. */
const char *status_at(const struct status_table *statuses, uint64_t addr);
