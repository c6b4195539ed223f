// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A pointer into a function is as good as a jump there, if it can only ever be jumped to. That is
 * so for constant data with no name, when every reference to it is a `jmp *TABLE(,INDEX,8)`.
 */
#include "kprof/verify/verifier.h"

struct data_use {
	uint64_t addr;
	const struct instr *jump; /* or NULL for any other use */
};

typedef VEC(struct data_use) data_uses;

static bool jumps_through_table(const struct verifier *verifier, const struct reference *ref)
{
	if (!ref->instr || ref->instr->kind != INSTR_INDIRECT_JUMP || ref->relative)
		return false;

	struct instr_operand operand = instr_data_flow(verifier->disassembler, ref->instr).src;

	return operand.kind == OPERAND_MEMORY && operand.reg == GPR_NONE &&
	       operand.index != GPR_NONE && operand.scale == sizeof(uint64_t);
}

static bool is_unnamed_constant(const struct image *image, uint64_t addr,
				const range_vec *variables)
{
	const struct section *section = image_section_at(image, addr);
	const struct range *variable = vec_floor(variables, addr);

	return section && !(section->flags & (SHF_WRITE | SHF_EXECINSTR)) &&
	       !(variable && addr < variable->end);
}

/* Marks the entries from the table's start up to the next use of any address. */
static void mark_table(struct verifier *verifier, const data_uses *uses,
		       const struct data_use *table, const range_vec *variables)
{
	const struct text_chunk *function = chunk_at(verifier, table->jump->addr);
	size_t next = vec_lower_bound(uses, table->addr + 1);
	uint64_t addr = table->addr;

	vec_for_range(use, uses, addr, addr + 1)
		if (!use->jump || chunk_at(verifier, use->jump->addr) != function)
			return;
	vec_for_range(entry, &verifier->references, addr,
		      next < uses->len ? uses->at[next].addr : NOWHERE) {
		if (entry->addr != addr || entry->width != sizeof(uint64_t) || entry->relative ||
		    !is_unnamed_constant(verifier->old.image, addr, variables))
			return;
		if (chunk_at(verifier, entry->target) == function)
			entry->switch_jump = table->jump;
		addr += entry->width;
	}
}

void find_switch_cases(struct verifier *verifier)
{
	AUTO_VEC data_uses uses = { 0 };
	AUTO_VEC range_vec variables = { 0 };

	/* After the link, the linker script's symbols and ranges lead to data as well. */
	if (version_is_linked(&verifier->old))
		return;
	vec_for_each(ref, &verifier->references)
		vec_push(&uses, (struct data_use){ ref->target, jumps_through_table(verifier, ref) ?
									ref->instr :
									NULL });
	vec_for_each(symbol, &verifier->old.image->symbols)
		if (symbol->type == STT_OBJECT || symbol->bind != STB_LOCAL)
			vec_push(&variables, (struct range){ symbol->addr,
							     symbol->addr + MAX(symbol->size, 1) });
	vec_sort_by_key(&uses);
	vec_sort_by_key(&variables);
	vec_for_each(use, &uses)
		if (use->jump && (use == uses.at || use[-1].addr != use->addr))
			mark_table(verifier, &uses, use, &variables);
}
