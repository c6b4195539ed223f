// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Instructions that may fault, and where fixup_exception() in arch/x86/mm/extable.c resumes each.
 */
#include "sections/types.h"

static bool can_fault(const struct insn *insn)
{
	return insn->kind != INSN_NOP && insn->kind != INSN_ENDBR && insn->kind != INSN_INT3 &&
	       !insn_is_direct_branch(insn);
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE);
	struct insn insn;

	check_boundary(checker, table_get(table, index, FIELD_TARGET), "fixup");
	/* The instruction that faults may be the replacement's. */
	if (!checker_in_alternative(checker, site) && site_insn(checker, &insn) &&
	    !can_fault(&insn))
		entry_error(checker, "instruction", "this instruction cannot fault");
}

uint64_t exception_handler(const struct table *table, size_t index)
{
	return table_field_addr(table, index, FIELD_SITE) + 8 +
	       load_s32(table_entry(table, index) + 8);
}

/* Up to Linux 5.15 this word is the handler's offset; from 5.16, its type and operands. */
static char *details(const struct image *image, const struct table *table, size_t index)
{
	(void)image;
	return xasprintf("data=%#x", load_u32(table_entry(table, index) + 8));
}

const struct table_type exceptions_type = {
	.name = "exceptions",
	.start = "__start___ex_table",
	.stop = "__stop___ex_table",
	.section = "__ex_table",
	.strides = { 12 },
	.fields = { { "site", 0, FIELD_REL32 }, { "fixup", 4, FIELD_REL32 } },
	.follows_code = true,
	.sorted = true,
	.check = check,
	.details = details,
};
