// SPDX-License-Identifier: GPL-2.0-or-later
#include "kaslr/kallsyms.h"

struct error *kallsyms_parse_line(struct lines *lines, struct kallsym *symbol)
{
	const char *word;
	size_t length;

	if (!lines_hex(lines, &symbol->addr))
		return lines_expected(lines, "a hexadecimal address");

	struct lines before = *lines;

	if (!lines_word(lines, &word, &length) || length != 1)
		return lines_expected(&before, "a one-letter symbol type");
	symbol->type = *word;
	before = *lines;
	if (!lines_word(lines, &word, &length) || length > KALLSYMS_MAX_NAME)
		return lines_expected(&before, "a symbol name");
	*(char *)mempcpy(symbol->name, word, length) = '\0';
	symbol->in_module = !lines_at_end(lines);
	if (symbol->in_module && *lines->at != '[')
		return lines_expected(lines, "[MODULE] or the end of the line");
	return NULL;
}
