// SPDX-License-Identifier: GPL-2.0-or-later
/* Meta files: printing one loses nothing, and neither does skipping the lines already seen. */
#include "lib/fdata/meta.h"
#include "tests/fuzz/fuzz.h"

static void require_same(const struct meta *expected, uint64_t digest, const void *text,
			 size_t size, struct seen_texts *seen)
{
	CLEANUP(meta_deinit) struct meta meta = { 0 };
	uint64_t found;

	REQUIRE(succeeded(meta_parse(&meta, &found, text, size, "again", seen)));
	REQUIRE(found == digest);
	REQUIRE(meta.functions.len + meta.seen_functions == expected->functions.len);
	/* Every line but the last ends with a comma, and so can be skipped. */
	REQUIRE(!seen || meta.functions.len <= 1);
	vec_for_each(copy, &meta.functions) {
		const struct meta_function *function = meta_find(expected, copy->name);

		REQUIRE(function && copy->size == function->size && copy->hash == function->hash);
		REQUIRE(same_text(copy->file, function->file) &&
			same_text(copy->blocks, function->blocks));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(meta_deinit) struct meta meta = { 0 };
	CLEANUP(seen_deinit) struct seen_texts seen = { 0 };
	AUTO_FREE char *printed = NULL;
	uint64_t digest = 0;

	if (!succeeded(meta_parse(&meta, &digest, data, size, "input", NULL)))
		return 0;

	FILE *stream = open_memstream(&printed, &size);

	meta_print(&meta, digest, stream);
	fclose(stream);
	require_same(&meta, digest, printed, size, NULL);
	meta_add_to_seen(&meta, &seen);
	require_same(&meta, digest, printed, size, &seen);
	return 0;
}
