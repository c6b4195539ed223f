// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/bzimage.h"

#include "lib/base/cursor.h"

/* Offsets in the file, from Documentation/arch/x86/boot.rst. */
enum {
	SETUP_SECTORS = 0x1f1,
	SYSSIZE = 0x1f4,
	MAGIC = 0x202,
	PROTOCOL = 0x206,
	VERSION_TEXT = 0x20e,
	LOAD_FLAGS = 0x236,
	CMDLINE_SIZE = 0x238,
	PREFERRED_ADDRESS = 0x258,
	HEADER_END = 0x268,
};

#define SECTOR 512
#define PROTOCOL_WITH_LOAD_FLAGS 0x20c
#define FLAG_64_BIT 1
#define KERNEL_MAP_START 0xffffffff80000000
#define LARGEST_IMAGE (1U << 30)
/* From arch/x86/boot/bzImage to the top of its build tree. */
#define LEVELS_UP 4

static struct error *check_header(const struct bzimage *image)
{
	const uint8_t *bytes = image->file.data;
	size_t size = image->file.size;

	if (size < HEADER_END || memcmp(bytes + MAGIC, "HdrS", 4) != 0) {
		bool is_elf = size >= 4 && memcmp(bytes, "\177ELF", 4) == 0;

		return error_remedy(
			error_failed("%s: %s", image->path,
				     is_elf ? "an ELF file, not a bzImage" : "not a bzImage"),
			"give arch/x86/boot/bzImage of a build, or a /boot/vmlinuz file");
	}
	if (load_u16(bytes + PROTOCOL) < PROTOCOL_WITH_LOAD_FLAGS ||
	    !(load_u16(bytes + LOAD_FLAGS) & FLAG_64_BIT))
		return error_failed("%s: not an x86-64 kernel", image->path);

	uint64_t needed =
		(bytes[SETUP_SECTORS] + 1) * SECTOR + (uint64_t)load_u32(bytes + SYSSIZE) * 16;

	/* The header counts 16-byte paragraphs, so it may overstate the size by 15 bytes. */
	if (size + 15 < needed)
		return error_failed("%s: cut short at %zu of %" PRIu64 " bytes", image->path, size,
				    needed);
	return NULL;
}

struct error *bzimage_open(struct bzimage *image, const char *path)
{
	*image = (struct bzimage){ .path = path };
	TRY(input_open(&image->file, path, LARGEST_IMAGE));
	TRY(check_header(image));

	const uint8_t *bytes = image->file.data;
	size_t version = MIN((size_t)SECTOR + load_u16(bytes + VERSION_TEXT), image->file.size);

	image->release = xstrndup((const char *)bytes + version, image->file.size - version);
	image->release[strcspn(image->release, " ")] = '\0';
	image->cmdline_size = load_u32(bytes + CMDLINE_SIZE);
	image->linked_text = KERNEL_MAP_START + load_u64(bytes + PREFERRED_ADDRESS);
	/*
	 * scan_mem_for_rsdp() in arch/x86/boot/compressed/acpi.c looks for this signature. It is
	 * built only with CONFIG_ACPI, and its part of the image is not compressed.
	 */
	image->has_acpi = memmem(bytes, image->file.size, "RSD PTR ", 8);
	return NULL;
}

void bzimage_close(struct bzimage *image)
{
	input_close(&image->file);
	free(image->release);
	image->release = NULL;
}

text_vec bzimage_places(const struct bzimage *image)
{
	AUTO_FREE char *path = realpath(image->path, NULL);
	text_vec places = { 0 };

	for (char *slash; path && places.len < LEVELS_UP && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		vec_push(&places, xstrdup(path));
	}
	return places;
}
