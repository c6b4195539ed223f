// SPDX-License-Identifier: GPL-2.0-or-later
/* Static calls: direct calls whose target the kernel rewrites. */
#include "sections/types.h"

const struct table_type static_calls_type = {
	.name = "static-calls",
	.start = "__start_static_call_sites",
	.stop = "__stop_static_call_sites",
	.section = ".static_call_sites",
	.strides = { 8 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
};
