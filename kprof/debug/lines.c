// SPDX-License-Identifier: GPL-2.0-or-later
/* .debug_line: each row goes with its instruction. */
#include "kprof/debug/update.h"
#include "lib/dwarf/line.h"

struct rewriter {
	const struct motion *motion;
	struct line_format format;
	struct line_sequence old, new;
	const struct line_row *latest; /* the old row that the last new one came from */
	span_vec spans;
	byte_vec *out;
};

static void rewriter_deinit(struct rewriter *rewriter)
{
	vec_free(&rewriter->old.rows);
	vec_free(&rewriter->new.rows);
	vec_free(&rewriter->spans);
}

static struct line_row *add_row(struct rewriter *rewriter, const struct line_row *row,
				uint64_t addr)
{
	vec_push(&rewriter->new.rows, *row);
	vec_last(&rewriter->new.rows)->addr = addr;
	rewriter->latest = row;
	return vec_last(&rewriter->new.rows);
}

static void add_span(struct rewriter *rewriter, const struct span *span)
{
	const struct line_row *ruling = vec_floor(&rewriter->old.rows, span->old);
	uint64_t length = span->kind == SPAN_BYTES ? span->end - span->addr : 1;

	if (!ruling || span->kind == SPAN_PADDING)
		return;
	if ((span->kind == SPAN_JUMP || ruling->addr < span->old) && ruling != rewriter->latest) {
		/* The line only goes on here, so this is no further place for its breakpoints. */
		struct line_row *row = add_row(rewriter, ruling, span->addr);

		row->is_stmt = false;
		row->marks = 0;
	}
	if (span->kind != SPAN_JUMP)
		vec_for_range(row, &rewriter->old.rows, span->old, span->old + length)
			add_row(rewriter, row, span->addr + (row->addr - span->old));
}

static void end_sequence(struct rewriter *rewriter)
{
	if (rewriter->new.rows.len)
		line_sequence_encode(&rewriter->new, &rewriter->format, rewriter->out);
	rewriter->new.rows.len = 0;
	rewriter->latest = NULL;
}

static bool rewrite_sequence(struct rewriter *rewriter)
{
	const struct line_sequence *old = &rewriter->old;

	for (size_t i = 1; i < old->rows.len; i++)
		if (old->rows.at[i].addr < old->rows.at[i - 1].addr)
			return false;
	motion_spans(rewriter->motion, old->rows.at->addr, old->end, &rewriter->spans);
	vec_for_each(span, &rewriter->spans) {
		if (span->addr != rewriter->new.end)
			end_sequence(rewriter);
		add_span(rewriter, span);
		rewriter->new.end = span->end;
	}
	end_sequence(rewriter);
	return true;
}

static bool rewrite_table(struct rewriter *rewriter, struct cursor table)
{
	const struct line_sequence *old = &rewriter->old;
	const uint8_t *start = table.at;

	if (!start || !line_format_read(&rewriter->format, &table))
		return false;
	put_bytes(rewriter->out, start, table.at - start);
	while (cursor_left(&table)) {
		start = table.at;
		if (!line_sequence_read(&rewriter->old, &rewriter->format, &table))
			return false;
		if (!old->rows.len ||
		    !motion_touches(rewriter->motion, old->rows.at->addr, old->end))
			put_bytes(rewriter->out, start, table.at - start);
		else if (!rewrite_sequence(rewriter))
			return false;
	}
	return true;
}

struct error *update_lines(struct update *update, const u64_vec *touched, offset_vec *tables)
{
	struct dwarf_section *section = &update->dwarf.sections[DWARF_LINE];
	byte_vec *out = &section->tail;
	CLEANUP(rewriter_deinit)
	struct rewriter rewriter = { .motion = &update->motion, .out = out };
	struct cursor cursor = dwarf_cursor(&update->dwarf, DWARF_LINE, 0);

	section->rebuilt = true;
	while (cursor_left(&cursor)) {
		uint64_t offset = cursor.at - section->data;
		struct cursor table = cursor_record(&cursor);
		size_t start = record_begin(out);

		vec_push(tables, (struct new_offset){ offset, start });
		if (!table.overrun && !vec_find(touched, offset))
			put_bytes(out, table.at, cursor_left(&table));
		else if (!rewrite_table(&rewriter, table))
			return dwarf_error(&update->dwarf, DWARF_LINE, offset,
					   "damaged or unsupported line table");
		record_end(out, start);
	}
	return NULL;
}
