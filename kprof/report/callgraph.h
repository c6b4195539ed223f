/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who calls whom, cut down to a size that can be read. */
#pragma once

#include "kprof/report/disasm.h"
#include "kprof/report/summary.h"
#include "lib/base/json.h"

/*
 * The node for all retpolines. A profile does not say which call through one went to which callee.
 */
#define NODE_INDIRECT UINT64_MAX

enum callgraph_weights {
	WEIGHTS_CALLS,	 /* calls and tail calls that were recorded */
	WEIGHTS_STACKS,	 /* samples with the call on their stack */
	WEIGHTS_GUESSED, /* the callee's samples, shared among the direct calls in sampled code */
};

struct callgraph_node {
	/*
	 * A function's dso_addr, a dso's OFFSET_UNKNOWN for code with no symbol, or NODE_INDIRECT.
	 */
	uint64_t addr;
	uint64_t count;
	bool is_focus;
};

struct callgraph {
	const struct profile_view *view;
	enum callgraph_weights weights;
	VEC(struct callgraph_node) nodes; /* by address */
	dso_branch_vec edges;		  /* between the nodes' addresses, the heaviest first */
	uint64_t total; /* the count of all edges, including those that were left out */
};

struct callgraph_options {
	struct report_filter filter; /* the functions that it names are the focus */
	size_t nodes;
	unsigned int depth; /* the most calls between a node and the focus */
};

void callgraph_init(struct callgraph *graph, const struct profile_view *view,
		    const struct callgraph_options *options);
void callgraph_deinit(struct callgraph *graph);

MUST_CHECK struct error *callgraph_write_dot(const struct callgraph *graph, const char *path);
json_t *callgraph_json(const struct callgraph *graph);
