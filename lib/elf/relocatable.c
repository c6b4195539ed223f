// SPDX-License-Identifier: GPL-2.0-or-later
/* The symbols and relocations of a relocatable file that is being edited, and writing it. */
#include "lib/elf/relocatable.h"

#include <libelf.h>
#include <sys/mman.h>
#include <unistd.h>

#define SECTION_CALL_GRAPH 0x6fff4c09 /* SHT_LLVM_CALL_GRAPH_PROFILE */

static struct editor_relocs *relocs_of(struct editor *editor, size_t section)
{
	while (editor->relocs.len <= section)
		vec_push(&editor->relocs, xcalloc(1, sizeof(struct editor_relocs)));
	return editor->relocs.at[section];
}

static uint32_t *section_symbol_of(struct editor *editor, size_t section)
{
	while (editor->section_symbols.len <= section)
		vec_push(&editor->section_symbols, 0);
	return &editor->section_symbols.at[section];
}

static struct error *unsupported(const struct image *image, const struct section *section,
				 const char *why)
{
	return error_remedy(error_refused("%s: %s: %s", image->path, section->name, why),
			    "give the file as `ld -r` wrote it");
}

/* With a profile, Clang lists the hot calls for the linker. Their symbols are in such a table. */
static bool names_call_graph(const struct image *image, const struct section *section)
{
	return section->type == SHT_REL && section->data && section->info < image->sections.len &&
	       image->sections.at[section->info].type == SECTION_CALL_GRAPH;
}

static struct error *note_section(struct editor *editor, const struct section *section)
{
	const struct image *image = editor->image;
	size_t index = section - image->sections.at;

	editor->headers.at[index].sh_addr = section->addr;
	if (section->type == SHT_REL && !names_call_graph(image, section))
		return unsupported(image, section, "kprof cannot update a section of this type");
	if (section->type != SHT_RELA)
		return NULL;
	if (!section->info || section->info >= image->sections.len ||
	    relocs_of(editor, section->info)->table)
		return unsupported(image, section,
				   "it is not the only table of relocations for a section");
	relocs_of(editor, section->info)->table = index;
	return NULL;
}

struct error *relocatable_init(struct editor *editor)
{
	const struct image *image = editor->image;

	if (!image->symtab || !image->symtab->info || image->symtab->info > image->symbols.len)
		return error_refused("%s: has no valid symbol table", image->path);
	vec_for_each(section, &image->sections)
		TRY(note_section(editor, section));
	vec_append(&editor->symbols, image->symbols.at, image->symbols.len);
	vec_for_each(symbol, &image->symbols)
		if (symbol->type == STT_SECTION && symbol->section < image->sections.len &&
		    symbol->addr == image->sections.at[symbol->section].addr)
			*section_symbol_of(editor, symbol->section) = symbol->index;
	return NULL;
}

void relocatable_deinit(struct editor *editor)
{
	vec_for_each(relocs, &editor->relocs) {
		vec_free(&(*relocs)->list);
		vec_free(&(*relocs)->raw);
		free(*relocs);
	}
	vec_for_each(symbol, &editor->symbols)
		if (symbol->index >= editor->image->symbols.len)
			free((char *)symbol->name);
	vec_free(&editor->relocs);
	vec_free(&editor->symbols);
	vec_free(&editor->section_symbols);
}

size_t editor_add_code(struct editor *editor, const char *name, uint64_t addr, uint64_t align,
		       const void *data, size_t size)
{
	Elf64_Shdr *header = editor_add_section(editor, name, data, size);

	header->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	header->sh_addr = addr;
	header->sh_addralign = align;
	return editor->headers.len - 1;
}

void editor_extend_code(struct editor *editor, const struct section *section, uint64_t align,
			const void *data, size_t size)
{
	Elf64_Shdr *header = &editor->headers.at[section - editor->image->sections.at];
	AUTO_VEC byte_vec code = { 0 };

	vec_append(&code, editor_contents(editor, section), header->sh_size);
	vec_append(&code, data, size);
	editor_replace(editor, section, code.at, code.len);
	header->sh_addralign = MAX(header->sh_addralign, align);
}

/* A table that was given longer contents still has its old addresses only. */
size_t editor_section_at(const struct editor *editor, uint64_t addr)
{
	const struct image *image = editor->image;
	const struct section_ref *old = vec_floor(&image->loaded, addr);

	for (size_t i = editor->headers.len; i-- > image->sections.len;) {
		const Elf64_Shdr *header = &editor->headers.at[i];

		if ((header->sh_flags & SHF_EXECINSTR) && addr - header->sh_addr <= header->sh_size)
			return i;
	}
	if (!old)
		return 0;

	size_t index = old->section - image->sections.at;
	uint64_t size = section_is_executable(old->section) ? editor->headers.at[index].sh_size :
							      old->section->size;

	return addr - old->addr <= size ? index : 0;
}

static uint32_t add_local(struct editor *editor, struct symbol symbol)
{
	symbol.name = xstrdup(symbol.name);
	symbol.bind = STB_LOCAL;
	symbol.index = editor->symbols.len;
	vec_push(&editor->symbols, symbol);
	return symbol.index;
}

uint32_t editor_section_symbol(struct editor *editor, size_t section)
{
	uint32_t *index = section_symbol_of(editor, section);

	if (!*index)
		*index = add_local(editor,
				   (struct symbol){ .addr = editor->headers.at[section].sh_addr,
						    .name = "",
						    .section = section,
						    .type = STT_SECTION });
	return *index;
}

void editor_add_function(struct editor *editor, const char *name, struct range code)
{
	add_local(editor, (struct symbol){ .addr = code.addr,
					   .size = range_size(code),
					   .name = name,
					   .section = editor_section_at(editor, code.addr),
					   .type = STT_FUNC });
}

struct error *editor_relocs(struct editor *editor, size_t section, reloc_vec **list)
{
	struct editor_relocs *relocs = relocs_of(editor, section);
	bool unread = relocs->table && !relocs->edited;

	relocs->edited = true;
	*list = &relocs->list;
	return unread ? relocs_append(*list, editor->image,
				      &editor->image->sections.at[relocs->table]) :
			NULL;
}

void editor_set_raw_relocs(struct editor *editor, size_t section, rela_vec *entries)
{
	struct editor_relocs *relocs = relocs_of(editor, section);

	vec_free(&relocs->raw);
	relocs->is_raw = true;
	relocs->raw = *entries;
	*entries = (rela_vec){ 0 };
}

const struct section *editor_rela_section(struct editor *editor, size_t section)
{
	size_t table = relocs_of(editor, section)->table;

	return table ? &editor->image->sections.at[table] : NULL;
}

/* ELF wants local symbols first, so the new ones go before the first global one. */
static uint32_t final_index(const struct editor *editor, uint32_t index)
{
	uint32_t first_global = editor->image->symtab->info, old_count = editor->image->symbols.len;

	if (index < first_global)
		return index;
	return index < old_count ? index + (editor->symbols.len - old_count) :
				   first_global + (index - old_count);
}

/* An index that does not fit in a symbol goes into the table of extended indexes. */
static void finish_symbol_sections(struct editor *editor, Elf64_Sym *raw)
{
	const struct section *table = image_section_of_type(editor->image, SHT_SYMTAB_SHNDX);
	AUTO_FREE Elf64_Word *extended = xcalloc(editor->symbols.len, sizeof(*extended));

	vec_for_each(symbol, &editor->symbols) {
		uint32_t index = final_index(editor, symbol->index);
		bool fits =
			symbol->section < SHN_LORESERVE || symbol->section >= SPECIAL_SECTION(0);

		raw[index].st_shndx = fits ? (Elf64_Section)symbol->section : SHN_XINDEX;
		extended[index] = fits ? 0 : symbol->section;
	}
	if (table)
		editor_replace(editor, table, extended, editor->symbols.len * sizeof(*extended));
}

static void renumber_call_graph(struct editor *editor, const struct section *table)
{
	AUTO_FREE Elf64_Rel *entries = xcalloc(1, table->size);

	memcpy(entries, table->data, table->size);
	for (size_t i = 0; i < table->size / sizeof(*entries); i++)
		entries[i].r_info =
			ELF64_R_INFO(final_index(editor, ELF64_R_SYM(entries[i].r_info)),
				     ELF64_R_TYPE(entries[i].r_info));
	editor_replace(editor, table, entries, table->size);
}

static void finish_symbols(struct editor *editor)
{
	const struct image *image = editor->image;
	const struct section *table = image->symtab, *strings = &image->sections.at[table->link];
	AUTO_FREE Elf64_Sym *raw = xcalloc(editor->symbols.len, sizeof(*raw));
	AUTO_VEC byte_vec own_names = { 0 };
	/* LLVM keeps the names of sections and symbols in one table. */
	byte_vec *names = table->link == editor_names_index(editor) ? &editor->names : &own_names;

	vec_append(&own_names, strings->data, strings->size);
	vec_for_each(symbol, &editor->symbols) {
		Elf64_Sym *entry = &raw[final_index(editor, symbol->index)];

		if (symbol->index < image->symbols.len) {
			memcpy(entry,
			       editor_contents(editor, table) + symbol->index * sizeof(*entry),
			       sizeof(*entry));
			continue;
		}
		*entry = (Elf64_Sym){ .st_name = *symbol->name ? names->len : 0,
				      .st_info = ELF64_ST_INFO(symbol->bind, symbol->type),

				      .st_value = symbol->addr -
						  editor->headers.at[symbol->section].sh_addr,
				      .st_size = symbol->size };
		if (*symbol->name)
			vec_append(names, symbol->name, strlen(symbol->name) + 1);
	}
	finish_symbol_sections(editor, raw);
	editor_replace(editor, strings, names->at, names->len);
	editor_replace(editor, table, raw, editor->symbols.len * sizeof(*raw));
	editor->headers.at[table - image->sections.at].sh_info +=
		editor->symbols.len - image->symbols.len;
	vec_for_each(header, &editor->headers)
		if (header->sh_type == SHT_GROUP)
			header->sh_info = final_index(editor, header->sh_info);
	vec_for_each(section, &image->sections)
		if (names_call_graph(image, section))
			renumber_call_graph(editor, section);
}

/* Gives each section that has gained its first relocations a table for them. */
static void add_rela_sections(struct editor *editor)
{
	for (size_t i = 0; i < editor->relocs.len; i++) {
		struct editor_relocs *relocs = editor->relocs.at[i];

		if (relocs->table || (!relocs->list.len && !relocs->raw.len))
			continue;

		AUTO_FREE char *name =
			xasprintf(".rela%s", editor->names.at + editor->headers.at[i].sh_name);
		Elf64_Shdr *header = editor_add_section(editor, name, NULL, 0);

		header->sh_type = SHT_RELA;
		header->sh_flags = SHF_INFO_LINK;
		header->sh_link = editor->image->symtab - editor->image->sections.at;
		header->sh_info = i;
		header->sh_addralign = sizeof(uint64_t);
		header->sh_entsize = sizeof(Elf64_Rela);
		relocs->table = editor->headers.len - 1;
	}
}

/* The final entries of the SHT_RELA section with this index. The caller frees them. */
static Elf64_Rela *encode_relocs(const struct editor *editor, size_t index, size_t *size)
{
	size_t target = editor->headers.at[index].sh_info;
	struct editor_relocs *relocs = editor->relocs.at[target];
	rela_vec entries = relocs->raw;

	relocs->raw = (rela_vec){ 0 };
	vec_for_each(reloc, &relocs->list)
		vec_push(&entries,
			 (Elf64_Rela){ reloc->addr - editor->headers.at[target].sh_addr,
				       ELF64_R_INFO(reloc->symbol, reloc->type),
				       (int64_t)(reloc->value -
						 editor->symbols.at[reloc->symbol].addr) });
	if (!relocs->edited && !relocs->is_raw)
		rela_append(&entries, &editor->image->sections.at[index]);
	vec_for_each(entry, &entries)
		entry->r_info = ELF64_R_INFO(final_index(editor, ELF64_R_SYM(entry->r_info)),
					     ELF64_R_TYPE(entry->r_info));
	*size = entries.len * sizeof(*entries.at);
	return entries.at;
}

/* Libelf borrows the contents of each section until it has written the file. */
struct elf_writer {
	int fd;
	Elf *elf;
	VEC(Elf64_Rela *) borrowed;
};

static void writer_deinit(struct elf_writer *writer)
{
	elf_end(writer->elf);
	if (writer->fd >= 0)
		close(writer->fd);
	vec_for_each(entries, &writer->borrowed)
		free(*entries);
	vec_free(&writer->borrowed);
}

static bool write_section(struct elf_writer *writer, const struct editor *editor, size_t index)
{
	Elf_Scn *section = elf_newscn(writer->elf);
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = elf_newdata(section);

	if (!header || !data)
		return false;
	*header = editor->headers.at[index];
	header->sh_addr = 0;
	data->d_align = MAX(header->sh_addralign, 1);
	data->d_size = header->sh_size;
	if (header->sh_type == SHT_RELA) {
		vec_push(&writer->borrowed, encode_relocs(editor, index, &data->d_size));
		data->d_buf = *vec_last(&writer->borrowed);
	} else if (header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL) {
		data->d_buf = (void *)editor_final_contents(editor, index);
	}
	return true;
}

/* Returns the size of the file, or -1. */
static int64_t write_file(struct elf_writer *writer, const struct editor *editor, Elf64_Ehdr old)
{
	writer->elf = elf_begin(writer->fd, ELF_C_WRITE, NULL);

	Elf64_Ehdr *header = elf64_newehdr(writer->elf);

	if (!header)
		return -1;
	*header = old;
	for (size_t i = 1; i < editor->headers.len; i++)
		if (!write_section(writer, editor, i))
			return -1;
	if (old.e_shstrndx == SHN_XINDEX)
		elf64_getshdr(elf_getscn(writer->elf, 0))->sh_link = editor_names_index(editor);
	/* The linker has accepted these sizes and alignments, and libelf must not refuse them now.
	 */
	elf_flagelf(writer->elf, ELF_C_SET, ELF_F_PERMISSIVE);
	return elf_update(writer->elf, ELF_C_WRITE);
}

struct error *relocatable_finish(struct editor *editor)
{
	const struct image *image = editor->image;
	CLEANUP(writer_deinit)
	struct elf_writer writer = { .fd = memfd_create("kprof", MFD_CLOEXEC) };
	Elf64_Ehdr header;

	if (writer.fd < 0)
		return error_errno("%s: cannot make its new copy", image->path);
	memcpy(&header, image->file.data, sizeof(header));
	add_rela_sections(editor);
	finish_symbols(editor);
	editor_replace(editor, &image->sections.at[editor_names_index(editor)], editor->names.at,
		       editor->names.len);

	int64_t size = write_file(&writer, editor, header);

	if (size < 0)
		return error_failed("%s: cannot write its new copy: %s", image->path,
				    elf_errmsg(-1));
	editor->bytes.len = 0;
	vec_reserve(&editor->bytes, size);
	for (ssize_t got; editor->bytes.len < (size_t)size; editor->bytes.len += got) {
		got = pread(writer.fd, editor->bytes.at + editor->bytes.len,
			    size - editor->bytes.len, (off_t)editor->bytes.len);
		if (got <= 0)
			return error_errno("%s: cannot read its new copy back", image->path);
	}
	return NULL;
}
