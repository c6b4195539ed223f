// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls through pv_ops that apply_paravirt() in arch/x86/kernel/alternative.c makes direct, up to
 * Linux 6.7.
 */
#include "sections/types.h"

size_t paravirt_site_length(const struct table *table, size_t index)
{
	return table_entry(table, index)[9];
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	size_t length = paravirt_site_length(table, index);

	if (length < 5)
		entry_error(checker, "length", "%zu bytes cannot hold a call", length);
	else
		check_span(checker, table_get(table, index, FIELD_SITE), length);
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	(void)image;
	return xasprintf("operation=%u length=%zu", table_entry(table, index)[8],
			 paravirt_site_length(table, index));
}

const struct table_type paravirt_type = {
	.name = "paravirt",
	.start = "__parainstructions",
	.stop = "__parainstructions_end",
	.section = ".parainstructions",
	.strides = { 16 },
	.fields = { { "site", 0, FIELD_ABS64 } },
	.follows_code = true,
	.check = check,
	.details = details,
};
