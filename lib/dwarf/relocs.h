/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The relocations of the DWARF of a relocatable file. They are applied when the sections are
 * opened, so all other code reads and writes plain values, as in a linked file. At the end each
 * relocation is made to give the value that its field then holds. So a field may be overwritten
 * freely, but one that is added, copied, moved or erased must go through a function here.
 *
 * For a linked file the lists of relocations stay empty, and these functions only write the bytes.
 */
#pragma once

#include "lib/dwarf/sections.h"

/* Appending to a section's tail. */

void put_address(struct dwarf_section *out, uint64_t addr);
/* Appends an offset into the section @target. */
void put_section_offset(struct dwarf_section *out, enum dwarf_id target, uint32_t offset);
/* Appends @size of the section's own old bytes. */
void put_copy(struct dwarf_section *out, const uint8_t *bytes, size_t size);

/* Changing a section's old bytes. */

/* Notes a new field at @offset. New fields must be noted in the order of their offsets. */
void dwarf_note_address(struct dwarf_section *part, uint64_t offset);
void dwarf_note_section_offset(struct dwarf_section *part, uint64_t offset, enum dwarf_id target);

struct field_move {
	struct range from;
	uint64_t to;
};

/*
 * Notes that the fields in @moves now lie elsewhere within @offsets, in the same order, and that
 * the other fields there have gone.
 */
void dwarf_note_moves(struct dwarf_section *part, struct range offsets,
		      const struct field_move *moves, size_t count);
/* Fills @size of the section's old bytes with zeros. */
void dwarf_erase(struct dwarf *dwarf, enum dwarf_id id, const uint8_t *bytes, size_t size);

/* The file's relocations for @size of the section's old bytes. The result must not be freed. */
rela_vec dwarf_relocs_in(const struct dwarf_section *part, const uint8_t *bytes, size_t size);
/*
 * The addresses whose distance from @addr no later link will change. In a relocatable file these
 * are those of its section, with the end. In a linked file they are all addresses.
 */
struct range dwarf_fixed_range(const struct dwarf *dwarf, uint64_t addr);

/* For sections.c. */

MUST_CHECK struct error *dwarf_relocs_apply(struct dwarf *dwarf, enum dwarf_id id);
/* Moves the values from the fields of the section's final @contents into the relocations. */
MUST_CHECK struct error *dwarf_relocs_extract(struct dwarf *dwarf, enum dwarf_id id,
					      uint8_t *contents, size_t size);
/* Hands the relocations to the editor, which by now must have all the sections. */
void dwarf_relocs_store(struct dwarf *dwarf, enum dwarf_id id);
