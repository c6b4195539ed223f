// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds what points into the middle of a function. We read the relocations, and also the code,
 * because the assembler resolves references within a section without a relocation.
 */
#include "arch/x86/scan.h"
#include "kprof/safety/safety.h"

struct reference_search {
	const struct safety *safety;
	capacity_vec *capacities;
	uint8_t *inside; /* a bit for each byte of .text that is in a capacity, past its first */
	uint64_t swept;
	insn_vec insns; /* from @swept on, as far as they decode */
};

static bool is_inside(const struct reference_search *search, uint64_t addr)
{
	uint64_t offset = addr - search->safety->kernel->core_text.addr;

	return offset < range_size(search->safety->kernel->core_text) &&
	       (search->inside[offset / 8] >> offset % 8 & 1);
}

static void add_referrer(struct reference_search *search, uint64_t target, uint64_t referrer)
{
	struct capacity *capacity = vec_floor(search->capacities, target);

	if (capacity && !capacity->referrer)
		capacity->referrer = referrer;
}

/* scripts/sorttable.c sorts these after the link, so their relocations no longer apply. */
static bool is_in_sorted_table(const struct object *kernel, uint64_t addr)
{
	vec_for_each(table, &kernel->tables)
		if (table->sorted && addr - table->addr < table->size)
			return true;
	return addr - kernel->orc.ip_addr < kernel->orc.entries.len * ORC_IP_SIZE;
}

/* Whether a known table stores one of its address fields at @addr. */
static bool is_table_field(const struct object *kernel, uint64_t addr)
{
	vec_for_each(table, &kernel->tables) {
		if (!table->count || addr - table->addr >= table->size)
			continue;
		for (int i = 0; i < FIELD_COUNT; i++)
			if (table->type->fields[i].encoding != FIELD_NONE &&
			    table->type->fields[i].offset == (addr - table->addr) % table->stride)
				return true;
	}
	return false;
}

static bool moves_whole(const struct reference_search *search, uint64_t target)
{
	const struct capacity *capacity = vec_floor(search->capacities, target);
	const struct symbol *function = function_at(&search->safety->kernel->symtab, target);

	return capacity && capacity->whole && function &&
	       range_holds(symbol_range(function), target);
}

static void search_relocs(struct reference_search *search)
{
	const struct object *kernel = search->safety->kernel;

	vec_for_each(reloc, &kernel->relocs) {
		if (reloc->type == R_X86_64_NONE ||
		    (!is_inside(search, reloc->value) && !is_inside(search, reloc->value + 4)))
			continue;

		/* In code the offset counts from the end of the field. */
		bool biased =
			reloc_is_relative(reloc) && image_is_code(&kernel->image, reloc->addr);
		uint64_t target = reloc->value + (biased ? 4 : 0);

		/* confirm() sees what instruction this is. */
		if (biased && moves_whole(search, target))
			continue;
		if (is_inside(search, target) && !is_in_sorted_table(kernel, reloc->addr) &&
		    !is_table_field(kernel, reloc->addr) &&
		    !vec_find(&search->safety->switch_fields, reloc->addr) &&
		    !is_side_entry_field(search->safety, reloc->addr))
			add_referrer(search, target, reloc->addr ? reloc->addr : 1);
	}
}

/* The code around @addr, from a place where an instruction is known to start. Empty if none is. */
static struct range code_around(const struct object *kernel, uint64_t addr)
{
	const struct section *section = image_section_at(&kernel->image, addr);
	const struct symbol *function = function_at(&kernel->symtab, addr);

	vec_for_range(site, &kernel->sites, addr - UINT8_MAX, addr + 1)
		if (site->table == TABLE_ALTERNATIVES && site->field == FIELD_TARGET &&
		    addr < site_replacement(kernel, site).end)
			return site_replacement(kernel, site);
	if (section && !strcmp(section->name, FEATURE_TESTS_SECTION))
		return (struct range){ section->addr, section->addr + section->size };
	return function ? (struct range){ function->addr, function->addr + function->max_size } :
			  (struct range){ 0 };
}

/* The bytes at @addr look like a reference to @target. Decode them to see whether they are one. */
static void confirm(struct reference_search *search, uint64_t addr, uint64_t target)
{
	const struct object *kernel = search->safety->kernel;
	const struct capacity *capacity = vec_floor(search->capacities, target);

	if (!capacity || capacity->referrer || (addr >= capacity->addr && addr < capacity->end) ||
	    is_side_entry_field(search->safety, addr + 1))
		return;

	struct range code = code_around(kernel, addr);

	if (code.addr != search->swept) {
		search->swept = code.addr;
		object_decode(kernel, code, &search->insns);
	}

	const struct insn *insn = insn_covering(&search->insns, addr);

	if (!insn)
		add_referrer(search, target, addr);
	else if (insn->target > capacity->addr && insn->target < capacity->end &&
		 !(moves_whole(search, insn->target) && insn_jump_target(insn) &&
		   object_has_reloc_at(kernel, insn_relative_field(insn))) &&
		 !is_side_entry_field(search->safety, insn_end(insn) - 4))
		add_referrer(search, insn->target, insn->addr);
}

/* Decoding all the text would take seconds, so look for bytes that could be references. */
static void search_code(struct reference_search *search, const struct section *section)
{
	for (uint64_t i = 0; i < section->size; i++) {
		uint64_t addr = section->addr + i, targets[POSSIBLE_TARGETS_MAX];
		size_t count =
			possible_targets(section->data + i, section->size - i, addr, targets);

		for (size_t j = 0; j < count; j++) {
			if (is_inside(search, targets[j])) {
				confirm(search, addr, targets[j]);
				break;
			}
		}
	}
}

void references_find(const struct safety *safety, capacity_vec *capacities)
{
	const struct object *kernel = safety->kernel;
	AUTO_FREE uint8_t *inside = xcalloc(range_size(kernel->core_text) / 8 + 1, 1);
	struct reference_search search = { .safety = safety,
					   .capacities = capacities,
					   .inside = inside };

	vec_for_each(capacity, capacities) {
		for (uint64_t addr = capacity->addr + 1; addr < capacity->end; addr++) {
			uint64_t offset = addr - kernel->core_text.addr;

			if (offset < range_size(kernel->core_text))
				inside[offset / 8] |= 1 << offset % 8;
		}
	}
	search_relocs(&search);
	vec_for_each(section, &kernel->image.sections)
		if (section_is_code(section))
			search_code(&search, section);
	vec_free(&search.insns);
}
