// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A module's relocations, as __write_relocate_add() in arch/x86/kernel/module.c takes them. The
 * loader applies only those of loaded sections.
 */
#include "arch/x86/relocs.h"
#include "sections/types.h"

/* Placing a module adds each relocation's value to its field, so a sound field holds just that. */
static bool held_zero(const struct reloc *reloc, const uint8_t *field)
{
	uint64_t value = reloc->value - (reloc_is_relative(reloc) ? reloc->addr : 0);

	return !memcmp(field, &value, reloc_width(reloc));
}

static void check_entry(struct checker *checker, const struct section *section,
			const struct reloc *reloc)
{
	uint64_t offset = reloc->addr - section->addr;

	if (reloc->type == R_X86_64_NONE)
		return;
	if (!reloc_width(reloc))
		entry_error(checker, "type", "the loader does not take its type, %" PRIu32,
			    reloc->type);
	else if (!section->data || !range_fits(offset, reloc_width(reloc), section->size))
		entry_error(checker, "range", "its field is outside the contents of %s",
			    section->name);
	else if (!held_zero(reloc, section->data + offset))
		entry_error(checker, "nonzero",
			    "its field is not zero in the file, or has a second relocation");
}

void check_relocations(struct checker *checker)
{
	const struct image *image = checker->image;

	checker_start_table(checker, "relocations", "relocations");
	vec_for_each(table, &image->sections) {
		const struct section *section = section_relocated_by(image, table);
		AUTO_VEC reloc_vec relocs = { 0 };

		if (!section)
			continue;
		/* Loading the module has read this table already, so it cannot fail. */
		error_free(relocs_append(&relocs, image, table));
		checker->name = table->name;
		vec_for_each(reloc, &relocs) {
			checker_start_entry(checker, reloc - relocs.at, reloc->addr);
			check_entry(checker, section, reloc);
		}
	}
}
