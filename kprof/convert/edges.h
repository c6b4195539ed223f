/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turning the branches and runs of one function into edges that BOLT accepts. */
#pragma once

#include "kprof/convert/code.h"
#include "kprof/profile/branch_counts.h"

/* An end that is in no function is written as unknown. A plain sample has no @to. */
struct edge {
	uint64_t from, to;
	uint64_t count, mispredicts;
};

/* One for each thread. */
struct edge_maker {
	struct code code;
	u64_vec fall_throughs; /* out of each block of the current function */
	VEC(struct edge) edges;
	struct accounts accounts;
};

/* For a branch or sample whose source is in no function. */
void edges_add_outsider(struct edge_maker *maker, const struct taken *taken);

/* For each function: begin, add what starts in it, and end. */
void edges_begin(struct edge_maker *maker, const struct function *function);
void edges_add_taken(struct edge_maker *maker, const struct taken *taken);
void edges_add_run(struct edge_maker *maker, const struct run *run);
void edges_end(struct edge_maker *maker);
