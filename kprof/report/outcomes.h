/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `kprof optimize` did, or would do, with each function of a kernel. */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/fdata/profile.h"

struct outcome {
	uint64_t rank;
	const char *id, *text;
	size_t functions;
	uint64_t weight;
};

struct judged_function {
	uint64_t addr, end;
	const char *id;
};

/* Zero-initialised means empty. */
struct outcomes {
	bool is_forecast;
	VEC(struct outcome) rows; /* the good one, then the heaviest first */
	VEC(struct judged_function) functions;
	uint64_t weight;
};

struct weighed_address {
	uint64_t addr, weight;
};

struct outcome_inputs {
	const char *vmlinux;
	const struct profile *profile; /* or NULL, and then @weights stand for one */
	VEC(struct weighed_address) weights;
	const struct code_map *map; /* of the optimised kernel, or NULL */
	const char *summary;	    /* the path of what `kprof optimize --json` printed, or NULL */
};

/* With no summary, a kernel that kprof cannot optimise leaves @outcomes empty. */
MUST_CHECK struct error *outcomes_init(struct outcomes *outcomes,
				       const struct outcome_inputs *inputs);
void outcomes_deinit(struct outcomes *outcomes);
/* The id for the function that holds @addr, or NULL. */
const char *outcome_at(const struct outcomes *outcomes, uint64_t addr);
