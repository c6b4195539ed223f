// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/placement.h"

#include "arch/x86/relocs.h"
#include "kprof/object/addr_map.h"
#include "kprof/object/module.h"

#define MODULE_MAX_BYTES ((uint64_t)768 << 20)
#define IMPORT_SIZE 16
#define SECTION_GAP 64
/* The free space after .text is this many times the size of all the code. */
#define TEXT_CAPACITY_FACTOR 4

/* layout_sections() in kernel/module/main.c puts these first, in the file's order. */
bool module_section_is_core_text(const struct section *section)
{
	return section_is_executable(section) && !starts_with(section->name, ".init");
}

/*
 * A kernel that cannot unload modules frees their exit code with their init code. See
 * module_init_layout_section() in kernel/module/main.c.
 */
static bool stays_loaded(const struct image *image, const struct section *section)
{
	return module_section_is_core_text(section) &&
	       (!starts_with(section->name, ".exit") || module_can_unload(image));
}

uint64_t module_text_end(const struct image *image)
{
	uint64_t end = MODULE_BASE;

	vec_for_each(section, &image->sections)
		if (stays_loaded(image, section))
			end = MAX(end, section->addr + section->size);
	return end;
}

uint64_t module_text_capacity(const struct image *image)
{
	uint64_t code = 0;

	vec_for_each(section, &image->sections)
		code += section_is_code(section) ? section->size + SECTION_GAP : 0;
	return MIN(TEXT_CAPACITY_FACTOR * code, MODULE_MAX_BYTES / TEXT_CAPACITY_FACTOR);
}

static bool place_sections(struct image *image, bool text, uint64_t gap, uint64_t *size)
{
	const struct section *growing = gap ? image_section(image, ".text") : NULL;

	vec_for_each(section, &image->sections) {
		uint64_t align = MAX(section->align, 1);
		bool is_text =
			gap ? module_section_is_core_text(section) : stays_loaded(image, section);

		if (!(section->flags & SHF_ALLOC) || is_text != text)
			continue;
		if (align > MODULE_MAX_BYTES)
			return false;
		*size = (*size + align - 1) / align * align;
		if (!range_fits(*size, section->size, MODULE_MAX_BYTES))
			return false;
		section->addr = MODULE_BASE + *size;
		*size += section->size + gap +
			 (section == growing ? module_text_capacity(image) : 0);
	}
	return true;
}

static void place_symbols(struct image *image, uint64_t next_import)
{
	vec_for_each(symbol, &image->symbols) {
		if (symbol->section == SHN_UNDEF && *symbol->name) {
			symbol->addr = next_import;
			symbol->size = IMPORT_SIZE;
			next_import += IMPORT_SIZE;
		} else if (symbol->section < image->sections.len) {
			symbol->addr += image->sections.at[symbol->section].addr;
		}
	}
}

static void relocate(const struct image *image, const struct section *section, Elf64_Rela rela)
{
	struct reloc reloc = { .type = ELF64_R_TYPE(rela.r_info) };
	size_t width = reloc_width(&reloc);

	if (ELF64_R_SYM(rela.r_info) >= image->symbols.len ||
	    !range_fits(rela.r_offset, width, section->size))
		return;

	uint64_t value = image->symbols.at[ELF64_R_SYM(rela.r_info)].addr + rela.r_addend -
			 (reloc_is_relative(&reloc) ? section->addr + rela.r_offset : 0);
	uint8_t *field = (uint8_t *)section->data + rela.r_offset;
	uint64_t before = 0;

	/* A sound field holds zero. Adding to it keeps any other value visible to the checks. */
	memcpy(&before, field, width);
	value += before;
	memcpy(field, &value, width);
}

/*
 * Names point into the file's string tables, so a damaged section that overlaps one is not
 * relocated.
 */
static bool may_change(const struct image *image, const struct section *section)
{
	if (!section->data ||
	    !((section->flags & SHF_ALLOC) || !strcmp(section->name, CODE_MAP_SECTION)))
		return false;
	vec_for_each(other, &image->sections)
		if (other->type == SHT_STRTAB && other->offset < section->offset + section->size &&
		    section->offset < other->offset + other->size)
			return false;
	return true;
}

static void relocate_all(const struct image *image)
{
	vec_for_each(table, &image->sections) {
		if (table->type != SHT_RELA || table->info >= image->sections.len ||
		    !may_change(image, &image->sections.at[table->info]))
			continue;
		for (size_t i = 0; i < rela_count(table); i++)
			relocate(image, &image->sections.at[table->info], rela_get(table, i));
	}
}

static struct error *make_writable(struct image *image)
{
	AUTO_FREE char *path = xstrdup(image->path);
	size_t size = image->file.size;
	uint8_t *bytes = xmemdup(image->file.data, size);

	image_close(image);
	return image_adopt(image, path, bytes, size);
}

struct error *module_place(struct image *image, enum placement placement)
{
	uint64_t size = 0, gap = placement == PLACE_APART ? SECTION_GAP : 0;

	if (image->file.mapped)
		TRY(make_writable(image));
	if (!place_sections(image, true, gap, &size) || !place_sections(image, false, gap, &size))
		return error_failed("%s: its sections take more than the limit of %" PRIu64 " MiB",
				    image->path, MODULE_MAX_BYTES >> 20);
	/* Imports are aligned, since some tables keep flags in the low bits of a key's address. */
	place_symbols(image, MODULE_BASE + (size / IMPORT_SIZE + 2) * IMPORT_SIZE);
	if (image->machine == EM_X86_64 && image->is_64bit)
		relocate_all(image);
	return NULL;
}
