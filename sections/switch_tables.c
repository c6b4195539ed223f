// SPDX-License-Identifier: GPL-2.0-or-later
/* The compiler's switch tables, found from the jumps that use them. Retpoline builds have none. */
#include "sections/types.h"

/* A case may be in the function's .cold part, and one that cannot happen at its very end. */
static bool is_case_of(const struct checker *checker, const struct symbol *function, uint64_t addr)
{
	const struct symbol *other = function_at(checker->symtab, addr);

	return addr - function->addr <= function->size ||
	       (other && (function_is_fragment(other) || function_is_fragment(function)));
}

/* If the code does not state the number of cases, the table ends before the first other address. */
static void count_cases(const struct checker *checker, const struct symbol *function,
			struct switch_table *table)
{
	if (table->exact && image_bytes(checker->image, table->addr, 8 * table->cases))
		return;
	table->cases = 0;
	while (is_case_of(checker, function,
			  switch_table_case(table, table->cases, checker->image)))
		table->cases++;
}

/* A table with no case in the function is an array of functions, used for a tail call. */
static bool leads_into(const struct checker *checker, const struct symbol *function,
		       const struct switch_table *table)
{
	for (size_t i = 0; i < table->cases; i++)
		if (switch_table_case(table, i, checker->image) - function->addr - 1 <
		    function->size)
			return true;
	return false;
}

void switch_tables_find(struct checker *checker, switch_table_vec *tables)
{
	AUTO_VEC insn_vec insns = { 0 };
	struct switch_table table;

	vec_for_each(function, &checker->symtab->functions) {
		const uint8_t *code = image_bytes(checker->image, function->addr, function->size);
		const uint8_t *marks = sweep_marks(&checker->sweep, function->addr);

		if (!code || !marks ||
		    !memchr(marks, MARK_START + INSN_INDIRECT_JUMP, function->size))
			continue;
		insns_decode(code, function->size, function->addr, &insns);
		vec_for_each(insn, &insns) {
			if (!switch_table_match(&table, &insns, insn, checker->image) ||
			    table.relative)
				continue;
			count_cases(checker, function, &table);
			if (leads_into(checker, function, &table))
				vec_push(tables, table);
		}
	}
}

void check_switch_tables(struct checker *checker, const switch_table_vec *tables)
{
	checker_start_table(checker, "switch-tables", "switch table");
	vec_for_each(table, tables) {
		const struct symbol *function = function_at(checker->symtab, table->jump);

		for (size_t index = 0; function && index < table->cases; index++) {
			uint64_t target = switch_table_case(table, index, checker->image);

			checker_start_entry(checker, index, table->jump);
			if (is_case_of(checker, function, target))
				check_boundary(checker, target, "case");
			else
				entry_error(checker, "range", "its case is outside the function");
		}
	}
}
