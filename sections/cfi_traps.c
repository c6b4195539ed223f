// SPDX-License-Identifier: GPL-2.0-or-later
/* The ud2 of each kCFI check. The kernel reads and patches the code around it. */
#include "sections/types.h"

const struct table_type cfi_traps_type = {
	.name = "cfi-traps",
	.start = "__start___kcfi_traps",
	.stop = "__stop___kcfi_traps",
	.section = "__kcfi_traps",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
};
