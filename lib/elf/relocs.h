/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The relocations of a 64-bit file: an object, or a kernel linked with `ld --emit-relocs`. */
#pragma once

#include "lib/elf/image.h"

struct reloc {
	uint64_t addr;	 /* of the field; in a section that is not loaded, its offset */
	uint64_t value;	 /* the symbol plus the addend */
	uint64_t offset; /* of its Elf64_Rela in the file */
	uint32_t symbol;
	uint32_t type;
};

typedef VEC(struct reloc) reloc_vec;
typedef VEC(Elf64_Rela) rela_vec;

/* The entries of an SHT_RELA section, as the file has them. */
static inline size_t rela_count(const struct section *table)
{
	return table->size / sizeof(Elf64_Rela);
}

static inline Elf64_Rela rela_get(const struct section *table, size_t index)
{
	Elf64_Rela rela;

	memcpy(&rela, table->data + index * sizeof(rela), sizeof(rela));
	return rela;
}

static inline void rela_append(rela_vec *entries, const struct section *table)
{
	if (rela_count(table))
		vec_append(entries, table->data, rela_count(table));
}

/* The loaded section that the entries of @section apply to; NULL for any other section. */
const struct section *section_relocated_by(const struct image *image,
					   const struct section *section);
/* Appends the entries of @table, an SHT_RELA section whose sh_info is a valid index. */
MUST_CHECK struct error *relocs_append(reloc_vec *relocs, const struct image *image,
				       const struct section *table);
/* Reads the relocations of the loaded sections, and sorts them by address. */
MUST_CHECK struct error *relocs_read(reloc_vec *relocs, const struct image *image);
/* Whether a section has any. Stripping a vmlinux misses a few sections, so ask about .text. */
bool section_has_relocs(const struct image *image, const struct section *section);
