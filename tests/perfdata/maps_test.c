// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares the cached, indexed history of mappings with a simple model that tracks each page. */
#include <setjmp.h>

#include "lib/perfdata/maps.h"

#include <cmocka.h>

#define PIDS 3
#define PAGES 64
#define CHANGES 6000

struct step {
	uint32_t pid, parent;
	bool fork, exec;
	struct mapping mapping;
	uint64_t offsets[PIDS][PAGES]; /* after it; 0 where nothing is mapped */
};

/* For a long time the mappings stay in one half of the pages, as a JIT's do. */
static void make_step(struct step *step, size_t time, unsigned short *seed)
{
	long kind = nrand48(seed) % 600;
	uint64_t *offsets;

	*step = step[-1];
	step->pid = nrand48(seed) % PIDS;
	step->parent = (step->pid + 1) % PIDS;
	step->fork = kind == 0;
	step->exec = kind == 1;
	step->mapping.start = time / 1000 % 2 * 32 + nrand48(seed) % 28;
	step->mapping.size = nrand48(seed) % 4 + 1;
	step->mapping.offset = time * PAGES;
	offsets = step->offsets[step->pid];
	for (uint64_t page = 0; page < PAGES; page++) {
		if (step->fork || step->exec)
			offsets[page] = step->fork ? step->offsets[step->parent][page] : 0;
		else if (page - step->mapping.start < step->mapping.size)
			offsets[page] = step->mapping.offset + page - step->mapping.start;
	}
}

static struct error *add_step(struct maps *maps, const struct step *step, size_t time)
{
	if (step->fork)
		return maps_fork(maps, step->pid, time, step->parent);
	if (step->exec)
		return maps_exec(maps, step->pid, time);
	return maps_map(maps, step->pid, time, step->mapping, &(struct mapped_file){ .name = "a" });
}

static void any_order_of_changes_gives_the_right_answers(void **state)
{
	AUTO_FREE struct step *steps = xcalloc(CHANGES + 1, sizeof(*steps));
	AUTO_FREE struct maps_cache *cache = xcalloc(1, sizeof(*cache));
	CLEANUP(maps_deinit) struct maps maps = { 0 };
	unsigned short seed[3] = { 4, 5, 6 };

	(void)state;
	for (size_t time = 1; time <= CHANGES; time++)
		make_step(&steps[time], time, seed);
	for (size_t i = 0; i < CHANGES; i++) {
		size_t time = i * 7 % CHANGES + 1;

		assert_null(add_step(&maps, &steps[time], time));
		/* A reader of a pipe finalizes many times, and later changes may be older. */
		if (i % 500 == 0)
			maps_finalize(&maps);
	}
	maps_finalize(&maps);
	for (size_t i = 0; i < (size_t)25 * CHANGES; i++) {
		size_t time = i / 25 + nrand48(seed) % 2;
		uint32_t pid = nrand48(seed) % PIDS;
		uint64_t page = nrand48(seed) % PAGES;
		const struct mapped_range *range = maps_find(&maps, cache, pid, time, page);

		assert_int_equal(range->file ? page + range->bias : 0,
				 steps[time].offsets[pid][page]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_order_of_changes_gives_the_right_answers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
