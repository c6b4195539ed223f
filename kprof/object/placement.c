// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/placement.h"

#include "arch/x86/relocs.h"
#include "kprof/object/addr_map.h"
#include "kprof/object/module.h"
#include "sections/table.h"

#define MODULE_MAX_BYTES ((uint64_t)768 << 20)
#define IMPORT_SIZE 16
#define SECTION_GAP 64
/* So that even a range of a few tiny functions has space to align each of them. */
#define RANGE_SLACK 65536
/* The free space after a section is this many times the size of the code that may go there. */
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

/*
 * The kernel only tests whether an address lies in one of these: see in_sched_functions() in
 * kernel/sched/core.c, in_lock_functions() in kernel/locking/spinlock.c, and
 * populate_kprobe_blacklist() in kernel/kprobes.c.
 */
static bool is_unordered_range(const struct section *section)
{
	return !strcmp(section->name, ".sched.text") || !strcmp(section->name, ".spinlock.text") ||
	       !strcmp(section->name, ".noinstr.text");
}

uint64_t section_capacity(const struct image *image, const struct section *section)
{
	uint64_t code = 0;

	if (!section_is_code(section))
		return 0;
	if (image_is_kernel_object(image))
		code = is_unordered_range(section) ? section->size + RANGE_SLACK : 0;
	else if (section == image_section(image, ".text"))
		vec_for_each(other, &image->sections)
			code += section_is_code(other) ? other->size + SECTION_GAP : 0;
	return MIN(TEXT_CAPACITY_FACTOR * code, MODULE_MAX_BYTES / TEXT_CAPACITY_FACTOR);
}

/* The sections are placed in this order. */
enum section_group {
	GROUP_TEXT,
	GROUP_OTHER,
	GROUP_CFI_TRAPS, /* the pieces of one table, with no gaps */
	GROUP_COUNT,
};

static enum section_group group_of(const struct image *image, const struct section *section,
				   bool apart)
{
	if (apart ? module_section_is_core_text(section) : stays_loaded(image, section))
		return GROUP_TEXT;
	return strcmp(section->name, CFI_TRAP_PIECES) == 0 ? GROUP_CFI_TRAPS : GROUP_OTHER;
}

static bool place_sections(struct image *image, enum section_group group, bool apart,
			   uint64_t *size)
{
	vec_for_each(section, &image->sections) {
		uint64_t align = MAX(section->align, 1);

		if (!(section->flags & SHF_ALLOC) || group_of(image, section, apart) != group)
			continue;
		if (align > MODULE_MAX_BYTES)
			return false;
		*size = (*size + align - 1) / align * align;
		if (!range_fits(*size, section->size, MODULE_MAX_BYTES))
			return false;
		section->addr = MODULE_BASE + *size;
		*size += section->size;
		if (apart && group != GROUP_CFI_TRAPS)
			*size += SECTION_GAP + section_capacity(image, section);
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
static bool may_change(const struct image *image, const range_vec *strings,
		       const struct section *section)
{
	if (!section->data || !((section->flags & SHF_ALLOC) || section == code_map_section(image)))
		return false;
	vec_for_each(table, strings)
		if (table->addr < section->offset + section->size && section->offset < table->end)
			return false;
	return true;
}

static void relocate_all(const struct image *image)
{
	AUTO_VEC range_vec strings = { 0 };

	vec_for_each(table, &image->sections)
		if (table->type == SHT_STRTAB)
			vec_push(&strings,
				 (struct range){ table->offset, table->offset + table->size });
	vec_for_each(table, &image->sections) {
		if (table->type != SHT_RELA || table->info >= image->sections.len ||
		    !may_change(image, &strings, &image->sections.at[table->info]))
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
	uint64_t size = 0;

	if (image->file.mapped)
		TRY(make_writable(image));
	for (enum section_group group = 0; group < GROUP_COUNT; group++)
		if (!place_sections(image, group, placement == PLACE_APART, &size))
			return error_failed("%s: its sections take more than the limit of %" PRIu64
					    " MiB",
					    image->path, MODULE_MAX_BYTES >> 20);
	image_index_sections(image);
	/* Imports are aligned, since some tables keep flags in the low bits of a key's address. */
	place_symbols(image, MODULE_BASE + (size / IMPORT_SIZE + 2) * IMPORT_SIZE);
	if (image->machine == EM_X86_64 && image->is_64bit)
		relocate_all(image);
	return NULL;
}
