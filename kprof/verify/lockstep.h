/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the instructions of two versions of a function by walking both from each way in. */
#pragma once

#include "kprof/safety/flow.h"

#define UNPAIRED SIZE_MAX

/* A place at which other code enters the function, in both versions. */
struct way_in {
	uint64_t old, new;
};

typedef VEC(struct way_in) way_vec;

struct destination {
	enum {
		GOES_TO_INSN,
		GOES_OUTSIDE,
		GOES_OFF_END,
		GOES_ASTRAY
	} kind;
	size_t index;
	uint64_t addr;
};

struct destination body_fall(const struct func *body, uint64_t addr, bool *followed);
struct destination body_jump(const struct func *body, uint64_t target, bool *followed);
size_t body_guards(const struct func *body, size_t index);
bool has_emulate_prefix(const struct func *func);
bool is_in_sorted_table(const struct object *kernel, uint64_t addr);

static inline struct range cold_of(const struct func *func)
{
	return func->ranges.len > 1 ? func->ranges.at[1] : (struct range){ 0 };
}

struct lockstep {
	const struct safety *safety;
	size_t *new_of;	 /* for each old instruction, the index of the new one or UNPAIRED */
	size_t *old_of;	 /* and back */
	bool *new_joins; /* for each new instruction, whether it is a jump that the walk followed */
	const char *problem;	     /* NULL if the walk succeeded */
	uint64_t old_addr, new_addr; /* where it failed */
};

/* Proves that two whole bodies are one program, which differs in the placing of branches only. */
bool lockstep_walk(struct lockstep *result, const struct func *old, const struct func *new,
		   const way_vec *ways);
void lockstep_deinit(struct lockstep *result);
