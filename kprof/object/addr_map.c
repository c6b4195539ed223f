// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/addr_map.h"

#include "lib/base/cursor.h"

#define MAGIC "KPROFMAP"
#define MAGIC_SIZE 8
#define VERSION_UNSPLIT 1
#define VERSION_SPLIT 2

void moved_function_add(struct moved_function *function, struct move move)
{
	struct move *last = function->moves.len ? vec_last(&function->moves) : NULL;
	uint32_t *size = function->cold_offset ? &function->cold_size : &function->new_size;

	move.new_offset = function->cold_offset + *size;
	*size += move.new_length;
	if (last && last->kind == MOVE_COPY && move.kind == MOVE_COPY &&
	    last->new_offset + last->new_length == move.new_offset &&
	    last->old_offset + last->old_length == move.old_offset) {
		last->old_length += move.old_length;
		last->new_length += move.new_length;
	} else {
		vec_push(&function->moves, move);
	}
}

const struct move *moved_function_find(const struct moved_function *function, uint64_t addr)
{
	vec_for_each(move, &function->moves)
		if (addr - function->addr - move->old_offset < move->old_length)
			return move;
	return NULL;
}

uint64_t moved_function_translate(const struct moved_function *function, uint64_t addr)
{
	const struct move *move = moved_function_find(function, addr);

	if (!move || move->kind == MOVE_REMOVED)
		return 0;
	return addr - move->old_offset + move->new_offset;
}

static void put_number(byte_vec *bytes, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		vec_push(bytes, (uint8_t)(value | 0x80));
	vec_push(bytes, (uint8_t)value);
}

static uint32_t get_number(struct cursor *cursor)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 35; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80 && value <= UINT32_MAX)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

static void put_split(byte_vec *bytes, const struct moved_function *function)
{
	size_t hot = 0;

	put_number(bytes, function->cold_offset);
	vec_for_each(move, &function->moves)
		hot += move->new_offset < function->cold_offset;
	put_number(bytes, hot);
}

void code_map_encode(const struct code_map *map, byte_vec *bytes)
{
	bool split = false;

	vec_for_each(function, &map->functions)
		split |= function->cold_offset != 0;
	vec_append(bytes, MAGIC, MAGIC_SIZE);
	put_number(bytes, split ? VERSION_SPLIT : VERSION_UNSPLIT);
	put_number(bytes, map->old_build_id.len);
	vec_for_each(byte, &map->old_build_id)
		vec_push(bytes, *byte);
	put_number(bytes, map->functions.len);
	vec_for_each(function, &map->functions) {
		vec_append(bytes, &function->addr, sizeof(function->addr));
		vec_append(bytes, &function->old_hash, sizeof(function->old_hash));
		put_number(bytes, function->old_size);
		if (split)
			put_split(bytes, function);
		put_number(bytes, function->moves.len);
		vec_for_each(move, &function->moves) {
			put_number(bytes, move->kind);
			put_number(bytes, move->old_offset);
			put_number(bytes, move->old_length);
			if (move->kind != MOVE_COPY) {
				put_number(bytes, move->new_length);
				put_number(bytes, move->old_target);
			}
		}
	}
}

static void decode_function(struct moved_function *function, struct cursor *cursor, bool split)
{
	function->addr = cursor_u64(cursor);
	function->old_hash = cursor_u64(cursor);
	function->old_size = get_number(cursor);

	uint32_t cold_offset = split ? get_number(cursor) : 0, hot = split ? get_number(cursor) : 0;
	uint32_t count = get_number(cursor);

	for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
		struct move move = { .kind = get_number(cursor) };

		if (i == hot)
			function->cold_offset = cold_offset;
		move.old_offset = get_number(cursor);
		move.old_length = move.new_length = get_number(cursor);
		if (move.kind != MOVE_COPY) {
			move.new_length = get_number(cursor);
			move.old_target = get_number(cursor);
		}
		if (move.kind > MOVE_REMOVED ||
		    !range_fits(move.old_offset, move.old_length, function->old_size))
			cursor->overrun = true;
		moved_function_add(function, move);
	}
	if (cold_offset && (!function->cold_size || cold_offset <= function->new_size))
		cursor->overrun = true;
}

struct error *code_map_decode(struct code_map *map, const uint8_t *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	const uint8_t *magic = cursor_take(&cursor, MAGIC_SIZE, 1);

	if (!magic || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
		return error_refused(CODE_MAP_SECTION " is not a code map");

	uint32_t version = get_number(&cursor);

	if (version != VERSION_UNSPLIT && version != VERSION_SPLIT)
		return error_refused(CODE_MAP_SECTION " has version %" PRIu32
						      ", and this kprof reads up to %d",
				     version, VERSION_SPLIT);
	for (uint32_t left = get_number(&cursor); left && !cursor.overrun; left--)
		vec_push(&map->old_build_id, cursor_u8(&cursor));
	for (uint32_t left = get_number(&cursor); left && !cursor.overrun; left--) {
		vec_push(&map->functions, (struct moved_function){ 0 });
		decode_function(vec_last(&map->functions), &cursor, version == VERSION_SPLIT);
	}
	if (cursor.overrun || cursor_left(&cursor))
		return error_refused(CODE_MAP_SECTION " is damaged");
	return NULL;
}

void code_map_deinit(struct code_map *map)
{
	vec_for_each(function, &map->functions)
		vec_free(&function->moves);
	vec_free(&map->functions);
	vec_free(&map->old_build_id);
}
