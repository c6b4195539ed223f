// SPDX-License-Identifier: GPL-2.0-or-later
/* fdata: whatever parses keeps its digest through sorting, printing and parsing again. */
#include "lib/fdata/fdata.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(fdata_deinit) struct fdata first = { 0 };
	CLEANUP(fdata_deinit) struct fdata second = { 0 };
	AUTO_FREE char *text = NULL;
	size_t length;

	if (!succeeded(fdata_parse(&first, data, size, "input")))
		return 0;

	uint64_t digest = fdata_digest(&first);

	if (!succeeded(fdata_sort(&first)))
		return 0;

	FILE *stream = open_memstream(&text, &length);

	fdata_print(&first, stream);
	fclose(stream);
	REQUIRE(succeeded(fdata_parse(&second, text, length, "printed")));
	REQUIRE(second.kind == first.kind && second.bolted == first.bolted);
	REQUIRE(second.memory.len == first.memory.len && fdata_digest(&second) == digest);

	/* A profile that is used again has a cache. The first of these fills it for the second. */
	REQUIRE(succeeded(fdata_parse(&second, text, length, "printed")));
	REQUIRE(succeeded(fdata_parse(&second, data, size, "input")));
	REQUIRE(fdata_digest(&second) == digest);
	return 0;
}
