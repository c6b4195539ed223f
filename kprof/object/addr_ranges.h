/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The code map, arranged to say where a range of old addresses is now. */
#pragma once

#include "kprof/object/addr_map.h"

enum span_kind {
	SPAN_BYTES,  /* byte for byte what was at @old */
	SPAN_BRANCH, /* the one instruction that was at @old, encoded anew */
	SPAN_JUMP, /* a new jump. It changes nothing, so all that held at its target, @old, holds */
	SPAN_PADDING, /* what a function has left by shrinking */
};

struct span {
	uint64_t addr, end, old;
	enum span_kind kind;
};

typedef VEC(struct span) span_vec;

struct motion {
	VEC(struct motion_function) functions;
};

void motion_init(struct motion *motion, const struct code_map *map);
void motion_deinit(struct motion *motion);

/* Whether the old range, or its one address if it is empty, has moved code or has been built on. */
bool motion_touches(const struct motion *motion, uint64_t begin, uint64_t end);
/* Replaces @spans with all that the old range has become, by address. */
void motion_spans(const struct motion *motion, uint64_t begin, uint64_t end, span_vec *spans);
/* Where the code goes on that was at @addr. For a removed jump, that is where it led. */
uint64_t motion_start(const struct motion *motion, uint64_t addr);
/* Where the instruction ends that ended at @addr, as a call does at its return address. */
uint64_t motion_end(const struct motion *motion, uint64_t addr);
