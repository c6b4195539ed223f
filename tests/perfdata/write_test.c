// SPDX-License-Identifier: GPL-2.0-or-later
/* What the writer of perf.data wrote, as the reader sees it. */
#include <setjmp.h>

#include "lib/perfdata/recording.h"
#include "lib/perfdata/write.h"

#include <cmocka.h>

/* From Linux 6.4 a module's size includes its data, which lies elsewhere. */
static void overlapping_modules_keep_their_own_text(void **state)
{
	struct mapped_code modules[] = {
		{ .name = "newer", .start = 0xffffffffc0002000, .size = 0x8000 },
		{ .name = "older", .start = 0xffffffffc0000000, .size = 0x8000 },
	};
	const struct kernel_recording written = {
		.release = "7.3.0",
		.cpu = "test",
		.task = "test",
		.kernel = { .start = 0xffffffff81000000, .size = 0x1000000 },
		.modules = modules,
		.module_count = ARRAY_SIZE(modules),
	};
	const struct scan_options scan = { .jobs = 1, .max_samples = UINT64_MAX };
	CLEANUP(recording_close) struct recording read = { 0 };
	AUTO_FREE struct maps_cache *cache = xcalloc(1, sizeof(*cache));
	FILE *file = tmpfile();
	AUTO_FREE char *path = xasprintf("/dev/fd/%d", fileno(file));

	(void)state;
	perfdata_write(file, &written);
	assert_int_equal(fflush(file), 0);
	assert_null(recording_open(&read, path));
	assert_null(recording_scan(&read, &scan));
	fclose(file);
	for (size_t i = 0; i < ARRAY_SIZE(modules); i++) {
		const struct mapped_range *mapped =
			maps_find(&read.maps, cache, KERNEL_PID, UINT64_MAX, modules[i].start);

		assert_non_null(strstr(mapped->file->name, modules[i].name));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(overlapping_modules_keep_their_own_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
