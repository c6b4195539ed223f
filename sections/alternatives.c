// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Instructions that apply_alternatives() in arch/x86/kernel/alternative.c replaces at boot,
 * according to the CPU's features.
 */
#include "sections/types.h"

/* Entries are 13 bytes up to Linux 5.12, 12 up to 6.2, then 14 with a flags field. */
static const uint8_t *lengths(const struct table *table, size_t index)
{
	return table_entry(table, index) + (table->stride == 14 ? 12 : 10);
}

size_t alternative_site_length(const struct table *table, size_t index)
{
	return lengths(table, index)[0];
}

size_t alternative_replacement_length(const struct table *table, size_t index)
{
	return lengths(table, index)[1];
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE),
		 replacement = table_get(table, index, FIELD_TARGET);
	size_t length = alternative_site_length(table, index);
	size_t replacement_length = alternative_replacement_length(table, index);
	const struct section *home = image_section(checker->image, ".altinstr_replacement");

	check_span(checker, site, length);
	if (replacement_length > length)
		entry_error(checker, "length",
			    "the replacement has %zu bytes and the site only %zu",
			    replacement_length, length);
	if (home && !range_fits(replacement - home->addr, replacement_length, home->size))
		entry_error(checker, "target", "the replacement is not in %s", home->name);
	else if (replacement_length && !checker_is_whole(checker, replacement, replacement_length))
		entry_error(checker, "target",
			    "the replacement does not consist of whole instructions");
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	const uint8_t *entry = table_entry(table, index);

	(void)image;
	return xasprintf("feature=%#x flags=%#x length=%zu replacement_length=%zu",
			 load_u16(entry + 8), table->stride == 14 ? load_u16(entry + 10) : 0,
			 alternative_site_length(table, index),
			 alternative_replacement_length(table, index));
}

const struct table_type alternatives_type = {
	.name = "alternatives",
	.start = "__alt_instructions",
	.stop = "__alt_instructions_end",
	.section = ".altinstructions",
	.strides = { 14, 12, 13 },
	.fields = { { "site", 0, FIELD_REL32 }, { "replacement", 4, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
	.details = details,
};
