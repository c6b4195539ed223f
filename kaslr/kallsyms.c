// SPDX-License-Identifier: GPL-2.0-or-later
#include "kaslr/kallsyms.h"

#include "lib/base/decompress.h"
#include "lib/base/lines.h"

static struct error *parse_line(struct line_reader *lines, struct kallsym *symbol)
{
	const char *word;
	size_t length;

	if (!lines_hex(lines, &symbol->addr))
		return lines_expected(lines, "a hexadecimal address");

	struct line_reader before = *lines;

	if (!lines_word(lines, &word, &length) || length != 1)
		return lines_expected(&before, "a one-letter symbol type");
	symbol->type = *word;
	before = *lines;
	if (!lines_word(lines, &word, &length) || length > KALLSYMS_MAX_NAME)
		return lines_expected(&before, "a symbol name");
	*(char *)mempcpy(symbol->name, word, length) = '\0';
	symbol->module = lines_at_end(lines) ? NULL : lines->at;
	symbol->module_length = lines->end - lines->at;
	if (symbol->module && *symbol->module != '[')
		return lines_expected(lines, "[MODULE] or the end of the line");
	return NULL;
}

struct error *kallsyms_each(const char *path, kallsym_visitor *visit, void *context)
{
	CLEANUP(input_close) struct input input = { 0 };
	struct kallsym symbol;

	TRY(input_open_decompressed(&input, path, KALLSYMS_MAX_BYTES));
	for (struct line_reader lines = lines_over(input.data, input.size, path);
	     lines_next(&lines);) {
		TRY(error_remedy(parse_line(&lines, &symbol), "give a copy of /proc/kallsyms"));
		if (!visit(&symbol, context))
			break;
	}
	return NULL;
}
