// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the switch tables of a relocatable file whose entries can follow their cases. Only a kernel
 * without retpolines and IBT has any. No bounds check is needed: it is enough that an entry is used
 * for nothing but to jump to, and that holds if only `jmp *TABLE(,INDEX,8)` names the table.
 */
#include "kprof/safety/safety.h"

#define ENTRY_SIZE 8
/* The opcode, the ModRM and the SIB byte of that jump come before the table's address. */
#define BYTES_BEFORE_TABLE 3

/* An address in data that something names. */
struct data_name {
	uint64_t addr;
	const struct symbol *user; /* the function, if this is the operand of such a jump */
	uint64_t jump_field;
};

typedef VEC(struct data_name) data_name_vec;

static const struct symbol *switching_function(const struct object *kernel,
					       const struct reloc *reloc)
{
	const struct symbol *function =
		reloc->type == R_X86_64_32S ? function_at(&kernel->symtab, reloc->addr) : NULL;
	const uint8_t *bytes = function ?
				       image_bytes(&kernel->image, reloc->addr - BYTES_BEFORE_TABLE,
						   BYTES_BEFORE_TABLE) :
				       NULL;

	return bytes && bytes[0] == 0xff && bytes[1] == 0x24 && (bytes[2] & 0xc7) == 0xc5 ?
		       function :
		       NULL;
}

static void list_names(const struct object *kernel, data_name_vec *names)
{
	vec_for_each(reloc, &kernel->relocs) {
		bool biased =
			reloc_is_relative(reloc) && image_is_code(&kernel->image, reloc->addr);

		vec_push(names,
			 (struct data_name){ reloc->value + (biased ? 4 : 0),
					     switching_function(kernel, reloc), reloc->addr });
	}
	/* A table within a variable could be reached from the variable's start. */
	vec_for_each(symbol, &kernel->image.symbols)
		if (symbol->type == STT_OBJECT || symbol->bind != STB_LOCAL)
			vec_push(names, (struct data_name){ .addr = symbol->addr });
	vec_sort_by_key(names);
}

static bool is_anonymous_constant(const struct object *kernel, uint64_t addr)
{
	const struct section *section = image_section_at(&kernel->image, addr);
	const struct symbol_ref *before = vec_floor(&kernel->symtab.by_addr, addr);

	return section && section->flags == SHF_ALLOC &&
	       !(before && range_holds(symbol_range(before->symbol), addr));
}

static bool is_case_of(const struct object *kernel, const struct symbol *function, uint64_t addr)
{
	const struct symbol *other = function_at(&kernel->symtab, addr);

	return other == function ? addr > function->addr && addr < function->addr + function->size :
				   other && function_is_fragment(other);
}

/* @table is the first name of its address. The table ends before the next name, at the latest. */
static void add_table(struct safety *safety, const data_name_vec *names,
		      const struct data_name *table)
{
	const struct object *kernel = safety->kernel;
	size_t next = vec_lower_bound(names, table->addr + 1);
	uint64_t end = next < names->len ? names->at[next].addr : UINT64_MAX;

	vec_for_range(name, names, table->addr, table->addr + 1)
		if (name->user != table->user)
			return;
	if (!is_anonymous_constant(kernel, table->addr))
		return;
	for (uint64_t addr = table->addr; addr + ENTRY_SIZE <= end; addr += ENTRY_SIZE) {
		const struct reloc *entry = vec_find(&kernel->relocs, addr);

		if (!entry || entry->type != R_X86_64_64 ||
		    !is_case_of(kernel, table->user, entry->value))
			break;
		if (range_holds(symbol_range(table->user), entry->value))
			vec_push(&safety->side_entries, (struct side_entry){ entry->value, addr });
		vec_push(&safety->switch_fields, addr);
		if (addr == table->addr)
			vec_for_range(name, names, addr, addr + 1)
				vec_push(&safety->switch_fields, name->jump_field);
	}
}

void switches_find(struct safety *safety)
{
	AUTO_VEC data_name_vec names = { 0 };

	list_names(safety->kernel, &names);
	vec_for_each(name, &names)
		if (name->user && !function_is_fragment(name->user) &&
		    (name == names.at || name[-1].addr != name->addr))
			add_table(safety, &names, name);
	vec_sort_by_key(&safety->switch_fields);
}

bool is_switch_jump(const struct safety *safety, const struct insn *insn)
{
	return insn->kind == INSN_INDIRECT_JUMP &&
	       insn->disp_at == insn->opcode_at + BYTES_BEFORE_TABLE &&

	       vec_find(&safety->switch_fields, insn->addr + insn->disp_at);
}
