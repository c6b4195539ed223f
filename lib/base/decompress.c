// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/decompress.h"

#include <archive.h>
#include <zlib.h>

#include "lib/base/cursor.h"
#include "lib/base/vec.h"

/* The result is held in memory. */
#define DECOMPRESSED_MAX_BYTES ((size_t)4 << 30)
/* Kernels, profiles and recordings shrink far less than this, so a bomb is refused early. */
#define EXPANSION_MAX_RATIO 128
#define EXPANSION_FREE_BYTES ((size_t)64 << 20)

#define CHUNK_SIZE ((size_t)1 << 20)
#define GZIP_TRAILER_SIZE 8
#define DECOMPRESS_REMEDY "decompress it yourself, and give the result"

static const struct {
	const char *suffix;
	const char *(*library_version)(void);
	int (*enable)(struct archive *archive);
} compressors[] = {
	{ ".gz", archive_zlib_version, archive_read_support_filter_gzip },
	{ ".xz", archive_liblzma_version, archive_read_support_filter_xz },
	{ ".zst", archive_libzstd_version, archive_read_support_filter_zstd },
	{ ".bz2", archive_bzlib_version, archive_read_support_filter_bzip2 },
	{ ".lz4", archive_liblz4_version, archive_read_support_filter_lz4 },
};

const char *compression_suffix(const char *path)
{
	const char *end = path + strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(compressors); i++)
		if (ends_with(path, compressors[i].suffix))
			return end - strlen(compressors[i].suffix);
	return end;
}

static void free_archive(struct archive **archive)
{
	archive_read_free(*archive);
}

static struct error *damaged(const char *name, const char *cause)
{
	return error_remedy(error_failed("%s: its compressed data is damaged or cut short: %s",
					 name, cause ? cause : "it ends too early"),
			    "copy or compress the file again");
}

static struct error *read_all(struct archive *archive, const char *name, size_t limit,
			      byte_vec *bytes)
{
	struct archive_entry *entry;
	int status = archive_read_next_header(archive, &entry);
	ssize_t got;

	if (status == ARCHIVE_EOF)
		return NULL;
	if (status != ARCHIVE_OK)
		return damaged(name, archive_error_string(archive));
	do {
		vec_reserve(bytes, CHUNK_SIZE);
		got = archive_read_data(archive, bytes->at + bytes->len, CHUNK_SIZE);
		if (got < 0)
			return damaged(name, archive_error_string(archive));
		bytes->len += got;
		if (bytes->len > limit)
			return error_failed("%s: decompresses to more than the limit of %zu bytes",
					    name, limit);

		size_t consumed = archive_filter_bytes(archive, -1);

		if (bytes->len > EXPANSION_FREE_BYTES + consumed * EXPANSION_MAX_RATIO)
			return error_remedy(
				error_failed(
					"%s: its %s data expands more than the limit of %d times",
					name, archive_filter_name(archive, 0), EXPANSION_MAX_RATIO),
				DECOMPRESS_REMEDY);
	} while (got);
	return NULL;
}

/*
 * libarchive checks the checksums of the other formats, but skips gzip's. Without this check, one
 * flipped bit in a vmlinux.gz could give a kernel that is valid and wrong.
 */
static struct error *check_gzip_trailer(const struct input *compressed, const byte_vec *bytes,
					const char *name)
{
	const uint8_t *trailer = compressed->data + compressed->size - GZIP_TRAILER_SIZE;

	if (load_u32(trailer) == crc32_z(0, bytes->at, bytes->len) &&
	    load_u32(trailer + 4) == (uint32_t)bytes->len)
		return NULL;
	return error_remedy(
		error_failed("%s: its gzip checksum does not match: the file is damaged, or is "
			     "several files joined together",
			     name),
		DECOMPRESS_REMEDY);
}

struct error *input_decompress(struct input *input, const char *name, size_t limit)
{
	if (!input->size)
		return NULL;

	CLEANUP(free_archive) struct archive *archive = archive_read_new();
	AUTO_VEC byte_vec bytes = { 0 };

	if (!archive)
		return error_failed("%s: out of memory", name);
	/* For a format whose library it was built without, libarchive would run a program. */
	for (size_t i = 0; i < ARRAY_SIZE(compressors); i++)
		if (compressors[i].library_version())
			compressors[i].enable(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	if (archive_read_open_memory(archive, input->data, input->size) != ARCHIVE_OK)
		return damaged(name, archive_error_string(archive));

	/* The last filter is the memory itself. */
	int compressions = archive_filter_count(archive) - 1;

	if (!compressions)
		return NULL;
	if (compressions > 1)
		return error_remedy(error_failed("%s: is compressed more than once", name),
				    DECOMPRESS_REMEDY);
	TRY(read_all(archive, name, MIN(limit, DECOMPRESSED_MAX_BYTES), &bytes));
	if (archive_filter_code(archive, 0) == ARCHIVE_FILTER_GZIP)
		TRY(check_gzip_trailer(input, &bytes, name));
	input_close(input);
	*input = (struct input){ .data = xreallocarray(bytes.at, MAX(bytes.len, 1), 1),
				 .size = bytes.len };
	bytes.at = NULL;
	return NULL;
}

struct error *input_open_decompressed(struct input *input, const char *path, size_t limit)
{
	TRY(input_open(input, path, limit));
	return input_decompress(input, path, limit);
}
