// SPDX-License-Identifier: GPL-2.0-or-later
/* The form is described in bolt/docs/BAT.md of LLVM. */
#include "kprof/object/bat.h"

#include "lib/dwarf/encoding.h"
#include "lib/elf/notes.h"

#define NOTE_TYPE 1
#define HASH_BYTES 8

struct bat_reader {
	bat_vec *bat;
	struct cursor bytes;
	uint64_t addr; /* each address is stored as its distance from the one before */
	u64_vec hot_parts;
};

/* The first entries are at their old offsets plus @skew, so only a bit for each is stored. */
static void read_entries(struct bat_reader *reader, uint64_t function, uint64_t skew)
{
	struct cursor *bytes = &reader->bytes;
	uint64_t part = reader->addr, count = cursor_uleb(bytes), unmoved = cursor_uleb(bytes);
	const uint8_t *branch_bits = cursor_take(bytes, unmoved / 8 + (unmoved % 8 != 0), 1);
	uint64_t old = 0; /* twice the offset, plus 1 for a branch */

	for (uint64_t i = 0; i < count && !bytes->overrun; i++) {
		reader->addr += cursor_uleb(bytes);
		if (i < unmoved)
			old = (reader->addr - part + skew) << 1 | (branch_bits[i / 8] >> i % 8 & 1);
		else
			old += cursor_sleb(bytes);
		if (!(old & 1)) {
			cursor_take(bytes, HASH_BYTES, 1);
			cursor_uleb(bytes); /* the block's index */
		}
		vec_push(reader->bat,
			 (struct bat_entry){ reader->addr, part, function, old >> 1, old & 1 });
	}
}

static void read_hot_parts(struct bat_reader *reader)
{
	struct cursor *bytes = &reader->bytes;

	for (uint64_t left = cursor_uleb(bytes); left && !bytes->overrun; left--) {
		reader->addr += cursor_uleb(bytes);
		vec_push(&reader->hot_parts, reader->addr);
		cursor_take(bytes, HASH_BYTES, 1);
		cursor_uleb(bytes); /* the number of blocks */

		uint64_t other_entry_points = cursor_uleb(bytes);

		read_entries(reader, reader->addr, 0);
		for (; other_entry_points && !bytes->overrun; other_entry_points--)
			cursor_uleb(bytes);
	}
}

static void read_cold_parts(struct bat_reader *reader)
{
	struct cursor *bytes = &reader->bytes;
	uint64_t hot = 0;

	for (uint64_t left = cursor_uleb(bytes); left && !bytes->overrun; left--) {
		reader->addr += cursor_uleb(bytes);
		hot += cursor_uleb(bytes);
		if (hot < reader->hot_parts.len)
			read_entries(reader, reader->hot_parts.at[hot], cursor_uleb(bytes));
		else
			bytes->overrun = true;
	}
}

struct error *bat_read(bat_vec *bat, const struct image *image)
{
	const struct section *section = image_section(image, BAT_SECTION);

	if (!section)
		return NULL;

	struct cursor notes = cursor_over(section->data, section->data ? section->size : 0);
	struct elf_note note = elf_note_find(&notes, "BOLT", NOTE_TYPE);
	struct bat_reader reader = { bat, .bytes = cursor_over(note.bytes, note.size) };

	read_hot_parts(&reader);
	read_cold_parts(&reader);
	vec_free(&reader.hot_parts);
	vec_sort_by_key(bat);
	if (bat->len && !reader.bytes.overrun && !cursor_left(&reader.bytes))
		return NULL;
	return error_remedy(
		error_failed("%s: cannot read its " BAT_SECTION, image->path),
		"rewrite the program with BOLT 19 to 22, or use the perf2bolt of the BOLT that did");
}
