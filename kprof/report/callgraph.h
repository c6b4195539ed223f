/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who calls whom, cut down to a size that can be read. */
#pragma once

#include "kprof/report/disasm.h"
#include "kprof/report/summary.h"
#include "lib/base/json.h"

/* Stands for the retpolines of a profile, which does not say which call went where. */
#define NODE_INDIRECT UINT64_MAX

enum callgraph_weights {
	WEIGHTS_CALLS,	 /* calls and tail calls that were recorded */
	WEIGHTS_STACKS,	 /* samples with the call on their stack */
	WEIGHTS_GUESSED, /* the callee's samples, shared among the direct calls in sampled code */
};

struct callgraph_node {
	uint64_t addr; /* the spot of a function, a unit's OFFSET_UNKNOWN, or NODE_INDIRECT */
	uint64_t count;
	bool is_focus;
};

struct callgraph {
	const struct profile_view *view;
	enum callgraph_weights weights;
	VEC(struct callgraph_node) nodes; /* by spot */
	dso_branch_vec edges;		  /* between their spots, the heaviest first */
	uint64_t total;			  /* of all edges, also those that were cut */
};

struct callgraph_options {
	struct report_filter filter; /* its functions are the centre */
	size_t nodes;
	unsigned int depth; /* around the centre */
};

void callgraph_init(struct callgraph *graph, const struct profile_view *view,
		    const struct callgraph_options *options);
void callgraph_deinit(struct callgraph *graph);

MUST_CHECK struct error *callgraph_write_dot(const struct callgraph *graph, const char *path);
json_t *callgraph_json(const struct callgraph *graph);
