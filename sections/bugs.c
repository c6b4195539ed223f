// SPDX-License-Identifier: GPL-2.0-or-later
/* The traps of BUG() and WARN(). */
#include "sections/types.h"

const struct table_type bugs_type = {
	.name = "bugs",
	.start = "__start___bug_table",
	.stop = "__stop___bug_table",
	.section = "__bug_table",
	/* DEBUG_BUGVERBOSE adds four bytes, and so does the format string of Linux 6.19. */
	.strides = { 8, 12, 16 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
};
