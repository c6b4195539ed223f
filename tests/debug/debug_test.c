// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/debug/update.h"

#include <cmocka.h>

#define START 0xffffffff81000100
#define COLD 0x10000

/* Offsets from START. */
struct range {
	int64_t begin, end;
	uint64_t begin_view, end_view;
};

#define RANGES(...) (struct range[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct range[]){ __VA_ARGS__ }))
#define RANGE(from, to)                      \
	{                                    \
		.begin = (from), .end = (to) \
	}

/* Of 40 bytes, 0..10 stay, the branch at 10 grows, 22..40 follow it, and 12..20 go to the cold
 * part. */
static struct move moves[] = {
	{ .kind = MOVE_COPY, .old_length = 10, .new_length = 10 },
	{ MOVE_INVERTED, 10, 2, 10, 6, 22 },
	{ MOVE_COPY, 22, 18, 16, 18, 0 },
	{ MOVE_COPY, 12, 8, COLD, 8, 0 },
	{ MOVE_ADDED, 30, 0, COLD + 8, 5, 0 },
	{ MOVE_REMOVED, 20, 2, COLD + 13, 0, 30 },
};

static struct motion motion;

static int set_up(void **state)
{
	struct moved_function function = { .addr = START,
					   .old_size = 40,
					   .new_size = 34,
					   .cold_offset = COLD,
					   .cold_size = 13,
					   .moves = { moves, ARRAY_SIZE(moves), 0 } };

	(void)state;
	motion_init(&motion, &(struct code_map){ .functions = { &function, 1, 0 } });
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	motion_deinit(&motion);
	return 0;
}

static void expect(typeof(ranges_translate) *translate, const struct range *from, size_t from_count,
		   const struct range *to, size_t to_count)
{
	AUTO_VEC dwarf_list old = { 0 };
	AUTO_VEC dwarf_list new = { 0 };

	for (size_t i = 0; i < from_count; i++)
		vec_push(&old, (struct list_entry){ .begin = START + from[i].begin,
						    .end = START + from[i].end,
						    .begin_view = from[i].begin_view,
						    .end_view = from[i].end_view });
	translate(&motion, &old, &new);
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
	assert_int_equal(motion_start(&motion, START + 20), START + 24);
	expect(ranges_translate, RANGES(RANGE(20, 22)), RANGES(RANGE(24, 24)));
}

static void a_return_address_follows_its_call(void **state)
{
	(void)state;
	assert_int_equal(motion_end(&motion, START + 20), START + COLD + 8);
	assert_int_equal(motion_end(&motion, START + 40), START + 34);
	assert_int_equal(motion_end(&motion, START), START);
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
