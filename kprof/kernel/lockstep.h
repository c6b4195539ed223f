/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the instructions of two versions of a function by walking both from the entry. */
#pragma once

#include "kprof/kernel/body.h"

#define UNPAIRED SIZE_MAX

enum lockstep_mode {
	/* Proves that the two are one program: they may differ in the placing of branches only. */
	LOCKSTEP_EXACT,
	/* Only reads off the order of the blocks, so encodings and dead ends do not matter. */
	LOCKSTEP_ORDER,
};

struct lockstep {
	size_t *new_of;	 /* for each old instruction, the index of the new one or UNPAIRED */
	size_t *old_of;	 /* and back */
	bool *new_joins; /* for each new instruction, whether it is a jump that the walk followed */
	const char *problem;	     /* NULL if the walk succeeded */
	uint64_t old_addr, new_addr; /* where it failed */
};

/* Both bodies must be whole. */
bool lockstep_walk(struct lockstep *result, const struct body *old, const struct body *new,
		   enum lockstep_mode mode);
void lockstep_deinit(struct lockstep *result);
