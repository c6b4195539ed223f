// SPDX-License-Identifier: GPL-2.0-or-later
/* Pre-aggregated text: every function that the profile names has its hash in the meta file. */
#include "kprof/convert/convert.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = as_file(data, size);
	struct convert_options options = { .binary = fixture_kernel(),
					   .inputs = { &path, 1, 1 },
					   .jobs = 1,
					   .max_samples = UINT64_MAX,
					   .preaggregated = true };
	CLEANUP(conversion_deinit) struct conversion conversion = { 0 };
	const struct profile *profile = &conversion.profile;

	if (!succeeded(convert(&conversion, &options)))
		return 0;
	vec_for_each(record, &profile->fdata.records) {
		REQUIRE(!record->from.symbol ||
			meta_find(&profile->meta, fdata_name(&profile->fdata, record->from)));
		REQUIRE(!record->to.symbol ||
			meta_find(&profile->meta, fdata_name(&profile->fdata, record->to)));
	}
	return 0;
}
