// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>

#include "kprof/convert/tally.h"

#include <cmocka.h>

#define KEYS 20000

static void add_to_totals(uint64_t *totals, const struct tally_slot *slot)
{
	assert_int_equal(slot->wide % KEYS, slot->wide);
	totals[2 * slot->wide + slot->narrow] += slot->count;
}

static uint64_t *totals_of(const struct tally *tally)
{
	uint64_t *totals = xcalloc(2 * KEYS, sizeof(*totals));

	for (size_t i = 0; i <= tally->mask; i++)
		add_to_totals(totals, &tally->slots[i]);
	vec_for_each(slot, &tally->full)
		add_to_totals(totals, slot);
	return totals;
}

static void counts_match_a_plain_array(void **state)
{
	AUTO_FREE uint64_t *expected = xcalloc(2 * KEYS, sizeof(*expected));
	unsigned short seed[3] = { 1, 2, 3 };
	struct tally tallies[2];

	(void)state;
	tally_init(&tallies[0]);
	tally_init(&tallies[1]);
	for (int i = 0; i < 300000; i++) {
		uint64_t range = nrand48(seed) % KEYS + 1;
		struct tally_key key = { nrand48(seed) % range, i % 2 };

		tally_increment(&tallies[i % 5 != 0], key);
		expected[2 * key.wide + key.narrow]++;
	}
	tally_absorb(&tallies[0], &tallies[1]);

	AUTO_FREE uint64_t *totals = totals_of(&tallies[0]);

	assert_memory_equal(totals, expected, 2 * KEYS * sizeof(*expected));
	tally_deinit(&tallies[0]);
}

static void a_count_can_pass_32_bits(void **state)
{
	CLEANUP(tally_deinit) struct tally tally;
	struct tally_key key = { 7, 1 };

	(void)state;
	tally_init(&tally);
	tally_add(&tally, key, UINT32_MAX - 1);
	for (int i = 0; i < 5; i++)
		tally_increment(&tally, key);

	AUTO_FREE uint64_t *totals = totals_of(&tally);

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
