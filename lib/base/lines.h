/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading text by lines and fields. It accepts a BOM, CRLF, blank lines and a missing last newline.
 */
#pragma once

#include "lib/base/error.h"

struct line_reader {
	const char *path;     /* for errors */
	const char *at, *end; /* what is left of the current line, without blanks around it */
	const char *next, *text_end;
	size_t number;
	char newline; /* '\n', or '\r' if the text has no line feed at all */
};

struct line_reader lines_over(const void *text, size_t size, const char *path);
/* Moves to the next line that is not blank. */
bool lines_next(struct line_reader *lines);

/* Each of these takes one field and the blanks after it, or returns false and takes nothing. */
bool lines_word(struct line_reader *lines, const char **word, size_t *length);
bool lines_keyword(struct line_reader *lines, const char *keyword);

static inline bool is_blank(char c)
{
	return (unsigned char)c <= ' ' && (c == ' ' || c == '\t' || c == '\r');
}

/* Continues at the first field from @at on. */
static inline void lines_resume(struct line_reader *lines, const char *at)
{
	while (at < lines->end && is_blank(*at))
		at++;
	lines->at = at;
}

/* For each digit, its value plus 1. 0 for other characters. */
extern const uint8_t digit_values[256];

static inline bool lines_number(struct line_reader *lines, unsigned int base, uint64_t *value)
{
	const char *at = lines->at, *end = lines->end;
	uint64_t number = 0;

	for (unsigned int digit; at < end && (digit = digit_values[(unsigned char)*at] - 1) < base;
	     at++)
		if (__builtin_mul_overflow(number, base, &number) ||
		    __builtin_add_overflow(number, digit, &number))
			return false;
	if (at == lines->at || (at < end && !is_blank(*at)))
		return false;
	*value = number;
	lines_resume(lines, at + (at < end));
	return true;
}

/* Like lines_word(), for a number that fits 64 bits. */
static inline bool lines_decimal(struct line_reader *lines, uint64_t *value)
{
	return lines_number(lines, 10, value);
}

static inline bool lines_hex(struct line_reader *lines, uint64_t *value)
{
	return lines_number(lines, 16, value);
}

static inline bool lines_at_end(const struct line_reader *lines)
{
	return lines->at == lines->end;
}

/* "PATH: line N: expected @what, found 'FIELD'". */
NEVER_NULL struct error *lines_expected(const struct line_reader *lines, const char *what);
