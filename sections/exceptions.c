// SPDX-License-Identifier: GPL-2.0-or-later
/* Instructions that may fault, and where each then resumes. */
#include "sections/types.h"

const struct table_type exceptions_type = {
	.name = "exceptions",
	.start = "__start___ex_table",
	.stop = "__stop___ex_table",
	.section = "__ex_table",
	.strides = { 12 },
	.fields = { { "site", 0, FIELD_REL32 }, { "fixup", 4, FIELD_REL32 } },
	.sorted = true,
};
