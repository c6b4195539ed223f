// SPDX-License-Identifier: GPL-2.0-or-later
/* .debug_frame: each instruction keeps its unwinding rules, and each part gets an FDE. */
#include "kprof/debug/update.h"
#include "lib/dwarf/frame.h"

struct frame_rewriter {
	struct dwarf_update *update;
	struct dwarf_section *section;
	struct frame_cie cie;
	uint32_t cie_offset;
	frame_rows old, new;
	moved_range_vec parts;
	offset_vec cies;
};

static void rewriter_deinit(struct frame_rewriter *rewriter)
{
	vec_free(&rewriter->old);
	vec_free(&rewriter->new);
	vec_free(&rewriter->parts);
	vec_free(&rewriter->cies);
}

static void add_row(struct frame_rewriter *rewriter, const struct frame_row *row, uint64_t addr)
{
	vec_push(&rewriter->new, *row);
	vec_last(&rewriter->new)->addr = addr;
}

static void write_fde(struct frame_rewriter *rewriter, uint64_t end)
{
	byte_vec *out = &rewriter->section->tail;
	size_t start = record_begin(out);
	uint64_t begin = rewriter->new.at->addr;

	put_section_offset(rewriter->section, DWARF_FRAME, rewriter->cie_offset);
	put_address(rewriter->section, begin);
	put_number(out, end - begin, DWARF_ADDRESS_SIZE);
	frame_rows_encode(&rewriter->new, &rewriter->cie, rewriter->section);
	while ((out->len - start) % DWARF_ADDRESS_SIZE)
		put_u8(out, DW_CFA_nop);
	record_end(out, start);
	rewriter->new.len = 0;
}

static bool rewrite_fde(struct frame_rewriter *rewriter, uint64_t begin, uint64_t end,
			struct cursor program)
{
	struct cursor cie =
		dwarf_cursor(&rewriter->update->dwarf, DWARF_FRAME, rewriter->cie_offset);

	if (!frame_cie_read(&rewriter->cie, cursor_record(&cie)) ||
	    !frame_rows_read(&rewriter->old, &rewriter->cie, begin, program))
		return false;
	addr_map_ranges(rewriter->update->map, begin, end, &rewriter->parts);
	vec_for_each(part, &rewriter->parts) {
		add_row(rewriter, vec_floor(&rewriter->old, part->old), part->addr);
		if (part->kind == MOVED_BYTES)
			vec_for_range(row, &rewriter->old, part->old + 1,
				      part->old + (part->end - part->addr))
				add_row(rewriter, row, part->addr + (row->addr - part->old));
		if (part == vec_last(&rewriter->parts) || part[1].addr != part->end)
			write_fde(rewriter, part->end);
	}
	return true;
}

static bool copy_entry(struct frame_rewriter *rewriter, uint64_t offset, struct cursor entry)
{
	byte_vec *out = &rewriter->section->tail;
	struct cursor fde = entry;

	rewriter->cie_offset = cursor_u32(&fde);

	uint64_t begin = cursor_u64(&fde), end = begin + cursor_u64(&fde);

	if (rewriter->cie_offset == FRAME_CIE_ID)
		vec_push(&rewriter->cies, (struct new_offset){ offset, out->len });
	else if (!fde.overrun && addr_map_touches(rewriter->update->map, begin, end))
		return rewrite_fde(rewriter, begin, end, fde);
	put_number(out, cursor_left(&entry), DWARF_OFFSET_SIZE);
	put_copy(rewriter->section, entry.at, cursor_left(&entry));
	return !entry.overrun;
}

/* An FDE may come before its CIE, so the pointers are set when all are placed. */
static struct error *point_to_cies(struct frame_rewriter *rewriter)
{
	byte_vec *out = &rewriter->section->tail;

	for (size_t at = 0; at < out->len; at += DWARF_OFFSET_SIZE + load_u32(out->at + at)) {
		uint8_t *pointer = out->at + at + DWARF_OFFSET_SIZE;

		if (load_u32(out->at + at) < DWARF_OFFSET_SIZE || load_u32(pointer) == FRAME_CIE_ID)
			continue;

		const struct new_offset *cie = vec_find(&rewriter->cies, load_u32(pointer));

		if (!cie)
			return dwarf_error(&rewriter->update->dwarf, DWARF_FRAME, load_u32(pointer),
					   "an FDE points here, but this is no CIE");
		store_u32(pointer, cie->new);
	}
	return NULL;
}

struct error *update_frames(struct dwarf_update *update)
{
	struct dwarf_section *section = &update->dwarf.sections[DWARF_FRAME];
	CLEANUP(rewriter_deinit)
	struct frame_rewriter rewriter = { .update = update, .section = section };
	struct cursor cursor = dwarf_cursor(&update->dwarf, DWARF_FRAME, 0);

	section->rebuilt = true;
	while (cursor_left(&cursor)) {
		uint64_t offset = cursor.at - section->data;

		if (!copy_entry(&rewriter, offset, cursor_record(&cursor)))
			return dwarf_error(&update->dwarf, DWARF_FRAME, offset,
					   "damaged or unsupported frame description");
	}
	return point_to_cies(&rewriter);
}
