// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls through pv_ops that apply_paravirt() in arch/x86/kernel/alternative.c makes direct, up to
 * Linux 6.7.
 */
#include "sections/types.h"

/* The operation's number and the site's length follow the address. */
static const uint8_t *after_site(const struct table *table, size_t index)
{
	return table_entry(table, index) +
	       (table->type->fields[FIELD_SITE].encoding == FIELD_ABS64 ? 8 : 4);
}

size_t paravirt_site_length(const struct table *table, size_t index)
{
	return after_site(table, index)[1];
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
	return xasprintf("operation=%u length=%zu", after_site(table, index)[0],
			 paravirt_site_length(table, index));
}

#define PARAVIRT                                                                             \
	.name = "paravirt", .start = "__parainstructions", .stop = "__parainstructions_end", \
	.section = ".parainstructions", .follows_code = true, .check = check, .details = details

/* RHEL 9 has its own struct paravirt_patch_site, in arch/x86/include/asm/paravirt_types.h. */
static const struct table_type relative_type = {
	PARAVIRT,
	.strides = { 6 },
	.fields = { { "site", 0, FIELD_REL32 } },
};

const struct table_type paravirt_type = {
	PARAVIRT,
	.strides = { 16 },
	/* Up to Linux 5.15, _paravirt_alt() in that file aligns before an entry and not after it.
	 */
	.least_size = 10,
	.fields = { { "site", 0, FIELD_ABS64 } },
	.variant = &relative_type,
};
