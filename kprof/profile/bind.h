/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile, grouped by function and bound to the functions of an object. */
#pragma once

#include "kprof/object/object.h"
#include "lib/fdata/profile.h"

/* How an object's function compares with the one that was recorded. */
enum code_match {
	CODE_NOT_FOUND,
	CODE_UNCHECKED, /* the profile has no hash for it */
	CODE_SAME,
	CODE_DIFFERS,
};

/* What a profile says under one name. */
struct func_profile {
	const char *name;
	const struct meta_function *recorded;	/* or NULL */
	VEC(const struct fdata_record *) edges; /* or plain samples; those that start in it */
	uint64_t weight;			/* the sum of their counts */

	uint64_t calls;		     /* the sum of the edges from elsewhere to its entry */
	const struct symbol *symbol; /* NULL with CODE_NOT_FOUND */
	enum code_match match;
};

/* Indexed like the profile's names. It points into the profile. */
typedef VEC(struct func_profile) func_profile_vec;

/* Fills in the empty @funcs, but finds no symbols. */
void profile_group(func_profile_vec *funcs, const struct profile *profile);
/* The same, and then finds each function by its name, as BOLT does, and compares its code. */
void profile_bind(func_profile_vec *funcs, const struct profile *profile,
		  const struct object *object);
void func_profiles_deinit(func_profile_vec *funcs);

/* Whether @edge, of a profile of branches, leads to a function's entry. Tail calls count too. */
static inline bool edge_is_call(const struct fdata_record *edge)
{
	return edge->to.symbol && !edge->to.offset;
}

/* The offset at which @edge ends if that is in the function where it starts, otherwise 0. */
static inline uint64_t edge_internal_target(const func_profile_vec *funcs,
					    const struct fdata_record *edge)
{
	bool within = edge->to.symbol &&
		      funcs->at[edge->to.name].symbol == funcs->at[edge->from.name].symbol;

	return within ? edge->to.offset : 0;
}
