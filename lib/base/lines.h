/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Line-oriented text as people save it: a BOM, CRLF, blank lines and a missing last newline. */
#pragma once

#include "lib/base/error.h"

struct lines {
	const char *path;     /* for errors */
	const char *at, *end; /* what is left of the current line, without blanks around it */
	const char *next, *text_end;
	size_t number;
};

struct lines lines_over(const void *text, size_t size, const char *path);
/* Moves to the next line that is not blank. */
bool lines_next(struct lines *lines);

/* Each of these takes one field and the blanks after it, or returns false and takes nothing. */
bool lines_word(struct lines *lines, const char **word, size_t *length);
bool lines_keyword(struct lines *lines, const char *keyword);
bool lines_decimal(struct lines *lines, uint64_t *value);
bool lines_hex(struct lines *lines, uint64_t *value);

static inline bool is_blank(char c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

/* Continues at the first field from @at on. */
static inline void lines_resume(struct lines *lines, const char *at)
{
	while (at < lines->end && is_blank(*at))
		at++;
	lines->at = at;
}

static inline bool lines_at_end(const struct lines *lines)
{
	return lines->at == lines->end;
}

/* "PATH: line N: expected @what, found 'FIELD'". */
NEVER_NULL struct error *lines_expected(const struct lines *lines, const char *what);
