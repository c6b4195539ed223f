// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The calls to __fentry__, or the NOPs in their place. ftrace_verify_code() in
 * arch/x86/kernel/ftrace.c requires exactly those bytes before it patches one.
 */
#include "sections/types.h"

static void check(struct checker *checker, const struct table *table, size_t index)
{
	struct insn insn;

	(void)index;
	if (site_insn(checker, &insn) && !belongs_in(table->id, checker->symtab, &insn) &&
	    (insn.kind != INSN_NOP || insn.len != 5))
		entry_error(checker, "instruction",
			    "neither a call to __fentry__ nor a five-byte NOP");
}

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
	.check = check,
};
