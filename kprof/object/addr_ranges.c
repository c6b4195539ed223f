// SPDX-License-Identifier: GPL-2.0-or-later
/* Translates a range of old addresses into the new ranges that hold its code. */
#include "kprof/object/addr_map.h"

/* The index of the first touched range that ends after @addr. */
static size_t first_after(const struct addr_map *map, uint64_t addr)
{
	const struct touched_range *touched = vec_floor(&map->touched, addr);

	return touched ? touched - map->touched.at + (addr >= touched->end) : 0;
}

bool addr_map_touches(const struct addr_map *map, uint64_t begin, uint64_t end)
{
	size_t index = first_after(map, begin);

	return begin <= end && index < map->touched.len &&
	       map->touched.at[index].addr < MAX(end, begin + 1);
}

static void add_whole_move(moved_range_vec *ranges, const struct move *move,
			   enum moved_range_kind kind)
{
	vec_push(ranges,
		 (struct moved_range){ move->new_addr, move_new_end(move), move->old_addr, kind });
}

/* Adds what became of the old range [@begin, @end), which lies within one function. */
static void add_moved(moved_range_vec *ranges, const struct addr_map *map, uint64_t begin,
		      uint64_t end)
{
	const struct move_ref *first = addr_map_find_old(map, begin);

	vec_for_range(ref, &map->by_old, first ? first->addr : begin, end) {
		const struct move *move = ref->move;
		uint64_t from = MAX(begin, move->old_addr), to = MIN(end, move_old_end(move));
		uint64_t shift = move->new_addr - move->old_addr;

		if (move->kind == MOVE_COPY && from < to)
			vec_push(ranges, (struct moved_range){ from + shift, to + shift, from,
							       MOVED_BYTES });
		else if (move->kind != MOVE_REMOVED && move->old_addr >= begin)
			add_whole_move(ranges, move, MOVED_BRANCH);
	}
	vec_for_range(ref, &map->added, begin, end)
		add_whole_move(ranges, ref->move, MOVED_JUMP);
}

static void add_unmoved(moved_range_vec *ranges, uint64_t begin, uint64_t end,
			enum moved_range_kind kind)
{
	if (begin < end)
		vec_push(ranges, (struct moved_range){ begin, end, begin, kind });
}

static void add_func(moved_range_vec *ranges, const struct addr_map *map,
		     const struct moved_func *func, uint64_t begin, uint64_t end)
{
	uint64_t old_end = func->addr + func->old_size;

	if (begin < old_end)
		add_moved(ranges, map, MAX(begin, func->addr), MIN(end, old_end));
	/* This keeps a range over many functions, such as a compilation unit's, contiguous. */
	if (func->hot.addr == func->addr && begin <= func->addr && end > old_end)
		add_unmoved(ranges, func->hot.end, old_end, MOVED_PADDING);
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct moved_range *)a)->addr,
		       ((const struct moved_range *)b)->addr);
}

void addr_map_ranges(const struct addr_map *map, uint64_t begin, uint64_t end,
		     moved_range_vec *ranges)
{
	uint64_t at = begin;

	ranges->len = 0;
	for (size_t i = first_after(map, begin);
	     i < map->touched.len && map->touched.at[i].addr < end; i++) {
		const struct touched_range *touched = &map->touched.at[i];

		add_unmoved(ranges, at, touched->addr, MOVED_BYTES);
		if (touched->func)
			add_func(ranges, map, touched->func, begin, end);
		at = touched->end;
	}
	add_unmoved(ranges, at, end, MOVED_BYTES);
	vec_sort(ranges, compare_ranges);
}
