// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ud2 of each kCFI check. is_cfi_trap() in kernel/cfi.c looks it up, and the kernel then reads
 * the code around it.
 */
#include "sections/types.h"

static void check(struct checker *checker, const struct table *table, size_t index)
{
	struct insn insn;

	(void)table;
	(void)index;
	if (site_insn(checker, &insn) && (insn.kind != INSN_UD || insn.len != 2))
		entry_error(checker, "instruction", "not a ud2");
}

const struct table_type cfi_traps_type = {
	.name = "cfi-traps",
	.start = "__start___kcfi_traps",
	.stop = "__stop___kcfi_traps",
	.section = "__kcfi_traps",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
};
