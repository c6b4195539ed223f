/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A changed copy of a 64-bit ELF file in which nothing loaded moves. Bytes are patched in place,
 * and new contents and section headers go at the end. libelf would lay the whole file out again.
 */
#pragma once

#include "lib/elf/image.h"

struct editor {
	const struct image *image;
	byte_vec bytes;
	VEC(Elf64_Shdr) headers;
	byte_vec names;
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
/* Gives an unloaded section new contents. @data must not point into the copy. */
void editor_replace(struct editor *editor, const struct section *section, const void *data,
		    size_t size);
/* Writes the size and binding of @changed over the image's @symbol. */
void editor_set_symbol(struct editor *editor, const struct symbol *symbol,
		       const struct symbol *changed);
/* Adds an unloaded section and returns its header, which lasts until the next is added. */
Elf64_Shdr *editor_add_section(struct editor *editor, const char *name, const void *data,
			       size_t size);
/* Completes the file in @editor->bytes. Unloaded sections keep their offsets until then. */
void editor_finish(struct editor *editor);
