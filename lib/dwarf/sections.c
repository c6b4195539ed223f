// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/sections.h"

#include <zlib.h>
#include <zstd.h>

static const char *const names[DWARF_SECTION_COUNT] = {
	[DWARF_ABBREV] = ".debug_abbrev",     [DWARF_ADDR] = ".debug_addr",
	[DWARF_ARANGES] = ".debug_aranges",   [DWARF_FRAME] = ".debug_frame",
	[DWARF_INFO] = ".debug_info",	      [DWARF_LINE] = ".debug_line",
	[DWARF_LOC] = ".debug_loc",	      [DWARF_LOCLISTS] = ".debug_loclists",
	[DWARF_MACRO] = ".debug_macro",	      [DWARF_RANGES] = ".debug_ranges",
	[DWARF_RNGLISTS] = ".debug_rnglists", [DWARF_TYPES] = ".debug_types",
};

struct error *dwarf_error(const struct dwarf *dwarf, enum dwarf_id id, uint64_t offset,
			  const char *what)
{
	return error_refused("%s: %s+0x%" PRIx64 ": %s", dwarf->editor->image->path, names[id],
			     offset, what);
}

static struct error *decompress(struct dwarf *dwarf, enum dwarf_id id)
{
	struct dwarf_section *part = &dwarf->sections[id];
	Elf64_Chdr header = { 0 };

	if (part->section->size >= sizeof(header))
		memcpy(&header, part->section->data, sizeof(header));
	if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESS_ZSTD)
		return dwarf_error(dwarf, id, 0, "compressed with neither zlib nor zstd");
	if (header.ch_size > UINT32_MAX)
		return dwarf_error(dwarf, id, 0, "more than 4 GiB when decompressed");

	const uint8_t *compressed = part->section->data + sizeof(header);
	size_t compressed_size = part->section->size - sizeof(header);
	uLongf size = header.ch_size;

	part->compression = header;
	part->size = size;
	part->data = xcalloc(size + 1, 1);
	if (header.ch_type == COMPRESS_ZSTD)
		size = ZSTD_decompress(part->data, size, compressed, compressed_size);
	else if (uncompress(part->data, &size, compressed, compressed_size) != Z_OK)
		size = part->size + 1;
	return size == part->size ? NULL : dwarf_error(dwarf, id, 0, "damaged compressed data");
}

struct error *dwarf_open(struct dwarf *dwarf, struct editor *editor)
{
	*dwarf = (struct dwarf){ .editor = editor };
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		struct dwarf_section *part = &dwarf->sections[id];
		const struct section *section = image_section(editor->image, names[id]);

		if (!section)
			continue;
		if (!section->data || (section->flags & SHF_ALLOC))
			return dwarf_error(dwarf, id, 0, "not an unloaded section with contents");
		part->section = section;
		if (section->flags & SHF_COMPRESSED) {
			TRY(decompress(dwarf, id));
		} else {
			part->data = editor_contents(editor, section);
			part->size = section->size;
		}
	}
	return NULL;
}

/*
 * Uses the fastest level, as lld does, since .debug_info has hundreds of megabytes. libelf's
 * elf_compress() always uses the slowest, and has no zstd before elfutils 0.189.
 */
static bool compress_into(byte_vec *out, Elf64_Chdr header, const uint8_t *data, size_t size)
{
	uLongf capacity = MAX(compressBound(size), ZSTD_compressBound(size));

	header.ch_size = size;
	put_bytes(out, &header, sizeof(header));
	vec_reserve(out, capacity);
	if (header.ch_type == COMPRESS_ZSTD) {
		capacity = ZSTD_compress(out->at + out->len, capacity, data, size, 1);
		if (ZSTD_isError(capacity))
			return false;
	} else if (compress2(out->at + out->len, &capacity, data, size, Z_BEST_SPEED) != Z_OK) {
		return false;
	}
	out->len += capacity;
	return true;
}

/*
 * Puts the section's complete new contents in its tail. Leaves that empty if the editor's copy is
 * already right.
 */
static struct error *complete(struct dwarf *dwarf, enum dwarf_id id)
{
	struct dwarf_section *part = &dwarf->sections[id];
	byte_vec *tail = &part->tail, compressed = { 0 };

	if (dwarf_tail_offset(dwarf, id) > UINT32_MAX)
		return dwarf_error(dwarf, id, 0, "would grow past 4 GiB");
	if (tail->len && !part->rebuilt && part->size) {
		vec_reserve(tail, part->size);
		memmove(tail->at + part->size, tail->at, tail->len);
		memcpy(tail->at, part->data, part->size);
		tail->len += part->size;
	}
	if (!part->compression.ch_type || (!tail->len && !part->patched))
		return NULL;

	bool done = tail->len ?
			    compress_into(&compressed, part->compression, tail->at, tail->len) :
			    compress_into(&compressed, part->compression, part->data, part->size);

	vec_free(tail);
	*tail = compressed;
	return done ? NULL : dwarf_error(dwarf, id, 0, "cannot be compressed again");
}

struct error *dwarf_store(struct dwarf *dwarf)
{
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++)
		TRY(complete(dwarf, id));
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		struct dwarf_section *part = &dwarf->sections[id];

		if (part->tail.len && part->section)
			editor_replace(dwarf->editor, part->section, part->tail.at, part->tail.len);
		else if (part->tail.len)
			editor_add_section(dwarf->editor, names[id], part->tail.at, part->tail.len);
		vec_free(&part->tail);
	}
	dwarf_close(dwarf);
	return NULL;
}

void dwarf_close(struct dwarf *dwarf)
{
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		if (dwarf->sections[id].compression.ch_type)
			free(dwarf->sections[id].data);
		vec_free(&dwarf->sections[id].tail);
	}
	*dwarf = (struct dwarf){ 0 };
}

struct cursor dwarf_cursor(const struct dwarf *dwarf, enum dwarf_id id, uint64_t offset)
{
	struct cursor cursor = cursor_over(dwarf->sections[id].data, dwarf->sections[id].size);

	cursor_take(&cursor, offset, 1);
	return cursor;
}

uint8_t *dwarf_patch(struct dwarf *dwarf, enum dwarf_id id, const uint8_t *bytes)
{
	struct dwarf_section *part = &dwarf->sections[id];

	part->patched = true;
	return part->data + (bytes - part->data);
}

uint64_t dwarf_tail_offset(const struct dwarf *dwarf, enum dwarf_id id)
{
	const struct dwarf_section *part = &dwarf->sections[id];

	return (part->rebuilt ? 0 : part->size) + part->tail.len;
}
