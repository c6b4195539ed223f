// SPDX-License-Identifier: GPL-2.0-or-later
/* Direct calls whose target __static_call_transform() in arch/x86/kernel/static_call.c rewrites. */
#include "sections/types.h"

#define KEY_OFFSET 4

/* Bit 0 marks a tail call, and bit 1 init code. */
static uint64_t key_with_flags(const struct table *table, size_t index)
{
	return table_field_addr(table, index, FIELD_SITE) + KEY_OFFSET +
	       load_s32(table_entry(table, index) + KEY_OFFSET);
}

/*
 * A module names the trampoline in place of a key that the kernel does not export, and
 * static_call_add_module() in kernel/static_call_inline.c then looks the key up.
 */
static bool has_key(const struct checker *checker, const struct table *table, size_t index)
{
	uint64_t key = key_with_flags(table, index);
	const struct symbol *import =
		checker_import(checker, table_field_addr(table, index, FIELD_SITE) + KEY_OFFSET);

	if (!import)
		return checker_is_variable(checker, table, key) && !(key & 4);
	return (key & ~3ULL) == import->addr && (starts_with(import->name, "__SCK__") ||
						 thunk_named(import->name) == THUNK_STATIC_CALL);
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t key = key_with_flags(table, index);
	struct insn insn;

	if (!has_key(checker, table, index))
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
