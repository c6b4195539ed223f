// SPDX-License-Identifier: GPL-2.0-or-later
/* The compiler's switch tables, found from the jumps that use them. Retpoline builds have none. */
#include "sections/types.h"

/* How far before the jump to look for the comparison that bounds the index. */
#define LOOK_BACK 24
#define CONDITION_ABOVE 7

/* jmp *TABLE(,%reg,8) */
static uint64_t table_of(const struct insn *jump)
{
	const uint8_t *modrm = jump->bytes + jump->modrm_at;

	if (modrm[0] != 0x24 || (modrm[1] & 0xc7) != 0xc5)
		return 0;
	return load_s32(jump->bytes + jump->disp_at);
}

static unsigned int rex_of(const struct insn *insn)
{
	uint8_t last = insn->opcode_at ? insn->bytes[insn->opcode_at - 1] : 0;

	return (last & 0xf0) == 0x40 ? last : 0;
}

/* The N of `cmp $N, %reg` for register @number, or -1. */
static int64_t compared_with(const struct insn *insn, unsigned int number)
{
	uint8_t opcode = insn->bytes[insn->opcode_at], modrm = insn->bytes[insn->modrm_at];

	if ((opcode != 0x83 && opcode != 0x81) || modrm != (0xf8 | (number & 7)) ||
	    (rex_of(insn) & 1) != number >> 3)
		return -1;
	if (insn->len - insn->imm_at == 4)
		return (int32_t)load_u32(insn->bytes + insn->imm_at);
	return opcode == 0x83 ? (int8_t)insn->bytes[insn->imm_at] : -1;
}

static bool step_back(struct checker *checker, struct insn *insn)
{
	uint64_t addr = insn->addr - 1;

	while (insn->addr - addr < LOOK_BACK && sweep_mark(&checker->sweep, addr) == MARK_INSIDE)
		addr--;
	return checker_decode(checker, addr, insn);
}

/* `mov %reg32, %reg32`, which widens the index; @number becomes its source. */
static bool widens(const struct insn *insn, unsigned int *number)
{
	unsigned int modrm = insn->bytes[insn->modrm_at], rex = rex_of(insn);

	if (insn->bytes[insn->opcode_at] != 0x89 || modrm < 0xc0 ||
	    ((modrm & 7) | (rex & 1) << 3) != *number)
		return false;
	*number = (modrm >> 3 & 7) | (rex & 4) << 1;
	return true;
}

/* The number of entries, if the jump follows `cmp $N, %index; ja default`; else 0. */
static size_t stated_count(struct checker *checker, const struct insn *jump)
{
	unsigned int index = (jump->bytes[jump->modrm_at + 1] >> 3 & 7) | (rex_of(jump) & 2) << 2;
	struct insn insn = *jump;

	if (!step_back(checker, &insn) || (widens(&insn, &index) && !step_back(checker, &insn)) ||
	    insn.kind != INSN_COND_JUMP || insn.condition != CONDITION_ABOVE ||
	    !step_back(checker, &insn))
		return 0;
	return (size_t)MAX(compared_with(&insn, index) + 1, 0);
}

/* A case may be in the function's .cold part, and one that cannot happen at its very end. */
static bool is_case_of(const struct checker *checker, const struct function *function,
		       uint64_t addr)
{
	const struct function *other = function_at(checker->functions, addr);

	return addr - function->addr <= function->size ||
	       (other && (function_is_fragment(other) || function_is_fragment(function)));
}

uint64_t switch_table_case(const struct image *image, const struct switch_table *table,
			   size_t index)
{
	const uint8_t *bytes = image_bytes(image, table->addr + 8 * index, 8);

	return bytes ? load_u64(bytes) : 0;
}

static void consider(struct checker *checker, const struct function *function, uint64_t addr,
		     switch_table_vec *tables)
{
	struct insn jump;

	if (!checker_decode(checker, addr, &jump) || !table_of(&jump))
		return;

	struct switch_table table = { table_of(&jump), addr, stated_count(checker, &jump), false };
	size_t own = 0;

	table.bounded = table.count && image_bytes(checker->image, table.addr, 8 * table.count);
	if (!table.bounded)
		for (table.count = 0;
		     is_case_of(checker, function,
				switch_table_case(checker->image, &table, table.count));)
			table.count++;
	for (size_t i = 0; i < table.count; i++)
		own += switch_table_case(checker->image, &table, i) - function->addr - 1 <
		       function->size;
	/* Anything else is a tail call through an array of functions. */
	if (own)
		vec_push(tables, table);
}

void switch_tables_find(struct checker *checker, switch_table_vec *tables)
{
	vec_for_each(function, &checker->functions->list) {
		const uint8_t *marks = image_bytes(checker->image, function->addr, function->size) ?
					       sweep_marks(&checker->sweep, function->addr) :
					       NULL;

		for (uint64_t at = 0; marks && at < function->size; at++)
			if (marks[at] == MARK_START + INSN_INDIRECT_JUMP)
				consider(checker, function, function->addr + at, tables);
	}
}

void check_switch_tables(struct checker *checker, const switch_table_vec *tables)
{
	checker_start_table(checker, "switch-tables", "switch table");
	vec_for_each(table, tables) {
		const struct function *function = function_at(checker->functions, table->jump);

		for (size_t index = 0; function && index < table->count; index++) {
			uint64_t target = switch_table_case(checker->image, table, index);

			checker_start_entry(checker, index, table->jump);
			if (is_case_of(checker, function, target))
				check_boundary(checker, target, "case");
			else
				entry_error(checker, "range", "its case is outside the function");
		}
	}
}
