// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The lists that objtool makes of the instructions that mitigations patch. apply_retpolines(),
 * apply_returns(), apply_seal_endbr() and apply_fineibt() in arch/x86/kernel/alternative.c read
 * them, and so does patch_call_sites() in arch/x86/kernel/callthunks.c.
 */
#include "sections/types.h"

static void check_listed(struct checker *checker, const struct table *table, size_t index)
{
	static const char *const expected[] = {
		[TABLE_RETPOLINE_SITES] = "a call or jump to a retpoline thunk",
		[TABLE_RETURN_SITES] = "a jump to the return thunk",
		[TABLE_CALL_SITES] = "a direct call",
		[TABLE_ENDBR_SEALS] = "an endbr64",
	};
	struct insn insn;

	(void)index;
	if (site_insn(checker, &insn) && !belongs_in(table->id, checker->symtab, &insn))
		entry_error(checker, "instruction", "not %s", expected[table->id]);
}

static void check_cfi_site(struct checker *checker, const struct table *table, size_t index)
{
	const struct symbol *function =
		vec_find(&checker->symtab->functions, table_get(table, index, FIELD_SITE));

	if (!function || !function_is_prefix(function))
		entry_error(checker, "target", "not the start of a function's __cfi_ preamble");
}

#define SITE_LIST(title, base)                                                              \
	.name = (title), .start = "__" base, .stop = "__" base "_end", .section = "." base, \
	.strides = { 4 }, .fields = { { "site", 0, FIELD_REL32 } }

const struct table_type retpoline_sites_type = {
	SITE_LIST("retpoline-sites", "retpoline_sites"),
	.follows_code = true,
	.check = check_listed,
};

const struct table_type return_sites_type = {
	SITE_LIST("return-sites", "return_sites"),
	.follows_code = true,
	.check = check_listed,
};

const struct table_type call_sites_type = {
	SITE_LIST("call-sites", "call_sites"),
	.follows_code = true,
	.check = check_listed,
};

const struct table_type endbr_seals_type = {
	SITE_LIST("endbr-seals", "ibt_endbr_seal"),
	.follows_code = true,
	.check = check_listed,
};

const struct table_type cfi_sites_type = {
	SITE_LIST("cfi-sites", "cfi_sites"),
	.check = check_cfi_site,
};
