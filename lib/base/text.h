/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Text that came from a user's files. */
#pragma once

#include "lib/base/vec.h"

/* A copy that is safe on a terminal and in JSON: controls and invalid UTF-8 become \xNN. */
char *text_printable(const char *text);
/* Lower-case hexadecimal. */
char *text_hex(const uint8_t *bytes, size_t size);

/* Names or shell patterns, which the list borrows. */
typedef VEC(const char *) pattern_vec;

/* Whether @name is @pattern itself, or matches it as a shell pattern. */
bool pattern_matches(const char *pattern, const char *name);

/* Strings that the list owns. */
typedef VEC(char *) text_vec;

void texts_free(text_vec *texts);
