/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A changed copy of a 64-bit ELF file. In a linked file nothing that is loaded moves: bytes are
 * patched in place, and new contents and section headers go at the end. A relocatable file must
 * have been given addresses. It is edited at those addresses, and libelf then lays it out anew.
 */
#pragma once

#include "lib/elf/relocs.h"

/* The relocations of one section of a relocatable file. */
struct editor_relocs {
	size_t table; /* the index of their SHT_RELA section, or 0 if there is none yet */
	bool edited;  /* @list replaces the contents of that section */
	reloc_vec list;
	bool is_raw; /* @raw replaces them */
	rela_vec raw;
};

struct editor {
	const struct image *image;
	byte_vec bytes;
	VEC(Elf64_Shdr) headers;
	byte_vec names;

	/* Only for a relocatable file. */
	VEC(struct editor_relocs *) relocs; /* indexed like @headers */
	VEC(struct symbol) symbols;    /* those of the image as they are now, then the new ones */
	VEC(uint32_t) section_symbols; /* indexed like @headers; 0 where there is none */
};

MUST_CHECK struct error *editor_init(struct editor *editor, const struct image *image);
void editor_deinit(struct editor *editor);

/*
 * Where the copy has the bytes of this address. The pointer lasts until a section is added or
 * replaced.
 */
uint8_t *editor_at(struct editor *editor, uint64_t addr);
/*
 * The same for a section's contents. Not for DWARF's relocations, which have not been copied yet.
 */
uint8_t *editor_contents(struct editor *editor, const struct section *section);
/*
 * Gives a section new contents. In a linked file it must be an unloaded one. @data must not point
 * into the copy.
 */
void editor_replace(struct editor *editor, const struct section *section, const void *data,
		    size_t size);
/*
 * Writes the size and binding of @changed over the image's @symbol. In a relocatable file it writes
 * the address too, which may be in any section.
 */
void editor_set_symbol(struct editor *editor, const struct symbol *symbol,
		       const struct symbol *changed);
/* Adds an unloaded section and returns its header, which lasts until the next is added. */
Elf64_Shdr *editor_add_section(struct editor *editor, const char *name, const void *data,
			       size_t size);
/* Completes the file in @editor->bytes. Unloaded sections keep their offsets until then. */
MUST_CHECK struct error *editor_finish(struct editor *editor);

/* The rest is for relocatable files. */

/* Adds a section of code at @addr, and returns its index. */
size_t editor_add_code(struct editor *editor, const char *name, uint64_t addr, uint64_t align,
		       const void *data, size_t size);
/*
 * Appends to a section of code, and raises its alignment to at least @align. The addresses after
 * the section must be free.
 */
void editor_extend_code(struct editor *editor, const struct section *section, uint64_t align,
			const void *data, size_t size);
/* The index of the loaded section that holds @addr or ends there; 0 if there is none. */
size_t editor_section_at(const struct editor *editor, uint64_t addr);
/* The index of the STT_SECTION symbol of the section with index @section, added if need be. */
uint32_t editor_section_symbol(struct editor *editor, size_t section);
/* Adds a local function. */
void editor_add_function(struct editor *editor, const char *name, struct range code);
/*
 * Gives the relocations of the section with index @section, to edit. Their values are addresses
 * as in the image, and stay so when a symbol moves. The relocations of a section that nobody asks
 * for keep their addends, and so follow their symbols. The list lasts as long as the editor.
 */
MUST_CHECK struct error *editor_relocs(struct editor *editor, size_t section, reloc_vec **list);
/*
 * Takes over @entries as the relocations of the section with index @section. They are written as
 * they are, and so follow their symbols. This form takes less memory, for DWARF's many millions.
 */
void editor_set_raw_relocs(struct editor *editor, size_t section, rela_vec *entries);
/* The section of the image that has the relocations of the section with this index, or NULL. */
const struct section *editor_rela_section(struct editor *editor, size_t section);
