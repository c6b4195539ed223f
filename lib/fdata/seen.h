/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A set of pieces of text, numbered in the order in which they were added. Files about one kernel
 * repeat each other's lines, so a reader of many files uses this to parse each line only once.
 */
#pragma once

#include "lib/base/vec.h"

struct seen_text {
	uint32_t offset, length;
	uint32_t follower; /* the text that was found after this one, the last time */
};

/* Zero-initialised means empty. */
struct seen_texts {
	VEC(char) bytes; /* the texts, one after the other */
	VEC(struct seen_text) list;
	uint32_t *slots; /* a hash table of indexes into @list, plus 1 */
	size_t mask;
	size_t last; /* the index of the text that was found last */
};

/* Whether the set has the text. If so, @number says which it is. */
bool seen_find(struct seen_texts *seen, const char *text, size_t length, size_t *number);
/* Copies a text that the set lacks. False, with nothing added, if the set has grown too large. */
bool seen_add(struct seen_texts *seen, const char *text, size_t length);
void seen_deinit(struct seen_texts *seen);
