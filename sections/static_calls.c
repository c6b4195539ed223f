// SPDX-License-Identifier: GPL-2.0-or-later
/* Static calls: direct calls whose target the kernel rewrites. */
#include "sections/types.h"

/* Bit 0 marks a tail call, and bit 1 init code. */
static uint64_t key_with_flags(const struct table *table, size_t index)
{
	return table_field_addr(table, index, FIELD_SITE) + 4 +
	       load_s32(table_entry(table, index) + 4);
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t key = key_with_flags(table, index);
	struct insn insn;

	if (!image_is_data(checker->image, key) || key & 4)
		entry_error(checker, "key", "its key is not a variable");
	if (!site_insn(checker, &insn))
		return;
	if (!belongs_in(table->id, checker->symtab, &insn))
		entry_error(checker, "instruction",
			    "not a call or jump to a static call's trampoline");
	else if ((insn.kind != INSN_CALL) != (key & 1))
		entry_error(checker, "instruction",
			    "the instruction and the tail-call flag disagree");
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	uint64_t key = key_with_flags(table, index);

	(void)image;
	return xasprintf("key=0x%" PRIx64 " tail=%d", key & ~(uint64_t)3, (int)(key & 1));
}

const struct table_type static_calls_type = {
	.name = "static-calls",
	.start = "__start_static_call_sites",
	.stop = "__stop_static_call_sites",
	.section = ".static_call_sites",
	.strides = { 8 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
	.details = details,
};
