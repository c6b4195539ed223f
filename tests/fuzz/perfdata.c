// SPDX-License-Identifier: GPL-2.0-or-later
/* perf.data, read as a file and through a pipe, and then converted. */
#include "kprof/convert/convert.h"
#include "kprof/convert/dump.h"
#include "tests/fuzz/fuzz.h"

#define PIPE_CAPACITY 4096

static void count_branch(void *count, const struct dumped_branch *branch)
{
	REQUIRE(branch->from.object && branch->to.object);
	++*(uint64_t *)count;
}

static bool dump(const char *path, uint64_t *count)
{
	CLEANUP(recording_close) struct recording recording = { 0 };

	return succeeded(recording_open(&recording, path)) &&
	       succeeded(dump_branches(&recording, count_branch, count));
}

static void dump_through_pipe(const uint8_t *data, size_t size)
{
	uint64_t count = 0;
	int ends[2];

	REQUIRE(pipe(ends) == 0 && write(ends[1], data, size) == (ssize_t)size);
	close(ends[1]);

	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", ends[0]);

	dump(path, &count);
	close(ends[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file(data, size);
	struct convert_options options = { .binary = fixture_kernel(),
					   .inputs = { &path, 1, 1 },
					   .jobs = 1,
					   .max_samples = UINT64_MAX,
					   .root = "/nonexistent",
					   .ignore_build_id = true };
	CLEANUP(conversion_deinit) struct conversion conversion = { 0 };
	uint64_t dumped = 0;

	if (size <= PIPE_CAPACITY)
		dump_through_pipe(data, size);
	if (!dump(path, &dumped) || !succeeded(convert(&conversion, &options)))
		return 0;
	/* convert cannot use more branches than dump listed. */
	REQUIRE(conversion.profile.fdata.kind == FDATA_SAMPLES ||
		conversion.stats.classes[CLASS_USED] <= dumped);
	REQUIRE(conversion.profile.fdata.records.len > 0);
	return 0;
}
