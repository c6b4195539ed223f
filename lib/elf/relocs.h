/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The relocations that `ld --emit-relocs` leaves in a linked x86-64 file. */
#pragma once

#include "lib/elf/image.h"

struct reloc {
	uint64_t addr;	 /* of the field that the linker filled */
	uint64_t value;	 /* the symbol plus the addend */
	uint64_t offset; /* of its Elf64_Rela in the file */
	uint32_t symbol;
	uint32_t type;
};

typedef VEC(struct reloc) reloc_vec;

/* Reads those of the loaded sections, by address. */
MUST_CHECK struct error *relocs_read(reloc_vec *relocs, const struct image *image);
/* Whether a section has any. Stripping a vmlinux misses a few sections, so ask about .text. */
bool section_has_relocs(const struct image *image, const struct section *section);

/* The size of the field; 0 for R_X86_64_NONE and for types that a kernel does not use. */
size_t reloc_width(const struct reloc *reloc);
bool reloc_is_relative(const struct reloc *reloc);
