// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sites that __jump_label_patch() in arch/x86/kernel/jump_label.c switches between a NOP and a
 * jump. It calls BUG() if it finds other bytes there.
 */
#include "sections/types.h"

#define KEY_OFFSET 8

/* Bit 0 is the branch's sense, and bit 1 marks init code. */
static uint64_t key_with_flags(const struct table *table, size_t index)
{
	return table_field_addr(table, index, FIELD_SITE) + KEY_OFFSET +
	       load_u64(table_entry(table, index) + KEY_OFFSET);
}

bool static_keys_have_short_sites(const struct table *table, const struct image *image)
{
	for (size_t i = 0; i < table->count; i++) {
		uint64_t site = table_get(table, i, FIELD_SITE);
		const uint8_t *code = image_bytes(image, site, SHORT_BRANCH);
		struct insn insn;

		if (code && insn_decode(code, SHORT_BRANCH, site, &insn) &&
		    is_static_key_form(&insn))
			return true;
	}
	return false;
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t target = table_get(table, index, FIELD_TARGET),
		 key = key_with_flags(table, index) & ~3ULL;
	struct insn insn;

	if (!checker_is_variable(checker, table, key) &&
	    !checker_import(checker, table_field_addr(table, index, FIELD_SITE) + KEY_OFFSET))
		entry_error(checker, "key", "its key is not a variable");
	check_boundary(checker, target, "target");
	if (!site_insn(checker, &insn))
		return;

	int64_t distance = (int64_t)(target - insn_end(&insn));

	if (!is_static_key_form(&insn))
		entry_error(checker, "instruction", "neither a jump nor the standard NOP");
	else if (insn.kind == INSN_JUMP && insn.target != target)
		entry_error(checker, "target", "the site jumps elsewhere than to its target");
	else if (insn.len == 2 && distance != (int8_t)distance)
		entry_error(checker, "length", "a two-byte jump cannot reach its target");
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	uint64_t key = key_with_flags(table, index);

	(void)image;
	return xasprintf("key=0x%" PRIx64 " branch=%d", key & ~(uint64_t)3, (int)(key & 1));
}

const struct table_type static_keys_type = {
	.name = "static-keys",
	.start = "__start___jump_table",
	.stop = "__stop___jump_table",
	.section = "__jump_table",
	.strides = { 16 },
	.fields = { { "site", 0, FIELD_REL32 }, { "target", 4, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
	.details = details,
};
