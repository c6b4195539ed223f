/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps of retargeting share. */
#pragma once

#include "kprof/profile/block_hashes.h"
#include "kprof/retarget/retarget.h"

/* One of the old profile's names. */
struct subject {
	const char *name;
	char *symbol, *stem; /* @name without a local's file and number; and name_stem() of that */
	const struct meta_function *profiled;	/* or NULL */
	VEC(const struct fdata_record *) lines; /* that start in it */
	uint64_t weight;
	const struct function *function; /* what it is now, or NULL */
	bool same_code;
};

/* A line of the new profile. An end in no function is written as unknown. */
struct new_line {
	uint64_t from, to;
	uint64_t count, mispredicts;
};

typedef VEC(struct new_line) new_lines;

struct carrier {
	const struct profile *old;
	struct binary binary;
	struct subject *subjects; /* indexed like the old profile's names */
	struct code code;	  /* of the new function that is being looked at */
	struct shape shape;	  /* the same; empty if it does not decode */
};

void carrier_load(struct carrier *carrier, const struct function *function);

/* Sets each subject's @symbol, @stem, @function and @same_code. */
void find_functions(struct carrier *carrier);
/* A symbol's name without what tells its clones apart. The caller frees it. */
char *name_stem(const char *symbol);

/* Each adds the lines of @subject, whose function is loaded, and returns the weight kept. */
uint64_t carry_exactly(const struct carrier *carrier, const struct subject *subject,
		       new_lines *lines);
uint64_t carry_by_offsets(const struct carrier *carrier, const struct subject *subject,
			  new_lines *lines);
uint64_t carry_by_blocks(const struct carrier *carrier, const struct subject *subject,
			 const struct shape *old, new_lines *lines);
/* For a line whose source is lost or unknown: a callee's entry count still includes it. */
void carry_entry(const struct carrier *carrier, const struct fdata_record *line, new_lines *lines);
