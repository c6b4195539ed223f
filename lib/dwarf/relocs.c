// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/relocs.h"

/*
 * Until dwarf_relocs_store(), a number from here up stands for the symbol of a DWARF section,
 * because the file may not have that section yet.
 */
#define FIRST_PLACEHOLDER (UINT32_MAX - DWARF_SECTION_COUNT)

/*
 * The size of the field of an address or a section offset. It is 0 for other types, such as those
 * of thread-local variables, whose relocations are carried along but never applied.
 */
static size_t applied_size(const Elf64_Rela *rela)
{
	switch (ELF64_R_TYPE(rela->r_info)) {
	case R_X86_64_64:
		return DWARF_ADDRESS_SIZE;
	case R_X86_64_32:
		return DWARF_OFFSET_SIZE;
	default:
		return 0;
	}
}

/* The address that the relocation's symbol had before any code moved. */
static uint64_t symbol_address(const struct dwarf *dwarf, const Elf64_Rela *rela)
{
	uint32_t index = ELF64_R_SYM(rela->r_info);

	return index < FIRST_PLACEHOLDER ? dwarf->editor->image->symbols.at[index].addr : 0;
}

struct error *dwarf_relocs_apply(struct dwarf *dwarf, enum dwarf_id id)
{
	struct dwarf_section *part = &dwarf->sections[id];
	const struct section *table = editor_rela_section(dwarf->editor, part->index);

	if (table)
		rela_append(&part->relocs, table);
	vec_for_each(rela, &part->relocs) {
		if (ELF64_R_SYM(rela->r_info) >= dwarf->editor->image->symbols.len ||
		    !range_fits(rela->r_offset, applied_size(rela), part->size))
			return dwarf_error(dwarf, id, rela->r_offset, "invalid relocation");

		uint64_t value = symbol_address(dwarf, rela) + rela->r_addend;

		memcpy(part->data + rela->r_offset, &value, applied_size(rela));
	}
	vec_sort_by_key(&part->relocs);
	return NULL;
}

static rela_vec slice(const rela_vec *relocs, struct range offsets)
{
	size_t first = vec_lower_bound(relocs, offsets.addr), end = first;

	while (end < relocs->len && relocs->at[end].r_offset < offsets.end)
		end++;
	return (rela_vec){ .at = first < end ? relocs->at + first : NULL, .len = end - first };
}

static struct range offsets_of(const struct dwarf_section *part, const uint8_t *bytes, size_t size)
{
	uint64_t start = size ? bytes - part->data : 0;

	return (struct range){ start, start + size };
}

rela_vec dwarf_relocs_in(const struct dwarf_section *part, const uint8_t *bytes, size_t size)
{
	return slice(&part->relocs, offsets_of(part, bytes, size));
}

struct range dwarf_fixed_range(const struct dwarf *dwarf, uint64_t addr)
{
	const struct editor *editor = dwarf->editor;
	size_t index = editor->image->type == ET_REL ? editor_section_at(editor, addr) : 0;
	const Elf64_Shdr *header = &editor->headers.at[index];

	if (!index)
		return (struct range){ 0, UINT64_MAX };
	return (struct range){ header->sh_addr, header->sh_addr + header->sh_size + 1 };
}

void dwarf_note_address(struct dwarf_section *part, uint64_t offset)
{
	if (part->relocatable)
		vec_push(&part->added, (Elf64_Rela){ offset, ELF64_R_INFO(0, R_X86_64_64), 0 });
}

void dwarf_note_section_offset(struct dwarf_section *part, uint64_t offset, enum dwarf_id target)
{
	uint64_t info = ELF64_R_INFO(FIRST_PLACEHOLDER + target, R_X86_64_32);

	if (part->relocatable)
		vec_push(&part->added, (Elf64_Rela){ offset, info, 0 });
}

void put_address(struct dwarf_section *out, uint64_t addr)
{
	dwarf_note_address(out, dwarf_tail_offset(out));
	put_number(&out->tail, addr, DWARF_ADDRESS_SIZE);
}

void put_section_offset(struct dwarf_section *out, enum dwarf_id target, uint32_t offset)
{
	dwarf_note_section_offset(out, dwarf_tail_offset(out), target);
	put_number(&out->tail, offset, DWARF_OFFSET_SIZE);
}

void put_copy(struct dwarf_section *out, const uint8_t *bytes, size_t size)
{
	struct range from = offsets_of(out, bytes, size);
	rela_vec relocs = slice(&out->relocs, from);

	vec_for_each(rela, &relocs) {
		vec_push(&out->added, *rela);
		vec_last(&out->added)->r_offset += dwarf_tail_offset(out) - from.addr;
	}
	put_bytes(&out->tail, bytes, size);
}

/* A relocation whose field has gone becomes R_X86_64_NONE, and is left out at the end. */
static void move_relocs(rela_vec relocs, const struct field_move *moves, size_t count)
{
	vec_for_each(rela, &relocs) {
		size_t i = 0;

		while (i < count && !range_holds(moves[i].from, rela->r_offset))
			i++;
		if (i < count)
			rela->r_offset += moves[i].to - moves[i].from.addr;
		else
			rela->r_info = R_X86_64_NONE;
	}
}

void dwarf_note_moves(struct dwarf_section *part, struct range offsets,
		      const struct field_move *moves, size_t count)
{
	move_relocs(slice(&part->relocs, offsets), moves, count);
	move_relocs(slice(&part->added, offsets), moves, count);
}

void dwarf_erase(struct dwarf *dwarf, enum dwarf_id id, const uint8_t *bytes, size_t size)
{
	struct dwarf_section *part = &dwarf->sections[id];

	dwarf_note_moves(part, offsets_of(part, bytes, size), NULL, 0);
	memset(dwarf_patch(dwarf, id, bytes), 0, size);
}

/*
 * Makes @rela give the value in @field. The field is then normally cleared, since older versions of
 * binutils add it to the result. A relocation that still gives the right value is not changed.
 */
static void extract(struct dwarf *dwarf, enum dwarf_id id, Elf64_Rela *rela, uint8_t *field)
{
	struct editor *editor = dwarf->editor;
	size_t size = applied_size(rela);
	uint64_t symbol = symbol_address(dwarf, rela), old = symbol + rela->r_addend, value = 0;

	memcpy(&value, field, size);
	if (size == DWARF_OFFSET_SIZE && value != (uint32_t)old) {
		rela->r_addend = (int64_t)(value - symbol);
	} else if (size == DWARF_ADDRESS_SIZE && (value != old || !ELF64_R_SYM(rela->r_info))) {
		size_t section = editor_section_at(editor, value);

		/* The address of code that a linker has discarded is a constant. */
		if (!section) {
			rela->r_info = R_X86_64_NONE;
			return;
		}
		rela->r_info = ELF64_R_INFO(editor_section_symbol(editor, section), R_X86_64_64);
		rela->r_addend = (int64_t)(value - editor->headers.at[section].sh_addr);
	}
	value = dwarf->sections[id].shows_addends ? rela->r_addend : 0;
	memcpy(field, &value, size);
}

static struct error *extract_all(struct dwarf *dwarf, enum dwarf_id id, rela_vec *relocs,
				 uint8_t *contents, size_t size)
{
	size_t kept = 0;

	vec_for_each(rela, relocs) {
		if (!range_fits(rela->r_offset, applied_size(rela), size))
			return dwarf_error(dwarf, id, rela->r_offset, "invalid relocation");
		if (applied_size(rela))
			extract(dwarf, id, rela, contents + rela->r_offset);
		if (rela->r_info != R_X86_64_NONE)
			relocs->at[kept++] = *rela;
	}
	relocs->len = kept;
	return NULL;
}

struct error *dwarf_relocs_extract(struct dwarf *dwarf, enum dwarf_id id, uint8_t *contents,
				   size_t size)
{
	struct dwarf_section *part = &dwarf->sections[id];

	if (part->rebuilt)
		vec_free(&part->relocs);
	TRY(extract_all(dwarf, id, &part->relocs, contents, size));
	return extract_all(dwarf, id, &part->added, contents, size);
}

/* Merges two sorted lists from the back, so that no second copy of the longer one is needed. */
static void merge(rela_vec *into, const rela_vec *from)
{
	size_t old = into->len, new = from->len;

	vec_reserve(into, new);
	into->len += new;
	while (new) {
		Elf64_Rela *last = &into->at[old + new - 1];

		if (old && into->at[old - 1].r_offset > from->at[new - 1].r_offset)
			*last = into->at[--old];
		else
			*last = from->at[--new];
	}
}

void dwarf_relocs_store(struct dwarf *dwarf, enum dwarf_id id)
{
	struct dwarf_section *part = &dwarf->sections[id];

	vec_for_each(rela, &part->added) {
		uint32_t symbol = ELF64_R_SYM(rela->r_info);

		if (symbol < FIRST_PLACEHOLDER)
			continue;
		symbol = editor_section_symbol(dwarf->editor,
					       dwarf->sections[symbol - FIRST_PLACEHOLDER].index);
		rela->r_info = ELF64_R_INFO(symbol, R_X86_64_32);
	}
	merge(&part->relocs, &part->added);
	editor_set_raw_relocs(dwarf->editor, part->index, &part->relocs);
}
