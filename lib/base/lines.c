// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/lines.h"

const uint8_t digit_values[256] = {
	['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
	12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
};

struct line_reader lines_over(const void *text, size_t size, const char *path)
{
	const char *start = size ? text : "";
	size_t bom = size >= 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

	return (struct line_reader){ .path = path,
				     .next = start + bom,
				     .text_end = start + size,
				     .newline = memchr(start, '\n', size) ? '\n' : '\r' };
}

bool lines_next(struct line_reader *lines)
{
	while (lines->next < lines->text_end) {
		const char *start = lines->next;
		const char *newline = memchr(start, lines->newline, lines->text_end - start);

		lines->end = newline ? newline : lines->text_end;
		lines->next = newline ? newline + 1 : lines->text_end;
		lines->number++;
		while (lines->end > start && is_blank(lines->end[-1]))
			lines->end--;
		lines_resume(lines, start);
		if (!lines_at_end(lines))
			return true;
	}
	return false;
}

static size_t word_length(const struct line_reader *lines)
{
	const char *end = lines->at;

	while (end < lines->end && !is_blank(*end))
		end++;
	return end - lines->at;
}

bool lines_word(struct line_reader *lines, const char **word, size_t *length)
{
	*word = lines->at;
	*length = word_length(lines);
	lines_resume(lines, lines->at + *length);
	return *length > 0;
}

bool lines_keyword(struct line_reader *lines, const char *keyword)
{
	size_t length = strlen(keyword);

	if (word_length(lines) != length || memcmp(lines->at, keyword, length) != 0)
		return false;
	lines_resume(lines, lines->at + length);
	return true;
}

/*
 * Whether a word contains a 64-bit kernel address. An error must not quote one, since it reveals
 * the KASLR slide.
 */
static bool holds_kernel_address(const char *word, size_t length)
{
	AUTO_FREE char *text = xstrndup(word, length);
	const char *start = strcasestr(text, "ffff");
	size_t digits = start ? strspn(start, "0123456789abcdefABCDEF") : 0;

	return digits > 8 && strspn(start, "fF") < digits;
}

struct error *lines_expected(const struct line_reader *lines, const char *what)
{
	size_t length = word_length(lines);

	if (!length)
		return error_failed("%s: line %zu: expected %s, found the end of the line",
				    lines->path, lines->number, what);
	if (memchr(lines->at, '\0', length))
		return error_failed("%s: line %zu: expected %s, found binary data or UTF-16",
				    lines->path, lines->number, what);
	if (holds_kernel_address(lines->at, length))
		return error_failed("%s: line %zu: expected %s, found a word with a kernel address",
				    lines->path, lines->number, what);
	return error_failed("%s: line %zu: expected %s, found '%.*s'", lines->path, lines->number,
			    what, (int)MIN(length, 40), lines->at);
}
