// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/profile/histogram.h"

#include <cmocka.h>

#define KEYS 20000

static void add_to_totals(uint64_t *totals, const struct histogram_slot *slot)
{
	assert_int_equal(slot->wide % KEYS, slot->wide);
	totals[2 * slot->wide + slot->narrow] += slot->count;
}

static uint64_t *totals_of(const struct histogram *histogram)
{
	uint64_t *totals = xcalloc(2 * KEYS, sizeof(*totals));

	for (size_t i = 0; i <= histogram->mask; i++)
		add_to_totals(totals, &histogram->slots[i]);
	vec_for_each(slot, &histogram->full)
		add_to_totals(totals, slot);
	return totals;
}

static void counts_match_a_plain_array(void **state)
{
	AUTO_FREE uint64_t *expected = xcalloc(2 * KEYS, sizeof(*expected));
	unsigned short seed[3] = { 1, 2, 3 };
	struct histogram histograms[2];

	(void)state;
	histogram_init(&histograms[0]);
	histogram_init(&histograms[1]);
	for (int i = 0; i < 300000; i++) {
		uint64_t range = nrand48(seed) % KEYS + 1;
		struct histogram_key key = { nrand48(seed) % range, i % 2 };

		histogram_increment(&histograms[i % 5 != 0], key);
		expected[2 * key.wide + key.narrow]++;
	}
	histogram_absorb(&histograms[0], &histograms[1]);

	AUTO_FREE uint64_t *totals = totals_of(&histograms[0]);

	assert_memory_equal(totals, expected, 2 * KEYS * sizeof(*expected));
	histogram_deinit(&histograms[0]);
}

static void a_count_can_pass_32_bits(void **state)
{
	CLEANUP(histogram_deinit) struct histogram histogram;
	struct histogram_key key = { 7, 1 };

	(void)state;
	histogram_init(&histogram);
	histogram_add(&histogram, key, UINT32_MAX - 1);
	for (int i = 0; i < 5; i++)
		histogram_increment(&histogram, key);

	AUTO_FREE uint64_t *totals = totals_of(&histogram);

	assert_int_equal(totals[15], (uint64_t)UINT32_MAX + 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_match_a_plain_array),
		cmocka_unit_test(a_count_can_pass_32_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
