/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the instructions of two versions of a function by walking both from each way in. */
#pragma once

#include "kprof/object/func.h"

#define UNPAIRED SIZE_MAX

/* A place at which other code enters the function, in both versions. */
struct way_in {
	uint64_t old, new;
};

typedef VEC(struct way_in) way_vec;

struct lockstep {
	size_t *new_of;	 /* for each old instruction, the index of the new one or UNPAIRED */
	size_t *old_of;	 /* and back */
	bool *new_joins; /* for each new instruction, whether it is a jump that the walk followed */
	const char *problem;	     /* NULL if the walk succeeded */
	uint64_t old_addr, new_addr; /* where it failed */
};

/* Proves that two whole bodies are one program, which differs in the placing of branches only. */
bool lockstep_walk(struct lockstep *result, const struct body *old, const struct body *new,
		   const way_vec *ways);
void lockstep_deinit(struct lockstep *result);
