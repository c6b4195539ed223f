// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/packed.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "lib/base/protect.h"

#define UNPACKED_MAX_BYTES ((size_t)2 << 30)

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

/* Not every libdw is built with zstd. */
static struct error *unpack_zstd(struct image *image, const char *path)
{
	CLEANUP(input_close) struct input file = { 0 };

	TRY(input_open(&file, path, UNPACKED_MAX_BYTES));

	ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer in = { file.data, file.size, 0 };
	byte_vec bytes = { 0 };
	size_t left = 1;

	for (bool moved = context != NULL;
	     moved && left && !ZSTD_isError(left) && bytes.len <= UNPACKED_MAX_BYTES;) {
		vec_reserve(&bytes, ZSTD_DStreamOutSize());

		ZSTD_outBuffer out = { bytes.at + bytes.len, ZSTD_DStreamOutSize(), 0 };

		left = ZSTD_decompressStream(context, &out, &in);
		bytes.len += out.pos;
		moved = out.pos || in.pos < in.size;
	}
	ZSTD_freeDCtx(context);
	if (!left)
		return image_adopt(image, path, bytes.at, bytes.len);
	vec_free(&bytes);
	return error_failed("%s: is damaged, or unpacks to more than the limit of 2 GiB", path);
}

struct error *packed_open(struct image *image, const char *path)
{
	static const char *const suffixes[] = { ".gz", ".xz", ".bz2" };

	if (ends_with(path, ".zst"))
		return unpack_zstd(image, path);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		if (!ends_with(path, suffixes[i]))
			continue;

		int fd = open(path, O_RDONLY | O_CLOEXEC);

		protect_note_read(fd);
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
