// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares the ELF structure of the files: the header, the segments and the sections. */
#include "kprof/object/addr_map.h"
#include "kprof/verify/verifier.h"

static Elf64_Ehdr file_header(const struct image *image)
{
	Elf64_Ehdr header;

	memcpy(&header, image->file.data, sizeof(header));
	return header;
}

/* Copies an element of one of the file's arrays of headers. It is zero if the file ends first. */
static void read_element(const struct image *image, uint64_t offset, size_t index, void *element,
			 size_t size)
{
	memset(element, 0, size);
	if (range_fits(offset, (index + 1) * size, image->file.size))
		memcpy(element, image->file.data + offset + index * size, size);
}

static Elf64_Phdr program_header(const struct image *image, size_t index)
{
	Elf64_Phdr header;

	read_element(image, file_header(image).e_phoff, index, &header, sizeof(header));
	return header;
}

static Elf64_Shdr section_header(const struct image *image, const struct section *section)
{
	Elf64_Shdr header;

	read_element(image, file_header(image).e_shoff, section - image->sections.at, &header,
		     sizeof(header));
	return header;
}

/* The nth section of a name is paired with the nth of that name. */
void pair_sections(struct verifier *verifier)
{
	const struct image *old = verifier->old.image, *new = verifier->new.image;
	CLEANUP(strmap_deinit) struct strmap first = { 0 };
	AUTO_FREE size_t *next = xcalloc(new->sections.len, sizeof(*next));

	for (size_t i = new->sections.len; i--;) {
		size_t *head = strmap_put(&first, new->sections.at[i].name);

		next[i] = *head;
		*head = i + 1;
	}
	verifier->sections = xcalloc(old->sections.len, sizeof(const struct section *));
	for (size_t i = 0; i < old->sections.len; i++) {
		size_t *head = strmap_put(&first, old->sections.at[i].name);

		if (*head) {
			verifier->sections[i] = &new->sections.at[*head - 1];
			*head = next[*head - 1];
		}
	}
}

/* Where the arrays of headers lie in the file, and how many sections there are, may differ. */
static void compare_file_headers(struct verifier *verifier)
{
	Elf64_Ehdr old = file_header(verifier->old.image), new = file_header(verifier->new.image);

	if (old.e_phnum != new.e_phnum ||
	    (old.e_entry != new.e_entry &&counterpart(verifier, old.e_entry) != new.e_entry))
		refuse(verifier, "file.segments", 0,
		       "the number of segments or the entry point differs");
	new.e_entry = old.e_entry;
	new.e_phnum = old.e_phnum;
	if (old.e_phnum)
		new.e_phoff = old.e_phoff;
	new.e_shoff = old.e_shoff;
	new.e_shnum = old.e_shnum;
	new.e_shstrndx = old.e_shstrndx;
	if (memcmp(&old, &new, sizeof(old)) != 0)
		refuse(verifier, "file.header", 0, "the ELF header differs");
}

/* The parts of a file that a header describes, as offsets in order. */
static void find_described(const struct image *image, range_vec *ranges)
{
	Elf64_Ehdr header = file_header(image);

	vec_push(ranges, (struct range){ 0, sizeof(header) });
	vec_push(ranges, (struct range){ header.e_phoff,
					 header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr) });
	vec_push(ranges,
		 (struct range){ header.e_shoff,
				 header.e_shoff + image->sections.len * sizeof(Elf64_Shdr) });
	vec_for_each(section, &image->sections)
		if (section->data)
			vec_push(ranges, (struct range){ section->offset,
							 section->offset + section->size });
	vec_push(ranges, (struct range){ image->file.size, image->file.size });
	vec_sort_by_key(ranges);
}

/* A byte between sections is loaded if a segment holds it, and must then be what it was. */
static bool is_explained_filler(const struct verifier *verifier, uint64_t offset)
{
	const struct image *old = verifier->old.image, *new = verifier->new.image;
	uint8_t byte = new->file.data[offset];

	for (size_t i = 0; i < new->segments.len &&i < old->segments.len; i++) {
		uint64_t within = offset - new->segments.at[i].offset;
		uint64_t was = old->segments.at[i].offset + within;

		if (within < new->segments.at[i].file_size)
			return was < old->file.size && old->file.data[was] == byte;
	}
	return !byte || (offset < old->file.size && old->file.data[offset] == byte);
}

static void check_filler(struct verifier *verifier)
{
	const struct image *new = verifier->new.image;
	AUTO_VEC range_vec described = { 0 };
	uint64_t offset = 0;

	find_described(new, &described);
	vec_for_each(range, &described) {
		for (; offset < MIN(range->addr, new->file.size); offset++) {
			if (!is_explained_filler(verifier, offset)) {
				refuse(verifier, "file.stray-change", 0,
				       "the byte at file offset 0x%" PRIx64
				       " changed, and belongs to no section",
				       offset);
				return;
			}
		}
		offset = MAX(offset, range->end);
	}
}

/* The decompressor copies segments and objcopy copies sections, so both must give one memory. */
static bool holds_same_sections(const struct verifier *verifier, Elf64_Phdr old, Elf64_Phdr new)
{
	vec_for_each(section, &verifier->old.image->sections) {
		const struct section *now = section_counterpart(verifier, section);
		uint64_t within = section->offset - old.p_offset;

		if (now && section->data && section->size && (section->flags & SHF_ALLOC) &&
		    within < old.p_filesz && now->offset - new.p_offset != within)
			return false;
	}
	return true;
}

static void compare_segments(struct verifier *verifier)
{
	const struct image *before = verifier->old.image, *after = verifier->new.image;

	for (size_t i = 0; i < MIN(file_header(before).e_phnum, file_header(after).e_phnum); i++) {
		Elf64_Phdr old = program_header(before, i), new = program_header(after, i);
		bool same_memory = holds_same_sections(verifier, old, new);

		new.p_offset = old.p_offset;
		if (!same_memory || memcmp(&old, &new, sizeof(old)) != 0)
			refuse(verifier, "file.segments", 0, "program header %zu differs", i);
	}
}

/* DWARF is rewritten along with the code, and nothing that runs depends on it. */
static bool is_dwarf(const struct section *section)
{
	return !(section->flags & SHF_ALLOC) && (starts_with(section->name, ".debug_") ||
						 starts_with(section->name, ".rela.debug_"));
}

static bool is_orc(const struct section *section)
{
	return strcmp(section->name, ".orc_unwind") == 0 ||
	       strcmp(section->name, ".orc_unwind_ip") == 0;
}

/* Other steps compare what is in these, entry by entry. */
static bool is_compared_by_entry(const struct section *section)
{
	return section->type == SHT_RELA || section->type == SHT_SYMTAB ||
	       section->type == SHT_SYMTAB_SHNDX ||
	       (section->type == SHT_STRTAB && !(section->flags & SHF_ALLOC));
}

static bool may_resize(const struct verifier *verifier, const struct section *section)
{
	return is_compared_by_entry(section) || (!version_is_linked(&verifier->old) &&
						 (section_is_text(section) || is_orc(section)));
}

/* Whether the section indexes @old and @new name a pair. */
static bool names_same_section(const struct verifier *verifier, size_t old, size_t new)
{
	if (old >= verifier->old.image->sections.len || new >= verifier->new.image->sections.len)
		return old == new;
	return verifier->sections[old] == &verifier->new.image->sections.at[new];
}

/* A symbol table's sh_info counts its local symbols, which come first. */
static bool counts_locals(const struct image *image, size_t count)
{
	for (size_t i = 0; i < image->symbols.len; i++)
		if ((image->symbols.at[i].bind == STB_LOCAL) != (i < count))
			return false;
	return count <= image->symbols.len;
}

static bool same_links(const struct verifier *verifier, const struct section *old,
		       const struct section *new)
{
	if (!names_same_section(verifier, old->link, new->link))
		return false;
	if (old->type == SHT_RELA || old->type == SHT_REL)
		return names_same_section(verifier, old->info, new->info);
	if (old->type == SHT_SYMTAB)
		return counts_locals(verifier->new.image, new->info) ||
		       (old->info == new->info && !counts_locals(verifier->old.image, old->info));
	return old->info == new->info;
}

static bool same_header(const struct verifier *verifier, const struct section *old,
			const struct section *new)
{
	Elf64_Shdr was = section_header(verifier->old.image, old);
	Elf64_Shdr is = section_header(verifier->new.image, new);
	/* Whatever loads or links a relocatable file gives its sections their addresses. */
	bool is_unplaced = !version_is_linked(&verifier->new) && !is.sh_addr;
	bool realigned = may_resize(verifier, old) && section_is_text(old) &&
			 is.sh_addralign > was.sh_addralign;

	return was.sh_type == is.sh_type && was.sh_flags == is.sh_flags &&
	       (was.sh_addr == is.sh_addr || is_unplaced) && was.sh_entsize == is.sh_entsize &&
	       (was.sh_addralign == is.sh_addralign || realigned) &&
	       (was.sh_size == is.sh_size || may_resize(verifier, old)) &&
	       same_links(verifier, old, new);
}

/* What is said about a rewrite is no part of the program. code_map.c checks the map. */
static bool describes_rewrite(const struct image *image, const struct section *section)
{
	bool is_note = strcmp(section->name, ".note.kprof") == 0;

	/* The kernel's linker script takes a loaded note into /sys/kernel/notes. */
	if (section->flags & SHF_ALLOC)
		return is_note && section->type == SHT_NOTE && section->flags == SHF_ALLOC &&
		       image_is_kernel_object(image);
	return is_note || section == code_map_section(image);
}

/* Clang's call graph has relocations without addends, which patch nothing and only name symbols. */
static bool names_same_symbols(const struct verifier *verifier, const struct section *old,
			       const struct section *new)
{
	const struct image *before = verifier->old.image, *after = verifier->new.image;

	for (size_t at = 0; at < old->size; at += sizeof(Elf64_Rel)) {
		Elf64_Rel was, is;

		memcpy(&was, old->data + at, sizeof(was));
		memcpy(&is, new->data + at, sizeof(is));
		if (was.r_offset != is.r_offset || ELF64_R_TYPE(was.r_info) ||
		    ELF64_R_TYPE(is.r_info) || ELF64_R_SYM(was.r_info) >= before->symbols.len ||
		    ELF64_R_SYM(is.r_info) >= after->symbols.len ||
		    symbol_counterpart(verifier, &before->symbols.at[ELF64_R_SYM(was.r_info)]) !=
			    &after->symbols.at[ELF64_R_SYM(is.r_info)])
			return false;
	}
	return true;
}

static bool same_contents(const struct verifier *verifier, const struct section *old,
			  const struct section *new)
{
	return old->type == SHT_REL && old->size % sizeof(Elf64_Rel) == 0 ?
		       names_same_symbols(verifier, old, new) :
		       memcmp(old->data, new->data, old->size) == 0;
}

static void compare_section(struct verifier *verifier, const struct section *old)
{
	const struct section *new = section_counterpart(verifier, old);

	/* The first header only holds the counts that do not fit in the ELF header. */
	if (old == verifier->old.image->sections.at && old->size)
		return;
	/* relocations.c reports the relocations that are lost with their section. */
	if (is_dwarf(old) || old == code_map_section(verifier->old.image) ||
	    (!new && old->type == SHT_RELA))
		return;
	if (!new || !same_header(verifier, old, new))
		refuse(verifier, "file.sections", 0,
		       "section %s is gone or has another place, size, type or link", old->name);
	else if (!(old->flags & SHF_ALLOC) && old->data && !is_compared_by_entry(old) &&
		 !same_contents(verifier, old, new))
		refuse(verifier, "file.stray-change", 0, "the contents of section %s changed",
		       old->name);
}

/* The final link gives a new section of text its place. After the link, nothing would cover it. */
static bool may_be_added(const struct verifier *verifier, const struct section *section)
{
	const struct image *image = verifier->new.image;

	if (is_dwarf(section) || describes_rewrite(image, section))
		return true;
	if (version_is_linked(&verifier->new))
		return false;
	if (section->type == SHT_RELA)
		return section->link < image->sections.len &&
		       &image->sections.at[section->link] == image->symtab &&
		       section_header(image, section).sh_entsize == sizeof(Elf64_Rela);
	return section->type == SHT_PROGBITS && section->flags == (SHF_ALLOC | SHF_EXECINSTR) &&
	       starts_with(section->name, ".text.");
}

static void compare_sections(struct verifier *verifier)
{
	const struct image *old = verifier->old.image, *new = verifier->new.image;
	AUTO_FREE bool *paired = xcalloc(new->sections.len, sizeof(*paired));

	vec_for_each(section, &old->sections) {
		compare_section(verifier, section);
		if (section_counterpart(verifier, section))
			paired[section_counterpart(verifier, section) - new->sections.at] = true;
	}
	vec_for_each(section, &new->sections)
		if (!paired[section - new->sections.at] && !may_be_added(verifier, section))
			refuse(verifier, "file.sections", 0,
			       "section %s is new; kallsyms and the kernel's range tests do not cover it",
			       section->name);
}

static void compare_build_ids(struct verifier *verifier)
{
	const struct image *old = verifier->old.image, *new = verifier->new.image;

	if (verifier->result->functions && old->build_id &&
	    old->build_id_size ==
		    new->build_id_size &&memcmp(old->build_id, new->build_id, old->build_id_size) ==
		    0)
		refuse(verifier, "file.build-id", 0,
		       "the code changed but the build-id did not, so tools will mix the two up");
}

void verify_headers(struct verifier *verifier)
{
	compare_file_headers(verifier);
	compare_segments(verifier);
	compare_sections(verifier);
	check_filler(verifier);
	compare_build_ids(verifier);
}
