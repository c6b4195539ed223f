/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the branches and ranges of one function into edges that BOLT accepts. */
#pragma once

#include "kprof/profile/branch_counts.h"
#include "kprof/profile/edges.h"

/* The instructions from @addr to the one at @last ran straight through, within one function. */
struct code_run {
	uint64_t addr, last;
	uint64_t count;
};

typedef VEC(struct code_run) code_run_vec;

/* One for each thread. Zero-initialised but for @binary and @keeps_runs. */
struct edge_maker {
	const struct object *binary;
	bool keeps_runs;
	code_run_vec runs; /* the ranges that were accepted */
	edge_vec edges;
	struct branch_stats stats;

	/* The current function. */
	struct func func;
	bool in_prefix;	       /* it is a prefix, whose code exists only at run time */
	u64_vec fall_throughs; /* the count out of each of its blocks */
};

/* For a branch whose source is in no function. */
void edges_add_outsider(struct edge_maker *maker, const struct branch *branch);

/* For each function: begin, add all that starts in it, and end. */
void edges_begin(struct edge_maker *maker, const struct symbol *function);
void edges_add_branch(struct edge_maker *maker, const struct branch *branch);
void edges_add_range(struct edge_maker *maker, const struct exec_range *range);
void edges_add_sample(struct edge_maker *maker, const struct sample_count *sample);
void edges_end(struct edge_maker *maker);

/* Whether the instruction at @source, anywhere in @binary, got to @target by returning. */
bool returned_to(const struct object *binary, uint64_t source, uint64_t target);
