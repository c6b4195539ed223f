// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds the address map, and translates single addresses. */
#include "kprof/object/addr_map.h"

struct moved_func moved_func_at(uint64_t addr, uint32_t old_size)
{
	return (struct moved_func){ .addr = addr, .old_size = old_size, .hot = { addr, addr } };
}

void moved_func_add(struct moved_func *func, struct move move)
{
	struct move *last = func->moves.len ? vec_last(&func->moves) : NULL;
	struct range *part = func->cold.addr ? &func->cold : &func->hot;

	move.new_addr = part->end;
	part->end += move.new_length;
	if (last && last->kind == MOVE_COPY && move.kind == MOVE_COPY &&
	    move_new_end(last) == move.new_addr && move_old_end(last) == move.old_addr) {
		last->old_length += move.old_length;
		last->new_length += move.new_length;
	} else {
		vec_push(&func->moves, move);
	}
}

static void touch_part(struct addr_map *map, struct touched_range *old_place, struct range part)
{
	if (part.addr == old_place->addr)
		old_place->end = MAX(old_place->end, part.end);
	else if (range_size(part))
		vec_push(&map->touched, (struct touched_range){ part.addr, part.end, NULL });
}

static void index_func(struct addr_map *map, const struct moved_func *func)
{
	struct touched_range old_place = { func->addr, func->addr + func->old_size, func };

	vec_for_each(move, &func->moves) {
		struct move_ref old = { move->old_addr, move, func };

		if (move->kind == MOVE_ADDED)
			vec_push(&map->added, old);
		else
			vec_push(&map->by_old, old);
		if (move->kind != MOVE_REMOVED)
			vec_push(&map->by_new, (struct move_ref){ move->new_addr, move, func });
	}
	touch_part(map, &old_place, func->hot);
	touch_part(map, &old_place, func->cold);
	vec_push(&map->touched, old_place);
	map->function_count += !func->is_prefix;
}

void addr_map_index(struct addr_map *map)
{
	map->by_old.len = map->by_new.len = map->added.len = map->touched.len = 0;
	map->function_count = 0;
	vec_sort_by_key(&map->funcs);
	vec_for_each(func, &map->funcs)
		index_func(map, func);
	vec_sort_by_key(&map->by_old);
	vec_sort_by_key(&map->by_new);
	vec_sort_by_key(&map->added);
	vec_sort_by_key(&map->touched);
}

void addr_map_deinit(struct addr_map *map)
{
	vec_for_each(func, &map->funcs) {
		vec_free(&func->moves);
		free(func->old_code);
	}
	vec_free(&map->funcs);
	vec_free(&map->old_build_id);
	vec_free(&map->by_old);
	vec_free(&map->by_new);
	vec_free(&map->added);
	vec_free(&map->touched);
	vec_free(&map->old_symbols);
	vec_free(&map->new_symbols);
}

bool addr_map_has_moved_funcs(const struct addr_map *map)
{
	vec_for_each(func, &map->funcs)
		if (func->hot.addr != func->addr)
			return true;
	return false;
}

const struct moved_func *addr_map_func(const struct addr_map *map, uint64_t old_addr)
{
	const struct moved_func *func = vec_floor(&map->funcs, old_addr);

	return func && old_addr - func->addr < func->old_size ? func : NULL;
}

const struct move_ref *addr_map_find_old(const struct addr_map *map, uint64_t old_addr)
{
	const struct move_ref *ref = vec_floor(&map->by_old, old_addr);

	return ref && old_addr < move_old_end(ref->move) ? ref : NULL;
}

const struct move_ref *addr_map_find_new(const struct addr_map *map, uint64_t new_addr)
{
	const struct move_ref *ref = vec_floor(&map->by_new, new_addr);

	return ref && new_addr < move_new_end(ref->move) ? ref : NULL;
}

static uint64_t follow_symbol(const symbol_pair_vec *symbols, uint64_t addr)
{
	const struct symbol_pair *pair = vec_floor(symbols, addr);

	return pair ? pair->other + (addr - pair->addr) : addr;
}

uint64_t addr_map_to_new(const struct addr_map *map, uint64_t old_addr)
{
	const struct moved_func *func = addr_map_func(map, old_addr);

	if (!func)
		return follow_symbol(&map->old_symbols, old_addr);
	if (old_addr == func->addr)
		return func->hot.addr;
	/* The limit ends a loop of removed jumps in a damaged map. */
	for (size_t hops = 0; hops < func->moves.len; hops++) {
		const struct move_ref *ref = addr_map_find_old(map, old_addr);

		if (!ref || ref->func != func)
			break;

		const struct move *move = ref->move;

		if (move->old_length == move->new_length)
			return move->new_addr + (old_addr - move->old_addr);
		if (move->kind != MOVE_REMOVED)
			return move->new_addr;
		old_addr = move->old_target ? move->old_target : move_old_end(move);
	}
	return func->hot.end;
}

uint64_t addr_map_end_to_new(const struct addr_map *map, uint64_t old_addr)
{
	const struct move_ref *ref = addr_map_find_old(map, old_addr - 1);

	if (!ref)
		return follow_symbol(&map->old_symbols, old_addr);
	if (ref->move->kind == MOVE_REMOVED)
		return addr_map_to_new(map, old_addr - 1);
	if (ref->move->kind == MOVE_COPY)
		return ref->move->new_addr + (old_addr - ref->addr);
	return move_new_end(ref->move);
}

uint64_t addr_map_to_old(const struct addr_map *map, uint64_t new_addr)
{
	const struct move_ref *ref = addr_map_find_new(map, new_addr);

	if (!ref)
		return follow_symbol(&map->new_symbols, new_addr);

	uint64_t within = new_addr - ref->addr;

	return ref->move->old_addr + (within < ref->move->old_length ? within : 0);
}
