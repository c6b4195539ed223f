// SPDX-License-Identifier: GPL-2.0-or-later
/* A damaged kernel, through check and through both sides of verify. */
#include "kprof/check/check.h"
#include "kprof/check/predict.h"
#include "kprof/object/kernel.h"
#include "kprof/verify/verify.h"
#include "tests/fuzz/fuzz.h"

static void check(const struct object *kernel)
{
	CLEANUP(check_deinit) struct check result = { 0 };
	CLEANUP(safety_deinit) struct safety safety = { 0 };
	size_t skipped;

	check_tables(&result, kernel);
	predict_bolt(&result.findings, kernel, &(struct bolt){ 0 }, NULL);
	REQUIRE(succeeded(skip_list_write(kernel, NULL, "/dev/null", &skipped)));
	vec_for_each(table, &result.tables) {
		CLEANUP(dump_deinit) struct dump dump = { 0 };

		succeeded(dump_table(&dump, kernel, table->name));
	}
	safety_init(&safety, kernel);
	vec_for_each(function, &kernel->symtab.functions) {
		CLEANUP(func_deinit) struct func func = { 0 };
		uint64_t end = capacity_end(&safety, function);

		REQUIRE(end - function->addr <= function->max_size);
		func_load(&func, kernel, function);
		REQUIRE(code_skip_reason(&safety, &func, end) || func.decoded);
	}
}

static void verify(const struct object *before, const struct object *after)
{
	CLEANUP(verification_deinit) struct verification result = { 0 };

	succeeded(verify_images(&result, &before->image, &after->image));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct object original;
	CLEANUP(object_close) struct object kernel = { 0 };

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
