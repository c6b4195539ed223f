// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/program.h"

#include "lib/base/output.h"

#define BASE 0x400000
#define CODE_OFFSET 4096

enum {
	TEXT = 1,
	SYMTAB,
	STRTAB,
	SHSTRTAB,
	SECTION_COUNT
};

void program_end_function(struct program *program, const char *name, size_t start)
{
	if (!program->symbols.len) {
		vec_push(&program->symbols, (Elf64_Sym){ 0 });
		vec_push(&program->names, 0);
	}
	vec_push(&program->symbols, (Elf64_Sym){ .st_name = program->names.len,
						 .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
						 .st_shndx = TEXT,
						 .st_value = BASE + CODE_OFFSET + start,
						 .st_size = program->code.len - start });
	vec_append(&program->names, name, strlen(name) + 1);
}

/* Appends aligned data, and returns its offset. */
static size_t put(byte_vec *file, const void *data, size_t size, size_t alignment)
{
	while (file->len % alignment)
		vec_push(file, 0);
	if (size)
		vec_append(file, data, size);
	return file->len - size;
}

static Elf64_Shdr put_section(byte_vec *file, uint32_t name, uint32_t type, const void *data,
			      size_t size)
{
	return (Elf64_Shdr){ .sh_name = name,
			     .sh_type = type,
			     .sh_offset =
				     put(file, data, size, type == SHT_PROGBITS ? CODE_OFFSET : 8),
			     .sh_size = size,
			     .sh_addralign = 8 };
}

struct error *program_write(const struct program *program, const char *path)
{
	static const char names[] = "\0.text\0.symtab\0.strtab\0.shstrtab";
	AUTO_VEC byte_vec file = { 0 };
	Elf64_Shdr sections[SECTION_COUNT] = { 0 };
	Elf64_Phdr segment = { .p_type = PT_LOAD,
			       .p_flags = PF_R | PF_X,
			       .p_vaddr = BASE,
			       .p_paddr = BASE,
			       .p_filesz = CODE_OFFSET + program->code.len,
			       .p_memsz = CODE_OFFSET + program->code.len,
			       .p_align = CODE_OFFSET };
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_entry = BASE + CODE_OFFSET,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(segment),
		.e_phnum = 1,
		.e_shentsize = sizeof(*sections),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = SHSTRTAB,
	};

	put(&file, &header, sizeof(header), 1);
	put(&file, &segment, sizeof(segment), 1);
	sections[TEXT] = put_section(&file, 1, SHT_PROGBITS, program->code.at, program->code.len);
	sections[TEXT].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	sections[TEXT].sh_addr = BASE + CODE_OFFSET;
	sections[SYMTAB] = put_section(&file, 7, SHT_SYMTAB, program->symbols.at,
				       program->symbols.len * sizeof(Elf64_Sym));
	sections[SYMTAB].sh_link = STRTAB;
	sections[SYMTAB].sh_info = 1;
	sections[SYMTAB].sh_entsize = sizeof(Elf64_Sym);
	sections[STRTAB] =
		put_section(&file, 15, SHT_STRTAB, program->names.at, program->names.len);
	sections[SHSTRTAB] = put_section(&file, 23, SHT_STRTAB, names, sizeof(names));
	header.e_shoff = put(&file, sections, sizeof(sections), 8);
	memcpy(file.at, &header, sizeof(header));
	return file_write(path, 0700, file.at, file.len);
}

void program_deinit(struct program *program)
{
	vec_free(&program->code);
	vec_free(&program->symbols);
	vec_free(&program->names);
}
