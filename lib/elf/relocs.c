// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/relocs.h"

const struct section *section_relocated_by(const struct image *image, const struct section *section)
{
	if (section->type != SHT_RELA || section->info >= image->sections.len ||
	    !(image->sections.at[section->info].flags & SHF_ALLOC))
		return NULL;
	return &image->sections.at[section->info];
}

struct error *relocs_append(reloc_vec *relocs, const struct image *image,
			    const struct section *table)
{
	/* In a linked file, an entry's offset is already an address. */
	uint64_t base = image->type == ET_REL ? image->sections.at[table->info].addr : 0;

	if (table->size % sizeof(Elf64_Rela))
		return error_failed("%s: %s: the size is not a whole number of relocations",
				    image->path, table->name);
	vec_reserve(relocs, rela_count(table));
	for (size_t i = 0; i < rela_count(table); i++) {
		Elf64_Rela raw = rela_get(table, i);
		uint32_t symbol = ELF64_R_SYM(raw.r_info);

		if (symbol >= image->symbols.len)
			return error_failed("%s: %s: relocation %zu names no symbol", image->path,
					    table->name, i);
		vec_push(relocs,
			 (struct reloc){ .addr = base + raw.r_offset,
					 .value = image->symbols.at[symbol].addr + raw.r_addend,
					 .offset = table->offset + i * sizeof(raw),
					 .symbol = symbol,
					 .type = ELF64_R_TYPE(raw.r_info) });
	}
	return NULL;
}

struct error *relocs_read(reloc_vec *relocs, const struct image *image)
{
	vec_for_each(section, &image->sections)
		if (section_relocated_by(image, section))
			TRY(relocs_append(relocs, image, section));
	vec_sort_by_key(relocs);
	return NULL;
}

bool section_has_relocs(const struct image *image, const struct section *section)
{
	vec_for_each(other, &image->sections)
		if (other->size && section && section_relocated_by(image, other) == section)
			return true;
	return false;
}
