// SPDX-License-Identifier: GPL-2.0-or-later
/* Calls through pv_ops that the boot makes direct, up to Linux 6.7. */
#include "sections/types.h"

size_t paravirt_site_length(const struct table *table, size_t index)
{
	return table_entry(table, index)[9];
}

const struct table_type paravirt_type = {
	.name = "paravirt",
	.start = "__parainstructions",
	.stop = "__parainstructions_end",
	.section = ".parainstructions",
	.strides = { 16 },
	.fields = { { "site", 0, FIELD_ABS64 } },
};
