// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/addr_ranges.h"

struct piece {
	uint64_t addr; /* old */
	const struct move *move;
};

/*
 * A cold part is listed too, as a function with no old code. That takes its addresses away from
 * whatever described the reserved text.
 */
struct motion_function {
	uint64_t addr, old_end;
	uint64_t new_end; /* of the part at @addr */
	VEC(struct piece) pieces, jumps;
};

void motion_init(struct motion *motion, const struct code_map *map)
{
	*motion = (struct motion){ 0 };
	vec_for_each(moved, &map->functions) {
		struct motion_function function = { .addr = moved->addr,
						    .old_end = moved->addr + moved->old_size,
						    .new_end = moved->addr + moved->new_size };

		vec_for_each(move, &moved->moves) {
			struct piece piece = { moved->addr + move->old_offset, move };

			if (move->kind == MOVE_ADDED)
				vec_push(&function.jumps, piece);
			else
				vec_push(&function.pieces, piece);
		}
		vec_sort_by_key(&function.pieces);
		vec_sort_by_key(&function.jumps);
		vec_push(&motion->functions, function);

		uint64_t cold = moved->addr + moved->cold_offset;

		if (moved->cold_size)
			vec_push(&motion->functions,
				 (struct motion_function){ .addr = cold,
							   .old_end = cold,
							   .new_end = cold + moved->cold_size });
	}
	vec_sort_by_key(&motion->functions);
}

void motion_deinit(struct motion *motion)
{
	vec_for_each(function, &motion->functions) {
		vec_free(&function->pieces);
		vec_free(&function->jumps);
	}
	vec_free(&motion->functions);
}

static uint64_t footprint_end(const struct motion_function *function)
{
	return MAX(function->old_end, function->new_end);
}

/* The index of the first function whose footprint ends after @addr. */
static size_t first_after(const struct motion *motion, uint64_t addr)
{
	const struct motion_function *function = vec_floor(&motion->functions, addr);

	if (!function)
		return 0;
	return function - motion->functions.at + (addr >= footprint_end(function));
}

bool motion_touches(const struct motion *motion, uint64_t begin, uint64_t end)
{
	size_t index = first_after(motion, begin);

	return begin <= end && index < motion->functions.len &&
	       motion->functions.at[index].addr < MAX(end, begin + 1);
}

static struct span span_of(const struct motion_function *function, const struct piece *piece,
			   enum span_kind kind)
{
	uint64_t addr = function->addr + piece->move->new_offset;

	return (struct span){ addr, addr + piece->move->new_length, piece->addr, kind };
}

static void add_moved(span_vec *spans, const struct motion_function *function, uint64_t begin,
		      uint64_t end)
{
	const struct piece *first = vec_floor(&function->pieces, begin);

	vec_for_range(piece, &function->pieces, first ? first->addr : begin, end) {
		uint64_t from = MAX(begin, piece->addr);
		uint64_t to = MIN(end, piece->addr + piece->move->old_length);
		struct span span = span_of(function, piece, SPAN_BRANCH);

		if (piece->move->kind == MOVE_COPY && from < to)
			vec_push(spans,
				 (struct span){ span.addr + (from - piece->addr),
						span.addr + (to - piece->addr), from, SPAN_BYTES });
		else if (piece->move->kind != MOVE_REMOVED && piece->addr >= begin)
			vec_push(spans, span);
	}
	vec_for_range(jump, &function->jumps, begin, end)
		vec_push(spans, span_of(function, jump, SPAN_JUMP));
}

static void add_unmoved(span_vec *spans, uint64_t begin, uint64_t end, enum span_kind kind)
{
	if (begin < end)
		vec_push(spans, (struct span){ begin, end, begin, kind });
}

static int compare_spans(const void *a, const void *b)
{
	return COMPARE(((const struct span *)a)->addr, ((const struct span *)b)->addr);
}

void motion_spans(const struct motion *motion, uint64_t begin, uint64_t end, span_vec *spans)
{
	uint64_t at = begin;

	spans->len = 0;
	for (size_t i = first_after(motion, begin);
	     i < motion->functions.len && motion->functions.at[i].addr < end; i++) {
		const struct motion_function *function = &motion->functions.at[i];

		add_unmoved(spans, at, function->addr, SPAN_BYTES);
		add_moved(spans, function, begin, end);
		/* A range over many functions, such as a unit's, stays in one piece. */
		if (begin <= function->addr && end > function->old_end)
			add_unmoved(spans, function->new_end, function->old_end, SPAN_PADDING);
		at = footprint_end(function);
	}
	add_unmoved(spans, at, end, SPAN_BYTES);
	vec_sort(spans, compare_spans);
}

static const struct motion_function *function_holding(const struct motion *motion, uint64_t addr)
{
	const struct motion_function *function = vec_floor(&motion->functions, addr);

	return function && addr < function->old_end ? function : NULL;
}

uint64_t motion_start(const struct motion *motion, uint64_t addr)
{
	const struct motion_function *function = function_holding(motion, addr);

	if (!function || addr == function->addr)
		return addr;
	for (size_t hops = 0; hops < function->pieces.len && addr < function->old_end; hops++) {
		const struct piece *piece = vec_floor(&function->pieces, addr);

		if (!piece)
			break;

		const struct move *move = piece->move;

		if (move->kind != MOVE_REMOVED)
			return function->addr + move->new_offset +
			       (move->kind == MOVE_COPY ? addr - piece->addr : 0);
		addr = move->old_target ? function->addr + move->old_target :
					  piece->addr + move->old_length;
	}
	return function->new_end;
}

uint64_t motion_end(const struct motion *motion, uint64_t addr)
{
	const struct motion_function *function = function_holding(motion, addr - 1);
	const struct piece *piece = function ? vec_floor(&function->pieces, addr - 1) : NULL;

	if (!piece)
		return addr;
	if (piece->move->kind == MOVE_REMOVED)
		return motion_start(motion, addr - 1);

	struct span span = span_of(function, piece, SPAN_BRANCH);

	return piece->move->kind == MOVE_COPY ? span.addr + (addr - piece->addr) : span.end;
}
