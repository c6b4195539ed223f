// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <unistd.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/output.h"
#include "lib/base/process.h"
#include "lib/base/scratch.h"
#include "lib/base/strmap.h"
#include "lib/base/text.h"
#include "lib/base/vec.h"

#include <cmocka.h>

struct item {
	uint64_t addr;
	size_t order;
};

static void sorting_by_key_is_stable(void **state)
{
	AUTO_VEC VEC(struct item) items = { 0 };

	(void)state;
	for (size_t i = 0; i < 5000; i++)
		vec_push(&items, (struct item){ (i * 7919 % 97) * 0x0101010101010101, i });
	vec_sort_by_key(&items);
	for (size_t i = 1; i < items.len; i++)
		assert_true(items.at[i - 1].addr < items.at[i].addr ||
			    (items.at[i - 1].addr == items.at[i].addr &&
			     items.at[i - 1].order < items.at[i].order));
}

static void searches_find_the_right_neighbour(void **state)
{
	AUTO_VEC VEC(struct item) items = { 0 };

	(void)state;
	assert_null(vec_floor(&items, 5));
	vec_push(&items, (struct item){ 10, 0 });
	vec_push(&items, (struct item){ 20, 1 });
	vec_push(&items, (struct item){ 20, 2 });
	assert_null(vec_floor(&items, 9));
	assert_null(vec_find(&items, 15));
	assert_ptr_equal(vec_floor(&items, 19), &items.at[0]);
	assert_ptr_equal(vec_find(&items, 20), &items.at[1]);
	assert_ptr_equal(vec_floor(&items, UINT64_MAX), &items.at[2]);
}

static void a_string_map_survives_growing(void **state)
{
	CLEANUP(strmap_deinit) struct strmap map = { 0 };
	static char names[1000][8];

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		snprintf(names[i], sizeof(names[i]), "f%zu", i);
		*strmap_put(&map, names[i]) = i;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_int_equal(*strmap_get(&map, names[i]), i);
	assert_null(strmap_get(&map, "f1000"));
}

static void a_cursor_never_passes_its_end(void **state)
{
	struct cursor cursor = cursor_over("\x01\x02\x03", 3);

	(void)state;
	assert_int_equal(cursor_u16(&cursor), 0x201);
	assert_false(cursor.overrun);
	assert_null(cursor_take(&cursor, 1ULL << 63, 2));
	assert_true(cursor.overrun);
	assert_int_equal(cursor_u8(&cursor), 0);
}

static void printable_text_keeps_utf8_and_escapes_the_rest(void **state)
{
	AUTO_FREE char *text = text_printable("caf\xc3\xa9\n\x1b\xc2\x9b\xff\xe2\x82");

	(void)state;
	assert_string_equal(text, "caf\xc3\xa9\\x0a\\x1b\\xc2\\x9b\\xff\\xe2\\x82");
}

static void an_output_appears_only_when_committed(void **state)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };
	CLEANUP(input_close) struct input input = { 0 };
	struct output output;

	(void)state;
	assert_null(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "file");

	assert_null(file_write(path, 0666, "old", 3));
	assert_null(output_open(&output, path, 0666));
	fputs("never finished", output.stream);
	assert_null(output_flush(&output));
	output_close(&output);
	assert_null(input_open(&input, path, 100));
	assert_int_equal(input.size, 3);
	assert_memory_equal(input.data, "old", 3);
}

static void arguments_reach_a_program_as_they_are(void **state)
{
	const char *argv[] = { "/bin/sh", "-c", "printf %s \"$0\"; exit 3", "$(a b);", NULL };
	AUTO_FREE char *output = NULL;
	int status = 0;

	(void)state;
	assert_null(process_run(argv, &output, &status));
	assert_string_equal(output, "$(a b);");
	assert_int_equal(status, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sorting_by_key_is_stable),
		cmocka_unit_test(searches_find_the_right_neighbour),
		cmocka_unit_test(a_string_map_survives_growing),
		cmocka_unit_test(a_cursor_never_passes_its_end),
		cmocka_unit_test(printable_text_keeps_utf8_and_escapes_the_rest),
		cmocka_unit_test(an_output_appears_only_when_committed),
		cmocka_unit_test(arguments_reach_a_program_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
