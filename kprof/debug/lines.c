// SPDX-License-Identifier: GPL-2.0-or-later
/* .debug_line: each row goes with its instruction. */
#include "kprof/debug/update.h"
#include "lib/dwarf/line.h"

struct line_rewriter {
	const struct addr_map *map;
	struct line_format format;
	struct line_sequence old, new;
	const struct line_row *latest; /* the old row that the last new one came from */
	moved_range_vec parts;
	struct dwarf_section *out;
};

static void rewriter_deinit(struct line_rewriter *rewriter)
{
	vec_free(&rewriter->old.rows);
	vec_free(&rewriter->new.rows);
	vec_free(&rewriter->parts);
}

static struct line_row *add_row(struct line_rewriter *rewriter, const struct line_row *row,
				uint64_t addr)
{
	vec_push(&rewriter->new.rows, *row);
	vec_last(&rewriter->new.rows)->addr = addr;
	rewriter->latest = row;
	return vec_last(&rewriter->new.rows);
}

static void add_part(struct line_rewriter *rewriter, const struct moved_range *part)
{
	const struct line_row *current = vec_floor(&rewriter->old.rows, part->old);
	uint64_t length = part->kind == MOVED_BYTES ? part->end - part->addr : 1;

	if (!current || part->kind == MOVED_PADDING)
		return;
	if ((part->kind == MOVED_JUMP || current->addr < part->old) &&
	    current != rewriter->latest) {
		/* The line only goes on here, so this is no further place for its breakpoints. */
		struct line_row *row = add_row(rewriter, current, part->addr);

		row->is_stmt = false;
		row->marks = 0;
	}
	if (part->kind != MOVED_JUMP)
		vec_for_range(row, &rewriter->old.rows, part->old, part->old + length)
			add_row(rewriter, row, part->addr + (row->addr - part->old));
}

static void end_sequence(struct line_rewriter *rewriter)
{
	if (rewriter->new.rows.len)
		line_sequence_encode(&rewriter->new, &rewriter->format, rewriter->out);
	rewriter->new.rows.len = 0;
	rewriter->latest = NULL;
}

static bool rewrite_sequence(struct line_rewriter *rewriter)
{
	const struct line_sequence *old = &rewriter->old;

	for (size_t i = 1; i < old->rows.len; i++)
		if (old->rows.at[i].addr < old->rows.at[i - 1].addr)
			return false;
	addr_map_ranges(rewriter->map, old->rows.at->addr, old->end, &rewriter->parts);
	vec_for_each(part, &rewriter->parts) {
		if (part->addr != rewriter->new.end)
			end_sequence(rewriter);
		add_part(rewriter, part);
		rewriter->new.end = part->end;
	}
	end_sequence(rewriter);
	return true;
}

static bool rewrite_table(struct line_rewriter *rewriter, struct cursor table)
{
	const struct line_sequence *old = &rewriter->old;
	const uint8_t *start = table.at;

	if (!start || !line_format_read(&rewriter->format, &table))
		return false;
	put_copy(rewriter->out, start, table.at - start);
	while (cursor_left(&table)) {
		start = table.at;
		if (!line_sequence_read(&rewriter->old, &rewriter->format, &table))
			return false;
		if (!old->rows.len ||
		    !addr_map_touches(rewriter->map, old->rows.at->addr, old->end))
			put_copy(rewriter->out, start, table.at - start);
		else if (!rewrite_sequence(rewriter))
			return false;
	}
	return true;
}

struct error *update_lines(struct dwarf_update *update, const u64_vec *touched, offset_vec *tables)
{
	struct dwarf_section *section = &update->dwarf.sections[DWARF_LINE];
	byte_vec *out = &section->tail;
	CLEANUP(rewriter_deinit)
	struct line_rewriter rewriter = { .map = update->map, .out = section };
	struct cursor cursor = dwarf_cursor(&update->dwarf, DWARF_LINE, 0);

	section->rebuilt = true;
	while (cursor_left(&cursor)) {
		uint64_t offset = cursor.at - section->data;
		struct cursor table = cursor_record(&cursor);
		size_t start = record_begin(out);

		vec_push(tables, (struct new_offset){ offset, start });
		if (!table.overrun && !vec_find(touched, offset))
			put_copy(section, table.at, cursor_left(&table));
		else if (!rewrite_table(&rewriter, table))
			return dwarf_error(&update->dwarf, DWARF_LINE, offset,
					   "damaged or unsupported line table");
		record_end(out, start);
	}
	return NULL;
}
