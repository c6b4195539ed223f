// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/text.h"

#include <fnmatch.h>

#include <stdio.h>

/* The length of the printable UTF-8 character at @text, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t least[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };

	if (*text < 0xc0 || *text > 0xf4)
		return *text >= ' ' && *text < 0x7f;

	size_t length = *text < 0xe0 ? 2 : *text < 0xf0 ? 3 : 4;
	uint32_t code = *text & 0x7f >> length;

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return length;
}

char *text_printable(const char *text)
{
	char *copy = xcalloc(strlen(text) + 1, 4), *end = copy;

	while (*text) {
		size_t length = printable_length((const unsigned char *)text);

		if (length)
			end = mempcpy(end, text, length);
		else
			end += sprintf(end, "\\x%02x", (unsigned char)*text);
		text += length ? length : 1;
	}
	return copy;
}

char *text_hex(const uint8_t *bytes, size_t size)
{
	char *hex = xcalloc(size + 1, 2);

	for (size_t i = 0; i < size; i++)
		sprintf(hex + 2 * i, "%02x", bytes[i]);
	return hex;
}

void texts_free(text_vec *texts)
{
	vec_for_each(text, texts)
		free(*text);
	vec_free(texts);
}

bool pattern_matches(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}
