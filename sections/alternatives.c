// SPDX-License-Identifier: GPL-2.0-or-later
/* Instructions that the boot replaces according to the CPU's features. */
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

const struct table_type alternatives_type = {
	.name = "alternatives",
	.start = "__alt_instructions",
	.stop = "__alt_instructions_end",
	.section = ".altinstructions",
	.strides = { 14, 12, 13 },
	.fields = { { "site", 0, FIELD_REL32 }, { "replacement", 4, FIELD_REL32 } },
};
