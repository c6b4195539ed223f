/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recording shows, in the binary's own addresses, and what became of each part of it. */
#pragma once

#include "lib/base/vec.h"

/* A place is a link-time address in the binary's code, or one of these. */
enum {
	PLACE_NONE,
	PLACE_USER,   /* for a kernel */
	PLACE_KERNEL, /* for a program */
	PLACE_OTHER_OBJECT,
	PLACE_MODULE,
	PLACE_BPF,
	PLACE_TRAMPOLINE,
	PLACE_UNKNOWN,
	PLACE_SAME_FUNCTION, /* the source of a pre-aggregated run that no return led to */
	PLACE_FIRST_ADDRESS = 16,
};

static inline bool place_is_code(uint64_t place)
{
	return place >= PLACE_FIRST_ADDRESS;
}

/* A taken branch, or with no @to a plain sample. */
struct taken {
	uint64_t from, to;
	uint64_t count, mispredicts;
	/*
	 * The newest entry of a stack, and equal to the one before it: either a loop went round
	 * again, and then this stands for that run too, or the processor recorded one branch twice.
	 */
	bool repeated;
	bool implied;	/* by a recording of rewritten code, so the accounts leave it out */
	bool not_taken; /* the recording says that it fell through, so @to is of no account */
};

/* Straight-line execution, after a branch from @source. With no @end, only the start is known. */
struct run {
	uint64_t start, end, source;
	uint64_t count;
	bool implied;
};

struct trace {
	bool plain_samples;
	char *event; /* of plain samples, or NULL */
	VEC(struct taken) taken;
	VEC(struct run) runs;
};

static inline void trace_deinit(struct trace *trace)
{
	free(trace->event);
	vec_free(&trace->taken);
	vec_free(&trace->runs);
}

/* Every branch entry, or plain sample, has exactly one of these. */
enum fate {
	FATE_USED,
	FATE_USER_SPACE,
	FATE_KERNEL,
	FATE_OTHER_OBJECT,
	FATE_MODULE,
	FATE_BPF,
	FATE_INTERRUPT,
	FATE_PATCHED,
	FATE_UNDECODED,
	FATE_MISMATCHED,
	FATE_INVALID,
	FATE_FILTERED,
	FATE_UNKNOWN,
	FATE_COUNT
};

struct accounts {
	uint64_t fates[FATE_COUNT];
	uint64_t runs, runs_used; /* of those that start in the binary */
};

void accounts_add(struct accounts *sum, const struct accounts *part);
uint64_t accounts_total(const struct accounts *accounts);
/* The key in JSON, and the words for people. */
const char *fate_key(enum fate fate);
const char *fate_label(enum fate fate);
/* The fate of a branch with one end at @place, which is not in a function. */
enum fate fate_of_place(uint64_t place);
