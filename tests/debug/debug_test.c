// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/debug/update.h"

#include <cmocka.h>

#define START 0xffffffff81000100
#define COLD 0x10000

/* Offsets from START. */
struct offsets {
	int64_t begin, end;
	uint64_t begin_view, end_view;
};

#define RANGES(...) \
	(struct offsets[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct offsets[]){ __VA_ARGS__ }))
#define RANGE(from, to)                      \
	{                                    \
		.begin = (from), .end = (to) \
	}

/* Of 40 bytes, 0..10 stay, the branch at 10 grows, 22..40 follow it, and 12..20 go to the cold
 * part. */
static const struct move moves[] = {
	{ .kind = MOVE_COPY, .old_addr = START, .old_length = 10, .new_length = 10 },
	{ MOVE_INVERTED, 2, 6, START + 10, .old_target = START + 22 },
	{ MOVE_COPY, 18, 18, .old_addr = START + 22 },
	{ MOVE_COPY, 8, 8, .old_addr = START + 12 },
	{ MOVE_ADDED, 0, 5, .old_addr = START + 30 },
	{ MOVE_REMOVED, 2, 0, START + 20, .old_target = START + 30 },
};

#define HOT_MOVES 3

static struct addr_map map;

static int set_up(void **state)
{
	struct moved_func func = moved_func_at(START, 40);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(moves); i++) {
		if (i == HOT_MOVES)
			func.cold = (struct range){ START + COLD, START + COLD };
		moved_func_add(&func, moves[i]);
	}
	vec_push(&map.funcs, func);
	addr_map_index(&map);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	addr_map_deinit(&map);
	return 0;
}

static void expect(typeof(ranges_translate) *translate, const struct offsets *from,
		   size_t from_count, const struct offsets *to, size_t to_count)
{
	AUTO_VEC dwarf_list old = { 0 };
	AUTO_VEC dwarf_list new = { 0 };

	for (size_t i = 0; i < from_count; i++)
		vec_push(&old, (struct list_entry){ .begin = START + from[i].begin,
						    .end = START + from[i].end,
						    .begin_view = from[i].begin_view,
						    .end_view = from[i].end_view });
	translate(&map, &old, &new);
	assert_int_equal(new.len, to_count);
	for (size_t i = 0; i < to_count; i++) {
		assert_int_equal(new.at[i].begin - START, to[i].begin);
		assert_int_equal(new.at[i].end - START, to[i].end);
		assert_int_equal(new.at[i].begin_view, to[i].begin_view);
		assert_int_equal(new.at[i].end_view, to[i].end_view);
	}
}

static void a_function_shrinks_but_its_unit_keeps_the_padding(void **state)
{
	(void)state;
	expect(ranges_translate, RANGES(RANGE(0, 40)),
	       RANGES(RANGE(0, 34), RANGE(COLD, COLD + 13)));
	expect(ranges_translate, RANGES(RANGE(-16, 64)),
	       RANGES(RANGE(-16, 64), RANGE(COLD, COLD + 13)));
}

static void the_reserved_text_gives_up_the_cold_part(void **state)
{
	(void)state;
	expect(ranges_translate, RANGES(RANGE(COLD - 8, COLD + 64)),
	       RANGES(RANGE(COLD - 8, COLD), RANGE(COLD + 13, COLD + 64)));
}

static void the_entry_point_stays_first(void **state)
{
	(void)state;
	expect(ranges_translate, RANGES(RANGE(12, 26)),
	       RANGES(RANGE(COLD, COLD + 8), RANGE(16, 20)));
	expect(ranges_translate, RANGES(RANGE(22, 26), RANGE(4, 12)),
	       RANGES(RANGE(16, 20), RANGE(4, 16)));
	/* GCC marks one with an empty range, which here comes to touch the other. */
	expect(ranges_translate, RANGES(RANGE(22, 22), RANGE(4, 12)),
	       RANGES(RANGE(16, 16), RANGE(4, 16)));
}

static void a_removed_jump_stands_for_its_target(void **state)
{
	(void)state;
	assert_int_equal(addr_map_to_new(&map, START + 20), START + 24);
	expect(ranges_translate, RANGES(RANGE(20, 22)), RANGES(RANGE(24, 24)));
}

static void a_return_address_follows_its_call(void **state)
{
	(void)state;
	assert_int_equal(addr_map_end_to_new(&map, START + 20), START + COLD + 8);
	assert_int_equal(addr_map_end_to_new(&map, START + 40), START + 34);
	assert_int_equal(addr_map_end_to_new(&map, START), START);
}

static void a_view_holds_only_where_its_address_went(void **state)
{
	(void)state;
	expect(locations_translate, RANGES({ 14, 26, 2, 3 }),
	       RANGES({ 16, 20, 0, 3 }, { COLD + 2, COLD + 8, 2, 0 }));
	expect(locations_translate, RANGES({ 4, 12, 1, 5 }), RANGES({ 4, 16, 1, 0 }));
	expect(locations_translate, RANGES({ 12, 12, 1, 2 }), RANGES({ COLD, COLD, 1, 2 }));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_shrinks_but_its_unit_keeps_the_padding),
		cmocka_unit_test(the_reserved_text_gives_up_the_cold_part),
		cmocka_unit_test(the_entry_point_stays_first),
		cmocka_unit_test(a_removed_jump_stands_for_its_target),
		cmocka_unit_test(a_return_address_follows_its_call),
		cmocka_unit_test(a_view_holds_only_where_its_address_went),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
