// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/translation.h"

/* Compares the code, because linking the same objects again gives another build-id. */
static bool was_made_from(const struct moved_func *moved, const struct object *original)
{
	CLEANUP(func_deinit) struct func func = { 0 };
	struct symbol symbol = { .addr = moved->addr, .size = moved->old_size };

	func_load(&func, original, &symbol);
	return func_hash(&func) == moved->old_hash;
}

static struct error *open_optimized(struct object *optimized, const struct dso *original,
				    const char *path)
{
	const struct image *image = &original->object.image;

	TRY(object_open(optimized, path));
	if (!code_map_section(&optimized->image))
		return error_remedy(error_refused("%s: has no code map", path),
				    "give the vmlinux that `kprof optimize` wrote");
	TRY(addr_map_read(&optimized->map, &optimized->image));
	addr_map_rebase(&optimized->map, image, &optimized->image);
	vec_for_each(moved, &optimized->map.funcs)
		if (!moved->is_prefix && !was_made_from(moved, &original->object))
			return error_remedy(
				error_refused("%s: was not made from %s", path,
					      image_is_open(image) ? image->path : original->name),
				"give the vmlinux as it was before `kprof optimize`, with a profile of that");
	return NULL;
}

const struct moved_func *translation_find(const struct translation *translation,
					  const struct profile_view *view,
					  const struct hist_entry *entry)
{
	return entry->dso == view->main ?
		       vec_find(&translation->object.map.funcs, entry->symbol->addr) :
		       NULL;
}

/* Gives @line the counts and sites of the @old line that it was made from. */
static void translate_line(const struct addr_map *map, const struct move_ref *ref,
			   const struct disasm_line *old, struct disasm_line *line)
{
	struct insn insn = line->insn;

	*line = *old;
	line->insn = insn;
	if (ref->move->kind == MOVE_INVERTED) {
		line->taken = old->fell_through;
		line->fell_through = old->taken;
	}
	if (old->key_target)
		line->key_target = addr_map_to_new(map, old->key_target);
}

/* An added jump has no old count. It is taken as often as the line before it falls through. */
static void count_added_jump(const struct profile_view *view, const disasm *before, disasm *after,
			     struct disasm_line *line)
{
	const struct disasm_line *previous =
		line == after->at || insn_end(&line[-1].insn) != line->insn.addr ? NULL : line - 1;

	line->origin = 0;
	line->starts_block = !previous || disasm_line_is_conditional(previous) ||
			     !insn_falls_through(&previous->insn);
	if (!line->starts_block)
		line->count = previous->count;
	else if (!previous)
		line->count = line == after->at && before->len ? before->at->count : 0;
	else if (disasm_line_is_conditional(previous))
		line->count = previous->fell_through;
	line->taken = view->kind == COUNTS_SAMPLES ? 0 : line->count;
}

static void put_hot_part_first(disasm *lines, uint64_t entry)
{
	AUTO_VEC disasm cold = { 0 };

	vec_for_each(line, lines)
		if (line->insn.addr < entry)
			vec_push(&cold, *line);
	if (!cold.len)
		return;
	memmove(lines->at, lines->at + cold.len, (lines->len - cold.len) * sizeof(*lines->at));
	memcpy(lines->at + lines->len - cold.len, cold.at, cold.len * sizeof(*lines->at));
}

void translation_disasm(const struct translation *translation, const struct profile_view *view,
			const struct moved_func *moved, const disasm *before, disasm *after)
{
	const struct addr_map *map = &translation->object.map;
	struct symbol symbol = { .addr = moved->hot.addr, .size = range_size(moved->hot) };
	CLEANUP(func_deinit) struct func func = { 0 };

	func_load(&func, &translation->object, &symbol);
	if (moved->cold.addr)
		func_add_range(&func, moved->cold);
	disasm_from_func(&func, after);
	put_hot_part_first(after, moved->hot.addr);
	vec_for_each(line, after) {
		const struct move_ref *ref = addr_map_find_new(map, line->insn.addr);
		const struct disasm_line *old =
			disasm_line_at(before, addr_map_to_old(map, line->insn.addr));

		if (ref && ref->move->kind != MOVE_ADDED && old)
			translate_line(map, ref, old, line);
		else
			count_added_jump(view, before, after, line);
	}
}

static uint64_t disasm_taken(const disasm *lines)
{
	uint64_t taken = 0;

	vec_for_each(line, lines)
		taken += line->taken;
	return taken;
}

/* A function that was not rewritten has at most another address. */
static void shift_disasm(const struct addr_map *map, const disasm *before, disasm *after)
{
	after->len = 0;
	vec_for_each(line, before) {
		vec_push(after, *line);
		vec_last(after)->insn.addr = addr_map_to_new(map, line->insn.addr);
	}
}

struct error *translation_init(struct translation *translation, const struct profile_view *view,
			       const char *path)
{
	AUTO_VEC hist_entry_vec ran = { 0 };
	AUTO_VEC disasm before = { 0 };
	AUTO_VEC disasm after = { 0 };
	AUTO_VEC heat own = { 0 };

	TRY(open_optimized(&translation->object, view->main, path));
	hist_entries_rank(&ran, view, &(struct report_filter){ 0 });
	vec_for_each(entry, &ran) {
		const struct moved_func *moved = translation_find(translation, view, *entry);
		const disasm *sides[] = { &before, &after };

		if ((*entry)->dso != view->main)
			continue;
		disasm_with_counts(view, *entry, &before);
		if (moved)
			translation_disasm(translation, view, moved, &before, &after);
		else
			shift_disasm(&translation->object.map, &before, &after);
		for (int side = 0; side < 2; side++) {
			heat_add_disasm(&translation->lines[side], view, view->main, sides[side]);
			translation->taken[side] += disasm_taken(sides[side]);
		}
		heat_add_disasm(&own, view, view->main, &after);
		heat_take_shares(&translation->shares_after, &own, *entry);
	}
	for (int side = 0; side < 2; side++) {
		heat_finalize(&translation->lines[side]);
		translation->footprints[side] = heat_footprint(&translation->lines[side]);
	}
	return NULL;
}

void translation_deinit(struct translation *translation)
{
	object_close(&translation->object);
	vec_free(&translation->lines[0]);
	vec_free(&translation->lines[1]);
	vec_free(&translation->shares_after);
}
