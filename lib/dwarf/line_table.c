// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/dwarf/line_table.h"

#define MD5_SIZE 16

/* A directory or a file. */
struct path_entry {
	const char *name;
	uint64_t directory;
};

typedef VEC(struct path_entry) path_entry_vec;

static const char *take_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	size_t length = left ? strnlen((const char *)cursor->at, left) : 0;

	return (const char *)cursor_take(cursor, length + 1, 1);
}

static const char *string_at(struct cursor section, uint64_t offset)
{
	cursor_take(&section, offset, 1);
	return take_string(&section);
}

/* Returns a string in @name, and a number in @directory. */
static struct path_entry take_field(struct cursor *header, uint64_t form,
				    const struct line_sections *sections)
{
	switch (form) {
	case DW_FORM_string:
		return (struct path_entry){ .name = take_string(header) };
	case DW_FORM_line_strp:
		return (struct path_entry){ .name = string_at(sections->line_str,
							      cursor_u32(header)) };
	case DW_FORM_strp:
		return (struct path_entry){ .name = string_at(sections->str, cursor_u32(header)) };
	case DW_FORM_udata:
		return (struct path_entry){ .directory = cursor_uleb(header) };
	case DW_FORM_data1:
		return (struct path_entry){ .directory = cursor_u8(header) };
	case DW_FORM_data2:
		return (struct path_entry){ .directory = cursor_u16(header) };
	case DW_FORM_data16:
		cursor_take(header, MD5_SIZE, 1);
		break;
	default:
		header->overrun = true;
	}
	return (struct path_entry){ 0 };
}

/* A list of DWARF 5 starts with the content and the form of each field. */
static void take_described(path_entry_vec *entries, struct cursor *header,
			   const struct line_sections *sections)
{
	unsigned int field_count = cursor_u8(header);
	struct cursor description = *header;

	for (unsigned int i = 0; i < 2 * field_count; i++)
		cursor_uleb(header);
	for (uint64_t left = cursor_uleb(header); left && field_count && !header->overrun; left--) {
		struct cursor fields = description;
		struct path_entry entry = { 0 };

		for (unsigned int i = 0; i < field_count; i++) {
			uint64_t content = cursor_uleb(&fields);
			struct path_entry field =
				take_field(header, cursor_uleb(&fields), sections);

			if (content == DW_LNCT_path)
				entry.name = field.name;
			else if (content == DW_LNCT_directory_index)
				entry.directory = field.directory;
		}
		vec_push(entries, entry);
	}
}

/* An older list is numbered from 1, and ends with an empty name. */
static void take_plain(path_entry_vec *entries, struct cursor *header, const char *first,
		       bool are_files)
{
	vec_push(entries, (struct path_entry){ .name = first });
	for (const char *name; (name = take_string(header)) && *name;) {
		vec_push(entries, (struct path_entry){ name, are_files ? cursor_uleb(header) : 0 });
		for (int time_and_size = 0; are_files && time_and_size < 2; time_and_size++)
			cursor_uleb(header);
	}
}

static void read_files(struct line_table *table, struct line_format *format,
		       const struct line_sections *sections, const char *directory)
{
	AUTO_VEC path_entry_vec directories = { 0 };
	AUTO_VEC path_entry_vec files = { 0 };

	if (format->version >= 5) {
		take_described(&directories, &format->paths, sections);
		take_described(&files, &format->paths, sections);
	} else {
		take_plain(&directories, &format->paths, directory, false);
		take_plain(&files, &format->paths, NULL, true);
	}
	vec_for_each(file, &files) {
		const char *parent = file->directory < directories.len ?
					     directories.at[file->directory].name :
					     NULL;
		char *path = NULL;

		if (file->name && parent && *file->name != '/')
			path = xasprintf("%s/%s", parent, file->name);
		else if (file->name)
			path = xstrdup(file->name);
		vec_push(&table->files, path);
	}
}

void line_table_read(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *directory)
{
	struct cursor section = sections->line;
	struct line_format format;

	*table = (struct line_table){ 0 };
	cursor_take(&section, offset, 1);

	struct cursor program = cursor_record(&section);

	if (!line_format_read(&format, &program))
		return;
	read_files(table, &format, sections, directory);
	while (cursor_left(&program)) {
		struct line_sequence sequence = { 0 };
		bool is_sound = line_sequence_read(&sequence, &format, &program);

		/* The linker gives address 0 to the code that it discards. */
		if (is_sound && sequence.rows.len && sequence.rows.at->addr)
			vec_push(&table->sequences,
				 (struct placed_sequence){ sequence.rows.at->addr, sequence });
		else
			vec_free(&sequence.rows);
		if (!is_sound)
			break;
	}
	vec_sort_by_key(&table->sequences);
}

const struct line_row *line_table_row(const struct line_table *table, uint64_t addr)
{
	const struct placed_sequence *placed = vec_floor(&table->sequences, addr);

	return placed && addr < placed->sequence.end ? vec_floor(&placed->sequence.rows, addr) :
						       NULL;
}

const char *line_table_file(const struct line_table *table, uint64_t number)
{
	return number < table->files.len ? table->files.at[number] : NULL;
}

void line_table_deinit(struct line_table *table)
{
	texts_free(&table->files);
	vec_for_each(placed, &table->sequences)
		vec_free(&placed->sequence.rows);
	vec_free(&table->sequences);
}
