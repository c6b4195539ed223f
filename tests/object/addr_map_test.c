// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/object/addr_map.h"

#include <cmocka.h>

#define START 0xffffffff81000100

/* Version 1, as released. Kernels in the field carry it, so it must always decode. */
/* clang-format off */
static const uint8_t version_1[] = {
	'K', 'P', 'R', 'O', 'F', 'M', 'A', 'P', 1, /* magic, version */
	2, 0xab, 0xcd, /* old build-id */
	1, /* functions */
	0x00, 0x01, 0x00, 0x81, 0xff, 0xff, 0xff, 0xff, /* address */
	8, 7, 6, 5, 4, 3, 2, 1, /* old hash */
	0x90, 0x01, 6, /* old size 144, moves */
	/* copy */ 0, 0, 4,
	/* inverted */ 2, 4, 2, 6, 14,
	/* copy */ 0, 14, 0x82, 0x01,
	/* copy */ 0, 6, 6,
	/* added */ 3, 14, 0, 5, 0,
	/* removed */ 4, 12, 2, 0, 14,
};

/* Version 2, likewise. */
static const uint8_t version_2[] = {
	'K', 'P', 'R', 'O', 'F', 'M', 'A', 'P', 2, 0, 1,
	0x00, 0x01, 0x00, 0x81, 0xff, 0xff, 0xff, 0xff,
	8, 7, 6, 5, 4, 3, 2, 1,
	20, 0x80, 0x20, 3, 5, /* old size, cold offset 4096, hot moves, all moves */
	/* copy */ 0, 0, 4,
	/* inverted */ 2, 4, 2, 6, 14,
	/* copy */ 0, 14, 6,
	/* copy */ 0, 6, 8,
	/* added */ 3, 14, 0, 5, 0,
};
/* clang-format on */

static void version_1_decodes_and_encodes_again(void **state)
{
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };
	AUTO_VEC byte_vec bytes = { 0 };

	(void)state;
	assert_null(addr_map_decode(&map, version_1, sizeof(version_1)));
	assert_int_equal(map.funcs.len, 1);
	assert_int_equal(map.funcs.at->old_hash, 0x0102030405060708);
	assert_int_equal(range_size(map.funcs.at->hot), 151);
	assert_int_equal(addr_map_to_new(&map, START + 15), START + 11);
	assert_int_equal(addr_map_to_new(&map, START + 6), START + 140);
	assert_int_equal(addr_map_to_new(&map, START + 12), START + 10);
	assert_int_equal(addr_map_find_old(&map, START + 12)->move->kind, MOVE_REMOVED);
	assert_int_equal(addr_map_to_old(&map, START + 141), START + 7);
	assert_int_equal(addr_map_to_old(&map, START + 146), START + 14);
	assert_int_equal(addr_map_to_old(&map, START + 151), START + 151);
	addr_map_encode(&map, &bytes);
	assert_int_equal(bytes.len, sizeof(version_1));
	assert_memory_equal(bytes.at, version_1, sizeof(version_1));
}

static void version_2_decodes(void **state)
{
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };
	(void)state;
	assert_null(addr_map_decode(&map, version_2, sizeof(version_2)));
	assert_int_equal(range_size(map.funcs.at->hot), 16);
	assert_int_equal(range_size(map.funcs.at->cold), 13);
	assert_int_equal(addr_map_to_new(&map, START + 14), START + 10);
	assert_int_equal(addr_map_to_new(&map, START + 7), START + 4097);
}

static void every_truncation_is_refused(void **state)
{
	(void)state;
	for (size_t size = 0; size < sizeof(version_1); size++) {
		CLEANUP(addr_map_deinit) struct addr_map map = { 0 };
		struct error *error = addr_map_decode(&map, version_1, size);

		assert_non_null(error);
		error_free(error);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_decodes_and_encodes_again),
		cmocka_unit_test(version_2_decodes),
		cmocka_unit_test(every_truncation_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
