// SPDX-License-Identifier: GPL-2.0-or-later
/* Immediate operands that the boot overwrites without looking. Sites lie inside instructions. */
#include "sections/types.h"

const struct table_type runtime_constants_type = {
	.name = "runtime-constants",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
};
