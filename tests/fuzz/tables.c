// SPDX-License-Identifier: GPL-2.0-or-later
/* A damaged kernel, through check and through both sides of verify. */
#include "kprof/check/check.h"
#include "kprof/check/predict.h"
#include "kprof/verify/verify.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct kernel *kernel)
{
	CLEANUP(check_deinit) struct check result = { 0 };
	size_t skipped;

	check_tables(&result, kernel);
	forecast(&result.findings, kernel, &(struct bolt){ 0 }, NULL);
	REQUIRE(succeeded(skip_list_write(kernel, NULL, "/dev/null", &skipped)));
	vec_for_each(table, &result.tables) {
		CLEANUP(dump_deinit) struct dump dump = { 0 };

		succeeded(dump_table(&dump, kernel, table->name));
	}
	vec_for_each(function, &kernel->functions.list) {
		CLEANUP(body_deinit) struct body body;
		uint64_t end = room_end(kernel, function);

		REQUIRE(end - function->addr <= function->max_size);
		body_init(&body, kernel, function);
		REQUIRE(body_obstacle(&body, end) || body.whole);
	}
}

static void verify(const struct kernel *before, const struct kernel *after)
{
	CLEANUP(verification_deinit) struct verification result = { 0 };

	succeeded(verify_kernels(&result, before, after));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct kernel original;
	CLEANUP(kernel_close) struct kernel kernel = { 0 };

	if (!original.text) {
		AUTO_FREE char *path = xasprintf("%s.tables", fixture_kernel());

		REQUIRE(succeeded(kernel_open(&original, path)));
	}
	if (!succeeded(image_adopt(&kernel.image, "input", xmemdup(data, size), size)) ||
	    !succeeded(kernel_load(&kernel)))
		return 0;
	check(&kernel);
	verify(&original, &kernel);
	verify(&kernel, &original);
	return 0;
}
