// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/packed.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Closes @fd. */
static struct error *unpack(struct image *image, const char *name, int fd)
{
	elf_version(EV_CURRENT);

	Elf *elf = dwelf_elf_begin(fd);
	size_t size = 0;
	const char *bytes = elf && elf_kind(elf) == ELF_K_ELF ? elf_rawfile(elf, &size) : NULL;
	struct error *error = bytes ? image_adopt(image, name, xmemdup(bytes, size), size) :
				      error_failed("%s: does not unpack to an ELF file", name);

	elf_end(elf);
	close(fd);
	return error;
}

struct error *packed_open(struct image *image, const char *path)
{
	static const char *const suffixes[] = { ".gz", ".xz", ".bz2", ".zst" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (!ends_with(path, suffixes[i]))
			continue;

		int fd = open(path, O_RDONLY | O_CLOEXEC);

		return fd < 0 ? error_errno("%s: cannot open", path) : unpack(image, path, fd);
	}
	return image_open(image, path);
}

struct error *packed_open_section(struct image *image, const struct image *outer,
				  const struct section *section)
{
	AUTO_FREE char *name = xasprintf("%s: %s", outer->path, section->name);
	int fd = memfd_create("section", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, section->data, section->size) == (ssize_t)section->size)
		return unpack(image, name, fd);

	struct error *error = error_errno("%s: cannot unpack", name);

	if (fd >= 0)
		close(fd);
	return error;
}
