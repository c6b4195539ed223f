// SPDX-License-Identifier: GPL-2.0-or-later
/* A stub jumps through a GOT slot, and the slot's dynamic relocation names the function. */
#include "arch/x86/plt.h"

#include "lib/base/cursor.h"
#include "lib/elf/relocs.h"

#define JUMP_SIZE 6

static const char *import_name(const struct image *image, const struct section *relocations,
			       uint64_t index)
{
	size_t count = image->sections.len;
	const struct section *symbols =
		relocations->link < count ? &image->sections.at[relocations->link] : NULL;

	if (!symbols || symbols->type != SHT_DYNSYM || symbols->link >= count ||
	    index >= symbols->size / sizeof(Elf64_Sym))
		return NULL;

	const struct section *names = &image->sections.at[symbols->link];
	uint32_t offset = load_u32(symbols->data + index * sizeof(Elf64_Sym));

	return names->data && offset < names->size && !names->data[names->size - 1] ?
		       (const char *)names->data + offset :
		       NULL;
}

/* Lists the GOT slots that have a dynamic relocation. Each result has the address of its slot. */
static void find_slots(plt_stub_vec *slots, const struct image *image)
{
	vec_for_each(section, &image->sections) {
		if (section->type != SHT_RELA || !(section->flags & SHF_ALLOC))
			continue;
		for (size_t i = 0; i < rela_count(section); i++) {
			Elf64_Rela rela = rela_get(section, i);
			uint64_t symbol = ELF64_R_SYM(rela.r_info);
			struct plt_stub slot = { .addr = rela.r_offset };

			if (ELF64_R_TYPE(rela.r_info) == R_X86_64_IRELATIVE)
				slot.resolver = rela.r_addend;
			else if (symbol)
				slot.import = import_name(image, section, symbol);
			if (slot.import || slot.resolver)
				vec_push(slots, slot);
		}
	}
	vec_sort_by_key(slots);
}

/* The slot of the `[endbr64] [bnd] jmp *slot(%rip)` at @offset, or 0. */
static uint64_t slot_of(const struct section *section, uint64_t offset)
{
	const uint8_t *bytes = section->data;

	if (memcmp(bytes + offset, "\xf3\x0f\x1e\xfa", 4) == 0)
		offset += 4;
	offset += bytes[offset] == 0xf2;
	if (!range_fits(offset, JUMP_SIZE, section->size) || load_u16(bytes + offset) != 0x25ff)
		return 0;
	return section->addr + offset + JUMP_SIZE + load_s32(bytes + offset + 2);
}

void plt_find_stubs(plt_stub_vec *stubs, const struct image *image)
{
	AUTO_VEC plt_stub_vec slots = { 0 };

	if (image->machine != EM_X86_64 || !image->is_64bit)
		return;
	find_slots(&slots, image);
	vec_for_each(section, &image->sections) {
		if (!section_is_code(section) ||
		    !(starts_with(section->name, ".plt") || strcmp(section->name, ".iplt") == 0))
			continue;

		uint64_t size = section->align == 8 ? 8 : 16;

		for (uint64_t at = 0; at + size <= section->size; at += size) {
			const struct plt_stub *slot = vec_find(&slots, slot_of(section, at));

			if (slot)
				vec_push(stubs, (struct plt_stub){ section->addr + at, size,
								   slot->import, slot->resolver });
		}
	}
}
