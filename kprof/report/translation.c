// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/translation.h"

#include "arch/x86/hash.h"

/* Every link has another build-id, so the code decides. */
static bool was_made_from(const struct moved_func *function, const struct dso *dso)
{
	const uint8_t *code = image_bytes(&dso->image, function->addr, function->old_size);
	AUTO_VEC insn_vec insns = { 0 };

	if (!code)
		return false;
	insns_decode(code, function->old_size, function->addr, &insns);
	return code_hash(&insns, function->old_size) == function->old_hash;
}

static struct error *read_map(struct translation *translation, const struct profile_view *view,
			      const char *path)
{
	const struct dso *dso = view->main;

	TRY(image_open(&translation->image, path));

	const struct section *section = image_section(&translation->image, CODE_MAP_SECTION);

	if (!section || !section->data)
		return error_remedy(error_refused("%s: has no code map", path),
				    "give the vmlinux that `kprof optimize` wrote");
	TRY(error_prefix(addr_map_decode(&translation->map, section->data, section->size), "%s",
			 path));
	vec_for_each(function, &translation->map.funcs)
		if (!was_made_from(function, dso))
			return error_remedy(
				error_refused("%s: was not made from %s", path,
					      image_is_open(&dso->image) ? dso->image.path :
									   dso->name),
				"give the vmlinux as it was before `kprof optimize`, with a profile of that");
	return NULL;
}

const struct moved_func *translation_find(const struct translation *translation,
					  const struct profile_view *view,
					  const struct hist_entry *entry)
{
	return entry->dso == view->main ? vec_find(&translation->map.funcs, entry->addr) : NULL;
}

static void translate_line(struct disasm_line *line, const struct disasm_line *old,
			   const struct addr_map *map, bool inverted)
{
	struct insn insn = line->insn;

	*line = *old;
	line->insn = insn;
	if (inverted) {
		line->taken = old->fell_through;
		line->fell_through = old->taken;
	}
	line->key_target = addr_map_to_new(map, old->key_target);
}

/* An added jump is taken by all that falls out of the line before it. */
static void count_added_jump(const struct profile_view *view, const disasm *before, disasm *after,
			     struct disasm_line *line)
{
	const struct disasm_line *previous = line == after->at ? NULL : line - 1;

	line->origin = 0;
	line->starts_block = !previous || disasm_line_is_conditional(previous) ||
			     !insn_falls_through(&previous->insn);
	if (!line->starts_block)
		line->count = previous->count;
	else if (!previous)
		line->count = before->len ? before->at->count : 0;
	else if (disasm_line_is_conditional(previous))
		line->count = previous->fell_through;
	line->taken = view->kind == COUNTS_SAMPLES ? 0 : line->count;
}

void translation_disasm(const struct translation *translation, const struct profile_view *view,
			const struct moved_func *function, const disasm *before, disasm *after)
{
	after->len = 0;
	vec_for_each(move, &function->moves) {
		uint64_t start = move->new_addr;
		const uint8_t *code = image_bytes(&translation->image, start, move->new_length);
		size_t first = after->len;

		if (code)
			disasm_decode(code, move->new_length, start, after);
		for (size_t i = first; i < after->len; i++) {
			struct disasm_line *line = &after->at[i];
			const struct disasm_line *old =
				disasm_line_at(before, move->old_addr + (line->insn.addr - start));

			if (move->kind == MOVE_ADDED || !old)
				count_added_jump(view, before, after, line);
			else
				translate_line(line, old, &translation->map,
					       move->kind == MOVE_INVERTED);
		}
	}
}

uint64_t disasm_taken(const disasm *lines)
{
	uint64_t taken = 0;

	vec_for_each(line, lines)
		taken += line->taken;
	return taken;
}

struct error *translation_init(struct translation *translation, const struct profile_view *view,
			       const char *path)
{
	AUTO_VEC hist_entry_vec ran = { 0 };
	AUTO_VEC disasm before = { 0 };
	AUTO_VEC disasm after = { 0 };

	TRY(read_map(translation, view, path));
	hist_entries_rank(&ran, view, &(struct report_filter){ 0 });
	vec_for_each(entry, &ran) {
		const struct moved_func *function = translation_find(translation, view, *entry);
		const disasm *sides[] = { &before, function ? &after : &before };

		if ((*entry)->dso != view->main)
			continue;
		disasm_with_counts(view, *entry, &before);
		if (function)
			translation_disasm(translation, view, function, &before, &after);
		for (int side = 0; side < 2; side++) {
			heat_add_disasm(&translation->lines[side], view, view->main, sides[side]);
			translation->taken[side] += disasm_taken(sides[side]);
		}
	}
	for (int side = 0; side < 2; side++) {
		heat_finalize(&translation->lines[side]);
		translation->footprints[side] = heat_footprint(&translation->lines[side]);
	}
	return NULL;
}

void translation_deinit(struct translation *translation)
{
	image_close(&translation->image);
	addr_map_deinit(&translation->map);
	vec_free(&translation->lines[0]);
	vec_free(&translation->lines[1]);
}
