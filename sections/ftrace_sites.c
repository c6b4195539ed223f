// SPDX-License-Identifier: GPL-2.0-or-later
/* The calls to __fentry__, or the NOPs in their place, that ftrace patches. */
#include "sections/types.h"

const struct table_type ftrace_sites_type = {
	.name = "ftrace-sites",
	.start = "__start_mcount_loc",
	.stop = "__stop_mcount_loc",
	.section = "__mcount_loc",
	.strides = { 8 },
	.fields = { { "site", 0, FIELD_ABS64 } },
	.follows_code = true,
	.sorted = true,
	.zero_is_unused = true,
};
