// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Immediate operands that runtime_const_fixup() in arch/x86/include/asm/runtime-const.h overwrites
 * without a check. The sites lie inside instructions.
 */
#include "sections/types.h"

#define POINTER_PLACEHOLDER 0x0123456789abcdef

static void check(struct checker *checker, const struct table *table, size_t index)
{
	uint64_t site = table_get(table, index, FIELD_SITE);
	struct insn insn;

	if (!covering_insn(checker, &insn))
		return;

	size_t width = insn.len - insn.imm_at;

	if (site != insn.addr + insn.imm_at || insn_is_branch(&insn))
		entry_error(checker, "boundary", "not the immediate operand of an instruction");
	else if (starts_with(table->name, RUNTIME_CONSTANT_PREFIX "ptr_") &&
		 (width != 8 || load_u64(insn.bytes + insn.imm_at) != POINTER_PLACEHOLDER))
		entry_error(checker, "instruction", "not the placeholder of a pointer");
	else if (starts_with(table->name, RUNTIME_CONSTANT_PREFIX "shift_") &&
		 (width != 1 || insn.bytes[insn.opcode_at] != 0xc1))
		entry_error(checker, "instruction", "not the count of a shift");
}

const struct table_type runtime_constants_type = {
	.name = "runtime-constants",
	.strides = { 4 },
	.fields = { { "site", 0, FIELD_REL32 } },
	.follows_code = true,
	.check = check,
};
