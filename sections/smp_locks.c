// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Lock prefixes that alternatives_smp_unlock() in arch/x86/kernel/alternative.c removes on a
 * machine with one CPU.
 */
#include "sections/types.h"

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE);
	struct insn insn;

	if (!covering_insn(checker, &insn))
		return;

	/* The assembler may put an operand-size prefix first. The boot then skips the entry. */
	size_t at = site - insn.addr;

	if (at >= insn.opcode_at || !memchr(insn.bytes + at, OPCODE_LOCK, insn.opcode_at - at))
		entry_error(checker, "instruction", "not a lock prefix");
}

const struct table_type smp_locks_type = {
	.name = "smp-locks",
	.start = "__smp_locks",
	.stop = "__smp_locks_end",
	.section = ".smp_locks",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.zero_is_unused = true, /* the table is padded to a page */
	.check = check,
};
