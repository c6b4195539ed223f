// SPDX-License-Identifier: GPL-2.0-or-later
/* Static keys: sites that the kernel switches between a NOP and a jump. */
#include "sections/types.h"

const struct table_type static_keys_type = {
	.name = "static-keys",
	.start = "__start___jump_table",
	.stop = "__stop___jump_table",
	.section = "__jump_table",
	.strides = { 16 },
	.fields = { { "site", 0, FIELD_REL32 }, { "target", 4, FIELD_REL32 } },
	.follows_code = true,
};
