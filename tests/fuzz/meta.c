// SPDX-License-Identifier: GPL-2.0-or-later
/* Meta files: the short cut for kprof's own layout agrees with Jansson, and printing loses nothing.
 */
#include "lib/fdata/meta.h"
#include "tests/fuzz/fuzz.h"

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool parses_to(const struct meta *expected, uint64_t digest, const void *text, size_t size)
{
	CLEANUP(meta_deinit) struct meta meta = { 0 };
	uint64_t found;

	if (!succeeded(meta_parse(&meta, &found, text, size, "again")))
		return false;
	REQUIRE(found == digest && meta.functions.len == expected->functions.len);
	vec_for_each(function, &expected->functions) {
		const struct meta_function *copy = meta_find(&meta, function->name);

		REQUIRE(copy && copy->size == function->size && copy->hash == function->hash);
		REQUIRE(same_text(copy->file, function->file) &&
			same_text(copy->blocks, function->blocks));
	}
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(meta_deinit) struct meta meta = { 0 };
	AUTO_FREE char *spaced = xcalloc(size + 1, 1);
	AUTO_FREE char *printed = NULL;
	uint64_t digest = 0;
	bool valid = succeeded(meta_parse(&meta, &digest, data, size, "input"));

	/* A space at the end means nothing in JSON, and rules out the short cut. */
	*(char *)mempcpy(spaced, data, size) = ' ';
	REQUIRE(parses_to(&meta, digest, spaced, size + 1) == valid);
	if (!valid)
		return 0;

	FILE *stream = open_memstream(&printed, &size);

	meta_print(&meta, digest, stream);
	fclose(stream);
	REQUIRE(parses_to(&meta, digest, printed, size));
	return 0;
}
