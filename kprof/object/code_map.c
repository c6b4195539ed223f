// SPDX-License-Identifier: GPL-2.0-or-later
/* The stored form of the address map. It holds offsets from each function's start. */
#include "kprof/object/addr_map.h"
#include "lib/dwarf/encoding.h"

#define MAGIC "KPROFMAP"
#define MAGIC_SIZE 8

/* Each version adds fields to a function's record. */
enum map_version {
	VERSION_UNSPLIT = 1,
	VERSION_SPLIT,	     /* the offset of a cold part; only kprof 0.1.0 wrote it */
	VERSION_RELOCATABLE, /* the addresses of both parts, which may be in any section */
};

/* An address of 0 means none, and is stored as the offset 0. */
static void put_offset(byte_vec *bytes, const struct moved_func *func, uint64_t addr)
{
	put_uleb(bytes, addr ? addr - func->addr : 0);
}

static void put_address(byte_vec *bytes, u64_vec *fields, uint64_t addr)
{
	if (fields && addr)
		vec_push(fields, bytes->len);
	put_number(bytes, addr, sizeof(addr));
}

static size_t count_hot_moves(const struct moved_func *func)
{
	size_t count = 0;

	while (func->cold.addr && func->moves.at[count].new_addr != func->cold.addr)
		count++;
	return count;
}

static void encode_func(byte_vec *bytes, u64_vec *fields, const struct moved_func *func,
			enum map_version version)
{
	put_address(bytes, fields, func->addr);
	put_number(bytes, func->old_hash, sizeof(func->old_hash));
	put_uleb(bytes, func->old_size);
	if (version == VERSION_RELOCATABLE) {
		put_uleb(bytes, func->is_prefix);
		put_address(bytes, fields, func->hot.addr);
		put_address(bytes, fields, func->cold.addr);
		put_uleb(bytes, count_hot_moves(func));
	}
	put_uleb(bytes, func->moves.len);
	vec_for_each(move, &func->moves) {
		put_uleb(bytes, move->kind);
		put_offset(bytes, func, move->old_addr);
		put_uleb(bytes, move->old_length);
		if (move->kind != MOVE_COPY) {
			put_uleb(bytes, move->new_length);
			put_offset(bytes, func, move->old_target);
		}
	}
}

static void encode(const struct addr_map *map, byte_vec *bytes, u64_vec *fields,
		   enum map_version version)
{
	put_bytes(bytes, MAGIC, MAGIC_SIZE);
	put_uleb(bytes, version);
	put_uleb(bytes, map->old_build_id.len);
	put_bytes(bytes, map->old_build_id.at, map->old_build_id.len);
	put_uleb(bytes, map->funcs.len);
	vec_for_each(func, &map->funcs)
		encode_func(bytes, fields, func, version);
}

void addr_map_encode(const struct addr_map *map, byte_vec *bytes)
{
	encode(map, bytes, NULL, VERSION_UNSPLIT);
}

void addr_map_encode_relocatable(const struct addr_map *map, byte_vec *bytes, u64_vec *fields)
{
	encode(map, bytes, fields, VERSION_RELOCATABLE);
}

/* The decoder marks every kind of damage as an overrun of the cursor. */
static uint32_t take_number(struct cursor *cursor)
{
	uint64_t value = cursor_uleb(cursor);

	cursor->overrun |= value > UINT32_MAX;
	return value;
}

static uint64_t take_optional_addr(struct cursor *cursor, const struct moved_func *func)
{
	uint32_t offset = take_number(cursor);

	cursor->overrun |= !range_fits(func->addr, offset, UINT64_MAX);
	return offset ? func->addr + offset : 0;
}

static void decode_move(struct moved_func *func, struct cursor *cursor)
{
	struct move move = { .kind = take_number(cursor) };
	uint32_t offset = take_number(cursor);

	move.old_addr = func->addr + offset;
	move.old_length = move.new_length = take_number(cursor);
	if (move.kind != MOVE_COPY) {
		move.new_length = take_number(cursor);
		move.old_target = take_optional_addr(cursor, func);
	}
	if (move.kind > MOVE_REMOVED || !range_fits(offset, move.old_length, func->old_size) ||
	    !range_fits(MAX(func->hot.end, func->cold.end), move.new_length, UINT64_MAX))
		cursor->overrun = true;
	moved_func_add(func, move);
}

static struct moved_func decode_func(struct cursor *cursor, enum map_version version)
{
	uint64_t addr = cursor_u64(cursor), hash = cursor_u64(cursor);
	struct moved_func func = moved_func_at(addr, take_number(cursor));
	uint64_t cold = 0;

	if (version == VERSION_RELOCATABLE) {
		func.is_prefix = take_number(cursor);
		func.hot.addr = func.hot.end = cursor_u64(cursor);
		cold = cursor_u64(cursor);
	} else if (version == VERSION_SPLIT) {
		cold = take_optional_addr(cursor, &func);
	}

	uint32_t hot_moves = version == VERSION_UNSPLIT ? 0 : take_number(cursor);
	uint32_t count = take_number(cursor);

	func.old_hash = hash;
	for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
		if (i == hot_moves)
			func.cold = (struct range){ cold, cold };
		decode_move(&func, cursor);
	}
	if (!range_fits(addr, func.old_size, UINT64_MAX) ||
	    (cold && (!range_size(func.cold) || ranges_overlap(func.hot, func.cold))))
		cursor->overrun = true;
	return func;
}

struct error *addr_map_decode(struct addr_map *map, const uint8_t *bytes, size_t size)
{
	struct cursor cursor = cursor_over(bytes, size);
	const uint8_t *magic = cursor_take(&cursor, MAGIC_SIZE, 1);

	if (!magic || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
		return error_refused(CODE_MAP_SECTION " is not a code map");

	uint32_t version = take_number(&cursor);

	if (version < VERSION_UNSPLIT || version > VERSION_RELOCATABLE)
		return error_refused(CODE_MAP_SECTION " has version %" PRIu32
						      ", and this kprof reads up to %d",
				     version, VERSION_RELOCATABLE);
	for (uint32_t left = take_number(&cursor); left && !cursor.overrun; left--)
		vec_push(&map->old_build_id, cursor_u8(&cursor));
	for (uint32_t left = take_number(&cursor); left && !cursor.overrun; left--)
		vec_push(&map->funcs, decode_func(&cursor, version));
	if (cursor.overrun || cursor_left(&cursor))
		return error_refused(CODE_MAP_SECTION " is damaged");
	addr_map_index(map);
	return NULL;
}

const struct section *code_map_section(const struct image *image)
{
	const struct section *section = image_section(image, CODE_MAP_SECTION);

	return section ? section : image_section(image, KERNEL_CODE_MAP_SECTION);
}

struct error *addr_map_read(struct addr_map *map, const struct image *image)
{
	const struct section *section = code_map_section(image);

	if (!section)
		return NULL;

	struct error *error =
		addr_map_decode(map, section->data, section->data ? section->size : 0);

	return error_remedy(error_prefix(error, "%s", image->path), CODE_MAP_REMEDY);
}
