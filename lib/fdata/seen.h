/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A set of pieces of text, numbered in the order in which they were added. Files about one kernel
 * repeat each other's lines, so a reader of many files uses this to parse each line only once.
 */
#pragma once

#include "lib/base/vec.h"

/* Zero-initialised means empty. */
struct seen_texts {
	VEC(char) bytes;       /* the texts, one after the other */
	VEC(uint32_t) offsets; /* where each starts in @bytes, and where the last one ends */
	uint32_t *slots;       /* a hash table of their numbers, plus 1 */
	size_t mask;
	size_t next; /* one more than the number that was found last */
};

/* Whether the set has the text. If so, @number says which it is. */
bool seen_find(struct seen_texts *seen, const char *text, size_t length, size_t *number);
/* Copies a text that the set lacks. False, with nothing added, if the set has grown too large. */
bool seen_add(struct seen_texts *seen, const char *text, size_t length);
void seen_deinit(struct seen_texts *seen);
