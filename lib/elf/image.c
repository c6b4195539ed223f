// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/image.h"

#include <gelf.h>

#include "lib/base/decompress.h"
#include "lib/elf/notes.h"

#define IMAGE_MAX_BYTES ((size_t)16 << 30)

static struct error *damaged(const struct image *image, const char *what)
{
	return error_remedy(
		error_failed("%s: damaged or truncated ELF file: %s", image->path, what),
		"copy or build the file again");
}

static struct error *check_magic(const struct image *image)
{
	const struct input *file = &image->file;

	if (file->size >= EI_NIDENT && memcmp(file->data, ELFMAG, SELFMAG) == 0)
		return file->data[EI_DATA] == ELFDATA2LSB ?
			       NULL :
			       error_failed("%s: big-endian files are not supported", image->path);
	if (file->size > 0x206 && memcmp(file->data + 0x202, "HdrS", 4) == 0)
		return error_remedy(error_rule("input.bzimage",
					       error_failed("%s: this is a bzImage, not a vmlinux",
							    image->path)),
				    VMLINUX_REMEDY);
	return error_failed("%s: not an ELF file", image->path);
}

/* The NUL-terminated string at @offset of section @index, or NULL. */
static const char *string_at(const struct image *image, size_t index, uint64_t offset)
{
	const struct section *table =
		index < image->sections.len ? &image->sections.at[index] : NULL;

	if (!table || !table->data || offset >= table->size || table->data[table->size - 1])
		return NULL;
	return (const char *)table->data + offset;
}

/* An empty section may share its address with the next one, or in a linked file lie within one. */
void image_index_sections(struct image *image)
{
	image->loaded.len = 0;
	for (int empty = image->type == ET_REL; empty >= 0; empty--)
		vec_for_each(section, &image->sections)
			if ((section->flags & SHF_ALLOC) && (section->size == 0) == empty &&
			    (section->data || !(section->flags & SHF_TLS)))
				vec_push(&image->loaded,
					 (struct section_ref){ section->addr, section });
	vec_sort_by_key(&image->loaded);
}

static struct error *read_sections(struct image *image, Elf *elf, const GElf_Ehdr *header)
{
	AUTO_VEC VEC(uint32_t) names = { 0 };
	size_t count, names_index;

	if (elf_getshdrnum(elf, &count) < 0 || (header->e_shoff && !count) ||
	    elf_getshdrstrndx(elf, &names_index) < 0)
		return damaged(image, "no section headers where they should be");
	for (size_t i = 0; i < count; i++) {
		GElf_Shdr raw;

		if (!gelf_getshdr(elf_getscn(elf, i), &raw))
			return damaged(image, elf_errmsg(-1));

		bool in_file = raw.sh_type != SHT_NOBITS && raw.sh_type != SHT_NULL;

		if ((in_file && !range_fits(raw.sh_offset, raw.sh_size, image->file.size)) ||
		    !range_fits(raw.sh_addr, raw.sh_size, UINT64_MAX))
			return damaged(image, "a section runs past the end");
		vec_push(&names, raw.sh_name);
		vec_push(&image->sections,
			 (struct section){ .addr = raw.sh_addr,
					   .size = raw.sh_size,
					   .offset = raw.sh_offset,
					   .flags = raw.sh_flags,
					   .align = raw.sh_addralign,
					   .type = raw.sh_type,
					   .link = raw.sh_link,
					   .info = raw.sh_info,
					   .data = in_file ? image->file.data + raw.sh_offset :
							     NULL });
	}
	for (size_t i = count; i--;) {
		image->sections.at[i].name = string_at(image, names_index, names.at[i]);
		if (!image->sections.at[i].name)
			return damaged(image, "a section has no name");
		*strmap_put(&image->sections_by_name, image->sections.at[i].name) = i;
	}
	image_index_sections(image);
	return NULL;
}

static struct error *read_segments(struct image *image, Elf *elf)
{
	size_t count;

	if (elf_getphdrnum(elf, &count) < 0)
		return damaged(image, elf_errmsg(-1));
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr raw;

		if (!gelf_getphdr(elf, (int)i, &raw))
			return damaged(image, elf_errmsg(-1));
		if (raw.p_type == PT_LOAD)
			vec_push(&image->segments, (struct segment){ .addr = raw.p_vaddr,
								     .offset = raw.p_offset,
								     .file_size = raw.p_filesz,
								     .memory_size = raw.p_memsz,
								     .physical = raw.p_paddr,
								     .align = raw.p_align,
								     .flags = raw.p_flags });
	}
	return NULL;
}

static void index_symbols(struct image *image)
{
	strmap_reserve(&image->symbols_by_name, image->symbols.len);
	vec_for_each(symbol, &image->symbols) {
		if (symbol->section == SHN_UNDEF || symbol->type == STT_FILE || !*symbol->name)
			continue;

		size_t *known = strmap_put(&image->symbols_by_name, symbol->name);

		if (!*known || symbol->bind != STB_LOCAL)
			*known = (size_t)(symbol - image->symbols.at);
	}
}

/* A debug file may number its sections differently. */
static uint32_t own_section(const struct image *image, const struct image *from, uint32_t index)
{
	if (image == from || index >= from->sections.len)
		return index;

	const char *name = from->sections.at[index].name;

	if (index < image->sections.len && strcmp(image->sections.at[index].name, name) == 0)
		return index;

	const struct section *section = image_section(image, name);

	return section ? section - image->sections.at : SHN_UNDEF;
}

/* The section indexes that do not fit in the symbols of @table, or NULL. */
static Elf_Data *extended_indexes(const struct image *image, Elf *elf, const struct section *table)
{
	vec_for_each(section, &image->sections)
		if (section->type == SHT_SYMTAB_SHNDX &&
		    section->link == table - image->sections.at)
			return elf_getdata(elf_getscn(elf, section - image->sections.at), NULL);
	return NULL;
}

static uint32_t section_index(const GElf_Sym *raw, uint32_t extended)
{
	if (raw->st_shndx == SHN_XINDEX)
		return extended;
	return raw->st_shndx < SHN_LORESERVE ? raw->st_shndx : SPECIAL_SECTION(raw->st_shndx);
}

static struct error *read_symbols(struct image *image, const struct image *from, Elf *elf,
				  const struct section *table)
{
	Elf_Data *data = elf_getdata(elf_getscn(elf, table - from->sections.at), NULL);
	Elf_Data *indexes = extended_indexes(from, elf, table);
	const char *file = NULL;
	uint32_t extended;
	GElf_Sym raw;

	if (!data)
		return damaged(from, "the symbol table cannot be read");
	vec_reserve(&image->symbols, table->size / sizeof(raw));
	for (int i = 0; gelf_getsymshndx(data, indexes, i, &raw, &extended); i++) {
		struct symbol symbol = {
			.addr = raw.st_value,
			.size = raw.st_size,
			.name = string_at(from, table->link, raw.st_name),
			.section = own_section(image, from, section_index(&raw, extended)),
			.index = image->symbols.len,
			.type = GELF_ST_TYPE(raw.st_info),
			.bind = GELF_ST_BIND(raw.st_info),
		};

		if (!symbol.name)
			return damaged(from, "a symbol has no name");
		if (symbol.type == STT_FILE)
			file = *symbol.name ? symbol.name : NULL;
		else if (symbol.bind == STB_LOCAL)
			symbol.file = file;
		vec_push(&image->symbols, symbol);
	}
	index_symbols(image);
	return NULL;
}

static void find_build_id(struct image *image, const struct section *section)
{
	struct cursor notes = cursor_over(section->data, section->size);
	struct elf_note id = elf_note_find(&notes, ELF_NOTE_GNU, NT_GNU_BUILD_ID);

	if (!image->build_id && id.size && id.size <= BUILD_ID_MAX) {
		image->build_id = id.bytes;
		image->build_id_size = id.size;
	}
}

static void end_elf(Elf **elf)
{
	elf_end(*elf);
}

static struct error *parse(struct image *image)
{
	TRY(input_decompress(&image->file, image->path, IMAGE_MAX_BYTES));
	TRY(check_magic(image));
	elf_version(EV_CURRENT);

	CLEANUP(end_elf) Elf *elf = elf_memory((char *)image->file.data, image->file.size);
	GElf_Ehdr header;

	if (!elf || !gelf_getehdr(elf, &header))
		return damaged(image, elf_errmsg(-1));
	image->machine = header.e_machine;
	image->type = header.e_type;
	image->entry = header.e_entry;
	image->is_64bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	TRY(read_sections(image, elf, &header));
	TRY(read_segments(image, elf));
	vec_for_each(section, &image->sections)
		if (section->type == SHT_NOTE)
			find_build_id(image, section);
	image->symtab = image_section_of_type(image, SHT_SYMTAB);
	return image->symtab ? read_symbols(image, image, elf, image->symtab) : NULL;
}

struct error *image_add_symbols(struct image *image, const struct image *from,
				const struct section *table)
{
	CLEANUP(end_elf) Elf *elf = elf_memory((char *)from->file.data, from->file.size);

	return read_symbols(image, from, elf, table);
}

static struct error *closed_on(struct image *image, struct error *error)
{
	if (error)
		image_close(image);
	return error;
}

struct error *image_open(struct image *image, const char *path)
{
	*image = (struct image){ .path = xstrdup(path) };

	struct error *error = input_open(&image->file, path, IMAGE_MAX_BYTES);

	return closed_on(image, error ? error : parse(image));
}

struct error *image_adopt(struct image *image, const char *name, uint8_t *bytes, size_t size)
{
	*image = (struct image){ .path = xstrdup(name), .file = { .data = bytes, .size = size } };
	return closed_on(image, parse(image));
}

void image_close(struct image *image)
{
	free(image->path);
	input_close(&image->file);
	vec_free(&image->sections);
	vec_free(&image->segments);
	vec_free(&image->symbols);
	vec_free(&image->loaded);
	strmap_deinit(&image->sections_by_name);
	strmap_deinit(&image->symbols_by_name);
	*image = (struct image){ 0 };
}

const struct section *image_section(const struct image *image, const char *name)
{
	const size_t *index = strmap_get(&image->sections_by_name, name);

	return index ? &image->sections.at[*index] : NULL;
}

const struct section *image_section_of_type(const struct image *image, uint32_t type)
{
	vec_for_each(section, &image->sections)
		if (section->type == type)
			return section;
	return NULL;
}

static const struct section *loaded_at(const struct image *image, uint64_t addr)
{
	const struct section_ref *ref = vec_floor(&image->loaded, addr);

	return ref && section_holds(ref->section, addr) ? ref->section : NULL;
}

const struct section *image_section_at(const struct image *image, uint64_t addr)
{
	const struct section *section = loaded_at(image, addr);

	return section && section->data ? section : NULL;
}

const uint8_t *image_bytes(const struct image *image, uint64_t addr, uint64_t size)
{
	const struct section *section = image_section_at(image, addr);

	if (!section || !range_fits(addr - section->addr, size, section->size))
		return NULL;
	return section->data + (addr - section->addr);
}

const char *image_string(const struct image *image, uint64_t addr)
{
	const struct section *section = image_section_at(image, addr);
	const uint8_t *text = image_bytes(image, addr, 1);

	return text && memchr(text, 0, section->addr + section->size - addr) ? (const char *)text :
									       NULL;
}

bool image_is_data(const struct image *image, uint64_t addr)
{
	const struct section *section = loaded_at(image, addr);

	return section && (!section_is_code(section) || (section->flags & SHF_WRITE));
}

bool image_is_code(const struct image *image, uint64_t addr)
{
	const struct section *section = image_section_at(image, addr);

	return section && section_is_code(section);
}

struct range image_code_bounds(const struct image *image)
{
	struct range bounds = { UINT64_MAX, 0 };

	vec_for_each(section, &image->sections) {
		if (section_is_code(section) && section->size) {
			bounds.addr = MIN(bounds.addr, section->addr);
			bounds.end = MAX(bounds.end, section->addr + section->size);
		}
	}
	return bounds.end ? bounds : (struct range){ 0 };
}

uint64_t image_free_address(const struct image *image)
{
	const uint64_t page = 4096;
	uint64_t end = 0;

	vec_for_each(section, &image->sections)
		if (section->flags & SHF_ALLOC)
			end = MAX(end, section->addr + section->size);
	vec_for_each(symbol, &image->symbols)
		if (symbol->section == SHN_UNDEF)
			end = MAX(end, symbol->addr + symbol->size);
	return (end / page + 2) * page;
}

uint64_t image_code_address(const struct image *image, uint64_t offset)
{
	vec_for_each(segment, &image->segments)
		if ((segment->flags & PF_X) && offset - segment->offset < segment->file_size)
			return segment->addr + (offset - segment->offset);
	return 0;
}

const struct symbol *image_symbol(const struct image *image, const char *name)
{
	const size_t *index = strmap_get(&image->symbols_by_name, name);

	return index ? &image->symbols.at[*index] : NULL;
}

uint64_t image_address(const struct image *image, const char *name)
{
	const struct symbol *symbol = image_symbol(image, name);

	return symbol ? symbol->addr : 0;
}

bool image_is_kernel(const struct image *image)
{
	return image->type != ET_REL && image_symbol(image, "_stext") &&
	       image_symbol(image, "linux_banner");
}

bool image_is_kernel_object(const struct image *image)
{
	return image->type == ET_REL && image_symbol(image, "linux_banner") &&
	       !image_section(image, THIS_MODULE_SECTION);
}

char *image_kernel_release(const struct image *image)
{
	static const char lead[] = "Linux version ";
	uint64_t addr = image_address(image, "linux_banner");
	const char *banner = addr ? image_string(image, addr) : NULL;

	if (!banner || !starts_with(banner, lead))
		return NULL;
	return xstrndup(banner + strlen(lead), strcspn(banner + strlen(lead), " \n"));
}
