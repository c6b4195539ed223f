// SPDX-License-Identifier: GPL-2.0-or-later
/* Meta files: whatever parses is the same after printing and parsing again. */
#include "lib/fdata/meta.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(meta_deinit) struct meta first = { 0 };
	CLEANUP(meta_deinit) struct meta second = { 0 };
	AUTO_FREE char *text = NULL;
	uint64_t digest, again;
	size_t length;

	if (!succeeded(meta_parse(&first, &digest, data, size, "input")))
		return 0;

	FILE *stream = open_memstream(&text, &length);

	meta_print(&first, digest, stream);
	fclose(stream);
	REQUIRE(succeeded(meta_parse(&second, &again, text, length, "printed")));
	REQUIRE(again == digest && second.functions.len == first.functions.len);
	vec_for_each(function, &first.functions) {
		const struct meta_function *copy = meta_find(&second, function->name);

		REQUIRE(copy && copy->size == function->size && copy->hash == function->hash);
	}
	return 0;
}
