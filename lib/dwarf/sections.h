/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DWARF sections of a file that is being edited, uncompressed. */
#pragma once

#include "lib/dwarf/encoding.h"
#include "lib/elf/editor.h"

enum dwarf_id {
	DWARF_ABBREV,
	DWARF_ADDR,
	DWARF_ARANGES,
	DWARF_FRAME,
	DWARF_INFO,
	DWARF_LINE,
	DWARF_LOC,
	DWARF_LOCLISTS,
	DWARF_MACRO,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_TYPES,
	DWARF_SECTION_COUNT,
};

struct dwarf_section {
	const struct section *section; /* NULL if the file has none */
	size_t index;		       /* of its header; 0 while there is none */
	Elf64_Chdr compression;	       /* its type is 0 for a plain section */
	uint8_t *data;
	size_t size;
	bool patched;  /* @data has been changed in place */
	byte_vec tail; /* new bytes, to follow @data */
	bool rebuilt;  /* @tail replaces @data */

	/* See relocs.h. Both lists are sorted by offset. */
	bool relocatable;
	bool shows_addends; /* each relocated field is to hold its addend, instead of zero */
	rela_vec relocs;    /* the file's own, for @data */
	rela_vec added;	    /* for the new fields, in @data or in @tail */
};

struct dwarf {
	struct editor *editor;
	struct dwarf_section sections[DWARF_SECTION_COUNT];
};

/* Nothing else may add or replace a section of @editor before dwarf_store(). */
MUST_CHECK struct error *dwarf_open(struct dwarf *dwarf, struct editor *editor);
/* Hands the changed sections to the editor, compressed as they were, and closes @dwarf. */
MUST_CHECK struct error *dwarf_store(struct dwarf *dwarf);
void dwarf_close(struct dwarf *dwarf);

/* A cursor from @offset to the section's end. It has overrun if @offset is past that. */
struct cursor dwarf_cursor(const struct dwarf *dwarf, enum dwarf_id id, uint64_t offset);
/* Marks the section as changed, and returns a writable pointer to @bytes, which are within it. */
uint8_t *dwarf_patch(struct dwarf *dwarf, enum dwarf_id id, const uint8_t *bytes);
/* "PATH: SECTION+OFFSET: @what". */
NEVER_NULL struct error *dwarf_error(const struct dwarf *dwarf, enum dwarf_id id, uint64_t offset,
				     const char *what);

/* The offset that the next byte of a section's tail will have. */
static inline uint64_t dwarf_tail_offset(const struct dwarf_section *part)
{
	return (part->rebuilt ? 0 : part->size) + part->tail.len;
}
