// SPDX-License-Identifier: GPL-2.0-or-later
/* kallsyms: a slide is given only if it is possible and many symbols agree on it. */
#include "kaslr/slide.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct image image;
	struct kallsyms_slide found;

	if (!image.path)
		REQUIRE(succeeded(image_open(&image, fixture_kernel())));
	if (succeeded(slide_from_kallsyms(&image, as_file(data, size), &found)))
		REQUIRE(found.slide % (2 << 20) == 0 && found.agreeing >= 16);
	return 0;
}
