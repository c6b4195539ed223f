// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/editor.h"

#include "lib/elf/relocatable.h"

/* How many sections an editor may add. */
#define NEW_SECTIONS_MAX 32

static Elf64_Ehdr file_header(const uint8_t *file)
{
	Elf64_Ehdr header;

	memcpy(&header, file, sizeof(header));
	return header;
}

static uint64_t append(struct editor *editor, const void *data, size_t size)
{
	while (editor->bytes.len % 8)
		vec_push(&editor->bytes, 0);
	if (size)
		vec_append(&editor->bytes, data, size);
	return editor->bytes.len - size;
}

static void replace_contents(struct editor *editor, size_t index, const void *data, size_t size)
{
	editor->headers.at[index].sh_offset = append(editor, data, size);
	editor->headers.at[index].sh_size = size;
}

/* The offset from which the file has only unloaded sections and their headers. */
static uint64_t loaded_end(const struct image *image)
{
	Elf64_Ehdr header = file_header(image->file.data);
	uint64_t end = sizeof(header), program_headers = header.e_phnum * sizeof(Elf64_Phdr);

	if (range_fits(header.e_phoff, program_headers, image->file.size))
		end = MAX(end, header.e_phoff + program_headers);
	vec_for_each(section, &image->sections)
		if (section->data && (section->flags & SHF_ALLOC))
			end = MAX(end, section->offset + section->size);
	vec_for_each(segment, &image->segments)
		if (range_fits(segment->offset, segment->file_size, image->file.size))
			end = MAX(end, segment->offset + segment->file_size);
	return end;
}

/*
 * DWARF's relocations are half of a distribution's vmlinux, and are usually dropped. So they are
 * copied only at the end, if they are still there.
 */
static bool is_copied_last(const struct image *image, const struct section *section)
{
	return section->type == SHT_RELA && section->info < image->sections.len &&
	       starts_with(image->sections.at[section->info].name, ".debug_");
}

static void copy_whole(struct editor *editor)
{
	const struct image *image = editor->image;
	uint64_t end = loaded_end(image);

	editor->bytes.at = xcalloc(image->file.size, 1);
	editor->bytes.len = editor->bytes.cap = image->file.size;
	memcpy(editor->bytes.at, image->file.data, end);
	vec_for_each(section, &image->sections)
		if (section->data && section->offset + section->size > end &&
		    !is_copied_last(image, section))
			memcpy(editor->bytes.at + section->offset, section->data, section->size);
}

/* Past SHN_LORESERVE, a section's index is stored in a table that kprof does not add by itself. */
static bool can_number_sections(const struct image *image)
{
	if (image->type == ET_REL && image_section_of_type(image, SHT_SYMTAB_SHNDX))
		return true;
	return image->sections.len <= SHN_LORESERVE - NEW_SECTIONS_MAX &&
	       file_header(image->file.data).e_shnum == image->sections.len;
}

size_t editor_names_index(const struct editor *editor)
{
	size_t index = file_header(editor->image->file.data).e_shstrndx;

	return index == SHN_XINDEX ? editor->image->sections.at[0].link : index;
}

struct error *editor_init(struct editor *editor, const struct image *image)
{
	Elf64_Ehdr header = file_header(image->file.data);
	size_t count = image->sections.len;

	*editor = (struct editor){ .image = image };
	if (!image->is_64bit || !count || !can_number_sections(image) ||
	    editor_names_index(editor) >= count || header.e_shentsize != sizeof(Elf64_Shdr) ||
	    !range_fits(header.e_shoff, count * sizeof(Elf64_Shdr), image->file.size))
		return error_refused("%s: only 64-bit files of up to %d sections can be rewritten",
				     image->path, SHN_LORESERVE - NEW_SECTIONS_MAX);

	const struct section *names = &image->sections.at[editor_names_index(editor)];

	vec_append(&editor->headers, image->file.data + header.e_shoff, count);
	vec_append(&editor->names, names->data, names->size);
	copy_whole(editor);
	return image->type == ET_REL ? relocatable_init(editor) : NULL;
}

void editor_deinit(struct editor *editor)
{
	relocatable_deinit(editor);
	vec_free(&editor->bytes);
	vec_free(&editor->headers);
	vec_free(&editor->names);
}

uint8_t *editor_at(struct editor *editor, uint64_t addr)
{
	const struct section *section = image_section_at(editor->image, addr);
	size_t index = section ? (size_t)(section - editor->image->sections.at) :
				 editor_section_at(editor, addr);
	const Elf64_Shdr *header = &editor->headers.at[index];

	return editor->bytes.at + header->sh_offset + (addr - header->sh_addr);
}

uint8_t *editor_contents(struct editor *editor, const struct section *section)
{
	return editor->bytes.at +
	       editor->headers.at[section - editor->image->sections.at].sh_offset;
}

void editor_replace(struct editor *editor, const struct section *section, const void *data,
		    size_t size)
{
	replace_contents(editor, section - editor->image->sections.at, data, size);
}

void editor_set_symbol(struct editor *editor, const struct symbol *symbol,
		       const struct symbol *changed)
{
	const struct image *image = editor->image;
	uint8_t *entry = editor_contents(editor, image->symtab) +
			 (symbol - image->symbols.at) * sizeof(Elf64_Sym);
	Elf64_Sym raw;

	memcpy(&raw, entry, sizeof(raw));
	raw.st_size = changed->size;
	raw.st_info = ELF64_ST_INFO(changed->bind, symbol->type);
	if (image->type == ET_REL) {
		size_t section = editor_section_at(editor, changed->addr);

		raw.st_value = changed->addr - editor->headers.at[section].sh_addr;
		editor->symbols.at[symbol->index].addr = changed->addr;
		editor->symbols.at[symbol->index].section = section;
	}
	memcpy(entry, &raw, sizeof(raw));
}

static uint32_t add_name(struct editor *editor, const char *name)
{
	size_t offset = editor->names.len;

	vec_append(&editor->names, name, strlen(name) + 1);
	return offset;
}

Elf64_Shdr *editor_add_section(struct editor *editor, const char *name, const void *data,
			       size_t size)
{
	vec_push(&editor->headers, (Elf64_Shdr){ .sh_name = add_name(editor, name),
						 .sh_type = SHT_PROGBITS,
						 .sh_addralign = 1 });
	replace_contents(editor, editor->headers.len - 1, data, size);
	return vec_last(&editor->headers);
}

const uint8_t *editor_final_contents(const struct editor *editor, size_t index)
{
	const struct image *image = editor->image;
	uint64_t offset = editor->headers.at[index].sh_offset;
	bool untouched = index < image->sections.len && offset < image->file.size &&
			 is_copied_last(image, &image->sections.at[index]);

	return (untouched ? image->file.data : editor->bytes.at) + offset;
}

/* Moves the unloaded sections down, to reuse the space of contents that were replaced. */
static void close_gaps(struct editor *editor)
{
	struct section_position {
		uint64_t offset;
		size_t index;
	};
	AUTO_VEC VEC(struct section_position) positions = { 0 };
	uint64_t end = loaded_end(editor->image);

	vec_for_each(header, &editor->headers)
		if (header->sh_type != SHT_NULL && header->sh_type != SHT_NOBITS &&
		    !(header->sh_flags & SHF_ALLOC) && header->sh_offset + header->sh_size > end)
			vec_push(&positions,
				 (struct section_position){ header->sh_offset,
							    header - editor->headers.at });
	vec_sort_by_key(&positions);
	vec_for_each(position, &positions) {
		Elf64_Shdr *header = &editor->headers.at[position->index];
		uint64_t padding = -end % MAX(header->sh_addralign, 1);
		uint64_t offset = position->offset < end ?
					  position->offset :
					  end + MIN(padding, position->offset - end);
		const uint8_t *contents = editor_final_contents(editor, position->index);

		if (offset > end)
			memset(editor->bytes.at + end, 0, offset - end);
		if (contents != editor->bytes.at + offset)
			memmove(editor->bytes.at + offset, contents, header->sh_size);
		header->sh_offset = offset;
		end = MAX(end, offset + header->sh_size);
	}
	editor->bytes.at = xreallocarray(editor->bytes.at, end, 1);
	editor->bytes.len = editor->bytes.cap = end;
}

struct error *editor_finish(struct editor *editor)
{
	Elf64_Ehdr header = file_header(editor->bytes.at);

	if (editor->image->type == ET_REL)
		return relocatable_finish(editor);
	replace_contents(editor, header.e_shstrndx, editor->names.at, editor->names.len);
	close_gaps(editor);
	header.e_shnum = editor->headers.len;
	header.e_shoff = append(editor, editor->headers.at, header.e_shnum * sizeof(Elf64_Shdr));
	memcpy(editor->bytes.at, &header, sizeof(header));
	return NULL;
}
