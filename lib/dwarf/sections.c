// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/sections.h"

#include <zlib.h>
#include <zstd.h>

#include "lib/dwarf/relocs.h"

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

/*
 * Before the final link, there may be further sections of the same name, in section groups. Those
 * of .debug_macro refer to nothing that moves, but type units refer to their line tables.
 */
static struct error *find_section(struct dwarf *dwarf, enum dwarf_id id)
{
	const struct image *image = dwarf->editor->image;
	struct dwarf_section *part = &dwarf->sections[id];

	vec_for_each(section, &image->sections) {
		bool in_group = part->relocatable && (section->flags & SHF_GROUP);

		if (strcmp(section->name, names[id]) != 0 || (in_group && id == DWARF_MACRO))
			continue;
		if (in_group || part->section)
			return dwarf_error(dwarf, id, 0,
					   "the section is in several parts, as it is with "
					   "-fdebug-types-section");
		part->section = section;
		part->index = section - image->sections.at;
	}
	return NULL;
}

static struct error *open_section(struct dwarf *dwarf, enum dwarf_id id)
{
	struct dwarf_section *part = &dwarf->sections[id];

	part->relocatable = dwarf->editor->image->type == ET_REL;
	TRY(find_section(dwarf, id));
	if (!part->section)
		return NULL;
	if (!part->section->data || (part->section->flags & SHF_ALLOC))
		return dwarf_error(dwarf, id, 0, "not an unloaded section with contents");
	if (part->section->flags & SHF_COMPRESSED) {
		TRY(decompress(dwarf, id));
	} else {
		part->data = editor_contents(dwarf->editor, part->section);
		part->size = part->section->size;
	}
	return part->relocatable ? dwarf_relocs_apply(dwarf, id) : NULL;
}

struct error *dwarf_open(struct dwarf *dwarf, struct editor *editor)
{
	*dwarf = (struct dwarf){ .editor = editor };
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++)
		TRY(open_section(dwarf, id));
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

	if (dwarf_tail_offset(part) > UINT32_MAX)
		return dwarf_error(dwarf, id, 0, "would grow past 4 GiB");
	if (tail->len && !part->rebuilt && part->size) {
		vec_reserve(tail, part->size);
		memmove(tail->at + part->size, tail->at, tail->len);
		memcpy(tail->at, part->data, part->size);
		tail->len += part->size;
	}

	uint8_t *contents = tail->len ? tail->at : part->data;
	size_t size = tail->len ? tail->len : part->size;

	TRY(dwarf_relocs_extract(dwarf, id, contents, size));
	if (!part->compression.ch_type || (!tail->len && !part->patched))
		return NULL;

	bool done = compress_into(&compressed, part->compression, contents, size);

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

		if (part->tail.len && part->section) {
			editor_replace(dwarf->editor, part->section, part->tail.at, part->tail.len);
		} else if (part->tail.len) {
			part->index = dwarf->editor->headers.len;
			editor_add_section(dwarf->editor, names[id], part->tail.at, part->tail.len);
		}
		vec_free(&part->tail);
	}
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++)
		if (dwarf->sections[id].relocatable && dwarf->sections[id].index)
			dwarf_relocs_store(dwarf, id);
	dwarf_close(dwarf);
	return NULL;
}

void dwarf_close(struct dwarf *dwarf)
{
	for (enum dwarf_id id = 0; id < DWARF_SECTION_COUNT; id++) {
		if (dwarf->sections[id].compression.ch_type)
			free(dwarf->sections[id].data);
		vec_free(&dwarf->sections[id].tail);
		vec_free(&dwarf->sections[id].relocs);
		vec_free(&dwarf->sections[id].added);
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
