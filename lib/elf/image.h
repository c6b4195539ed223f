/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A little-endian ELF file, read-only. Once open, it is safe to share between threads. */
#pragma once

#include <elf.h>

#include "lib/base/file.h"
#include "lib/base/range.h"
#include "lib/base/strmap.h"

#define BUILD_ID_MAX 64
/* ELFCOMPRESS_ZSTD, which older C libraries lack. */
#define COMPRESS_ZSTD 2
#define VMLINUX_REMEDY \
	"give the vmlinux from the top of the kernel's build directory, or from its debug package"

struct section {
	uint64_t addr, size, offset, flags, align;
	uint32_t type, link, info;
	const char *name;
	const uint8_t *data; /* @size bytes of the file; NULL for SHT_NOBITS */
};

/* An entry of an index of sections by address. */
struct section_ref {
	uint64_t addr;
	const struct section *section;
};

struct segment {
	uint64_t addr, offset, file_size, memory_size, physical, align;
	uint32_t flags;
};

/* A file may have so many sections that SHN_ABS and the like are valid indexes too. */
#define SPECIAL_SECTION(shn) (0xffff0000U | (shn))

/* A symbol from an ELF file or from kallsyms. */
struct symbol {
	uint64_t addr, size;
	const char *name;
	const char *file; /* for a local symbol, the STT_FILE before it, or NULL */
	uint32_t section; /* an index, or a SPECIAL_SECTION() */
	uint32_t index;	  /* its position in image.symbols */
	uint8_t type, bind;

	/* These are set only in the functions of a symtab. */
	bool sized;	       /* the file gives its size; otherwise @size is @max_size */
	bool has_inner_symbol; /* a label or a second entry point lies inside it */
	bool is_inner;	       /* in perf's index: it is such a label */
	uint32_t number;       /* the N of BOLT's "name/N" for a local symbol, otherwise 0 */
	uint64_t max_size;     /* up to the next function or variable, or the section's end */
};

struct image {
	char *path;
	struct input file;
	uint16_t machine, type;
	bool is_64bit;
	uint64_t entry;
	VEC(struct section) sections; /* in the file's order, so indexes hold */
	VEC(struct segment) segments; /* PT_LOAD only */
	VEC(struct symbol) symbols;   /* .symtab, in the file's order; empty if stripped */
	const struct section *symtab;
	struct strmap sections_by_name, symbols_by_name;
	VEC(struct section_ref) loaded; /* the sections that take memory, by address */
	const uint8_t *build_id;	/* within the file, or NULL */
	size_t build_id_size;
};

/* The file may be compressed. */
MUST_CHECK struct error *image_open(struct image *image, const char *path);
/* The same for @size bytes from malloc(), which the image then owns even if it fails to open. */
MUST_CHECK struct error *image_adopt(struct image *image, const char *name, uint8_t *bytes,
				     size_t size);
void image_close(struct image *image);
static inline bool image_is_open(const struct image *image)
{
	return image->path != NULL;
}

/*
 * Adds the symbols in @table, a section of @from, to those of @image. @from is @image itself or
 * its debug file, and has to stay open. Pointers to symbols do not survive this.
 */
MUST_CHECK struct error *image_add_symbols(struct image *image, const struct image *from,
					   const struct section *table);

/* Call this after changing the addresses of sections. */
void image_index_sections(struct image *image);

/* The first section with this name, or NULL. */
const struct section *image_section(const struct image *image, const char *name);
/* The first section of this SHT_ type, or NULL. */
const struct section *image_section_of_type(const struct image *image, uint32_t type);
/* The loaded section with contents that holds @addr, or NULL. */
const struct section *image_section_at(const struct image *image, uint64_t addr);
/* The file's bytes for [addr, addr + size), or NULL unless one loaded section holds them all. */
const uint8_t *image_bytes(const struct image *image, uint64_t addr, uint64_t size);
/* The NUL-terminated string at @addr, or NULL. */
const char *image_string(const struct image *image, uint64_t addr);
/* Whether a variable can be at @addr. A kernel's .data may hold code too, for kexec to copy. */
bool image_is_data(const struct image *image, uint64_t addr);
bool image_is_code(const struct image *image, uint64_t addr);
/* From the first byte of code to just after the last. Empty if the file holds no code. */
struct range image_code_bounds(const struct image *image);
/* The start of a page well past all its sections and undefined symbols, for a new section. */
uint64_t image_free_address(const struct image *image);
/* The address of the code at this offset of the file, or 0. */
uint64_t image_code_address(const struct image *image, uint64_t offset);

/* The defined symbol with this name: the global one if there is one, else the first local. */
const struct symbol *image_symbol(const struct image *image, const char *name);
/* Its address, or 0. */
uint64_t image_address(const struct image *image, const char *name);

/* Every module has this section, which holds its struct module. */
#define THIS_MODULE_SECTION ".gnu.linkonce.this_module"

/* Whether this is a linked Linux kernel with symbols, for any architecture. */
bool image_is_kernel(const struct image *image);
/* Whether this is vmlinux.o: all of a kernel's built-in code, before the final link. */
bool image_is_kernel_object(const struct image *image);
/* The release in a kernel's banner, such as "6.12.0-rc1", or NULL. The caller frees it. */
char *image_kernel_release(const struct image *image);

static inline bool section_holds(const struct section *section, uint64_t addr)
{
	return addr - section->addr < section->size;
}

/* Code, or in a separate debug file the place of code. */
static inline bool section_is_executable(const struct section *section)
{
	return (section->flags & SHF_ALLOC) && (section->flags & SHF_EXECINSTR);
}

static inline bool section_is_code(const struct section *section)
{
	return section->data && section_is_executable(section);
}
