/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recording shows, counted at the binary's own addresses, and how much of it was usable. */
#pragma once

#include "lib/base/vec.h"

/* A location is a link-time address in the binary's code, or one of these. */
enum {
	LOCATION_NONE,
	LOCATION_USER,	  /* when the binary is a kernel */
	LOCATION_KERNEL,  /* when it is a program */
	LOCATION_VMLINUX, /* when it is a module */
	LOCATION_OTHER_OBJECT,
	LOCATION_MODULE,
	LOCATION_BPF,
	LOCATION_TRAMPOLINE,
	LOCATION_UNKNOWN,
	LOCATION_SAME_FUNCTION, /* as a range's source: it was entered by a jump, not by a return */
	LOCATION_FIRST_ADDRESS = 16,
};

static inline bool location_is_code(uint64_t location)
{
	return location >= LOCATION_FIRST_ADDRESS;
}

/* Equal entries of the recording's branch stacks. */
struct branch {
	uint64_t from, to;
	uint64_t count, mispredicts;
	/*
	 * It was the newest entry of its stack, and equal to the one before. Either a loop went
	 * round again, and then it stands for the loop's range too, or the processor recorded it
	 * twice.
	 */
	bool repeated;
	bool implied;	/* not recorded, but inferred from rewritten code; the stats leave it out */
	bool not_taken; /* it fell through, so @to means nothing */
};

/* Straight-line code that ran after a branch from @source. With no @end, only its start is known.
 */
struct exec_range {
	uint64_t start, end, source;
	uint64_t count;
	bool implied;
};

/* Plain samples at one location. */
struct sample_count {
	uint64_t addr, count;
};

/* Zero-initialised means empty. */
struct branch_counts {
	VEC(struct branch) branches;
	VEC(struct exec_range) ranges;
	VEC(struct sample_count) samples;
	bool plain_samples; /* it has @samples instead of the other two */
	char *event;	    /* of the plain samples, or NULL */
};

void branch_counts_deinit(struct branch_counts *counts);

/* Every branch entry, or plain sample, falls into exactly one of these. */
enum branch_class {
	CLASS_USED,
	CLASS_USER_SPACE,
	CLASS_KERNEL,
	CLASS_OTHER_OBJECT,
	CLASS_MODULE,
	CLASS_BPF,
	CLASS_INTERRUPT,
	CLASS_PATCHED,
	CLASS_UNDECODED,
	CLASS_MISMATCHED,
	CLASS_INVALID,
	CLASS_FILTERED,
	CLASS_UNKNOWN,
	CLASS_COUNT
};

struct branch_stats {
	uint64_t classes[CLASS_COUNT];
	uint64_t ranges, ranges_used; /* of those that start in the binary */
};

void branch_stats_add(struct branch_stats *sum, const struct branch_stats *part);
uint64_t branch_stats_total(const struct branch_stats *stats);
/* The key in JSON, and the words for people. */
const char *branch_class_key(enum branch_class class);
const char *branch_class_label(enum branch_class class);
/* The class of a branch with one end at @location, which is not in a function. */
enum branch_class class_of_location(uint64_t location);
