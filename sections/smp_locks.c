// SPDX-License-Identifier: GPL-2.0-or-later
/* Lock prefixes that the kernel removes on a machine with one CPU. */
#include "sections/types.h"

const struct table_type smp_locks_type = {
	.name = "smp-locks",
	.start = "__smp_locks",
	.stop = "__smp_locks_end",
	.section = ".smp_locks",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.zero_is_unused = true, /* the table is padded to a page */
};
