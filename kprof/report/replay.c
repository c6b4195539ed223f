// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/replay.h"

#include "arch/x86/hash.h"

/* Every link has another build-id, so the code decides. */
static bool was_made_from(const struct moved_function *function, const struct unit *unit)
{
	const uint8_t *code = image_bytes(&unit->image, function->addr, function->old_size);
	AUTO_VEC insn_vec insns = { 0 };

	if (!code)
		return false;
	insns_decode(code, function->old_size, function->addr, &insns);
	return code_hash(&insns, function->old_size) == function->old_hash;
}

static struct error *read_map(struct replay *replay, struct lister *lister, const char *path)
{
	const struct unit *unit = lister->view->main;

	TRY(image_open(&replay->image, path));

	const struct section *section = image_section(&replay->image, CODE_MAP_SECTION);

	if (!section || !section->data)
		return error_remedy(error_refused("%s: has no code map", path),
				    "give the vmlinux that `kprof optimize` wrote");
	TRY(error_prefix(code_map_decode(&replay->map, section->data, section->size), "%s", path));
	vec_for_each(function, &replay->map.functions)
		if (!was_made_from(function, unit))
			return error_remedy(
				error_refused("%s: was not made from %s", path,
					      image_is_open(&unit->image) ? unit->image.path :
									    unit->name),
				"give the vmlinux as it was before `kprof optimize`, with a profile of that");
	return NULL;
}

const struct moved_function *replay_find(const struct replay *replay, const struct view *view,
					 const struct routine *routine)
{
	return routine->unit == view->main ? vec_find(&replay->map.functions, routine->addr) : NULL;
}

static void carry_line(struct listed *line, const struct listed *old,
		       const struct moved_function *function, bool inverted)
{
	struct insn insn = line->insn;

	*line = *old;
	line->insn = insn;
	if (inverted) {
		line->taken = old->fell;
		line->fell = old->taken;
	}
	if (old->key_target - function->addr >= function->old_size)
		return;

	/* The site may have led to a jump that is gone, and then it goes where that went. */
	uint64_t target = old->key_target;

	for (size_t hops = 0; hops < function->moves.len; hops++) {
		const struct move *move = moved_function_find(function, target);

		if (!move || move->kind != MOVE_REMOVED || !move->old_target)
			break;
		target = function->addr + move->old_target;
	}
	if (moved_function_translate(function, target))
		line->key_target = moved_function_translate(function, target);
}

/* An added jump is taken by all that falls out of the line before it. */
static void count_added_jump(const struct view *view, const listing *before, listing *after,
			     struct listed *line)
{
	const struct listed *previous = line == after->at ? NULL : line - 1;

	line->origin = 0;
	line->starts_block =
		!previous || listed_is_fork(previous) || !insn_falls_through(&previous->insn);
	if (!line->starts_block)
		line->count = previous->count;
	else if (!previous)
		line->count = before->len ? before->at->count : 0;
	else if (listed_is_fork(previous))
		line->count = previous->fell;
	line->taken = view->kind == VIEW_SAMPLES ? 0 : line->count;
}

void replay_listing(const struct replay *replay, struct lister *lister,
		    const struct moved_function *function, const listing *before, listing *after)
{
	after->len = 0;
	vec_for_each(move, &function->moves) {
		uint64_t start = function->addr + move->new_offset;
		const uint8_t *code = image_bytes(&replay->image, start, move->new_length);
		size_t first = after->len;

		if (code)
			listing_decode(code, move->new_length, start, after);
		for (size_t i = first; i < after->len; i++) {
			struct listed *line = &after->at[i];
			const struct listed *old =
				listing_at(before, function->addr + move->old_offset +
							   (line->insn.addr - start));

			if (move->kind == MOVE_ADDED || !old)
				count_added_jump(lister->view, before, after, line);
			else
				carry_line(line, old, function, move->kind == MOVE_INVERTED);
		}
	}
}

uint64_t listing_taken(const listing *lines)
{
	uint64_t taken = 0;

	vec_for_each(line, lines)
		taken += line->taken;
	return taken;
}

struct error *replay_init(struct replay *replay, struct lister *lister, const char *path)
{
	const struct view *view = lister->view;
	AUTO_VEC routine_vec ran = { 0 };
	AUTO_VEC listing before = { 0 };
	AUTO_VEC listing after = { 0 };

	TRY(read_map(replay, lister, path));
	routines_rank(&ran, view, &(struct filter){ 0 });
	vec_for_each(routine, &ran) {
		const struct moved_function *function = replay_find(replay, view, *routine);
		const listing *sides[] = { &before, function ? &after : &before };

		if ((*routine)->unit != view->main)
			continue;
		listing_make(lister, *routine, &before);
		if (function)
			replay_listing(replay, lister, function, &before, &after);
		for (int side = 0; side < 2; side++) {
			heat_add_listing(&replay->lines[side], view, view->main, sides[side]);
			replay->taken[side] += listing_taken(sides[side]);
		}
	}
	for (int side = 0; side < 2; side++) {
		heat_settle(&replay->lines[side]);
		replay->footprints[side] = heat_footprint(&replay->lines[side]);
	}
	return NULL;
}

void replay_deinit(struct replay *replay)
{
	image_close(&replay->image);
	code_map_deinit(&replay->map);
	vec_free(&replay->lines[0]);
	vec_free(&replay->lines[1]);
}
