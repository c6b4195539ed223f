// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * TARGET RUNS SEED-FILE...: a main() for the fuzz targets that needs no libFuzzer. It tries the
 * seeds and then RUNS damaged copies, the same ones every time, and prints how many it tried.
 */
#include <err.h>
#include <stdio.h>

#include "lib/base/file.h"
#include "tests/fuzz/fuzz.h"

static size_t below(unsigned short *state, size_t limit)
{
	return nrand48(state) % limit;
}

/* Returns the new size, which is at least 1. */
static size_t damage(unsigned short *state, uint8_t *bytes, size_t size)
{
	static const uint64_t edges[] = { 0,	     1,		 8,	    0x7f,      0xffff,
					  INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX };
	size_t at = below(state, size), from = below(state, size), length = below(state, 32) + 1;

	switch (below(state, 8)) {
	case 0:
		return at + 1;
	case 1:
	case 2:
		memmove(bytes + at, bytes + from, MIN(length, size - MAX(at, from)));
		return size;
	case 3:
	case 4:
		at -= at % 2;
		memcpy(bytes + at, &edges[below(state, ARRAY_SIZE(edges))],
		       MIN((size_t)1 << length % 4, size - at));
		return size;
	default:
		bytes[at] ^= 1 << length % 8;
		return size;
	}
}

int main(int argc, char **argv)
{
	unsigned short state[3] = { 1, 2, 3 };
	size_t seeds = argc > 2 ? argc - 2 : 0, tried = 0;

	if (!seeds)
		errx(2, "usage: %s RUNS SEED-FILE...", argv[0]);
	for (size_t runs = strtoul(argv[1], NULL, 10) + seeds; tried < runs; tried++) {
		CLEANUP(input_close) struct input seed = { 0 };
		const char *path = argv[2 + tried % seeds];

		if (!succeeded(input_open(&seed, path, 1 << 20)) || !seed.size)
			errx(2, "%s: cannot be a seed", path);

		AUTO_FREE uint8_t *bytes = xmemdup(seed.data, seed.size);
		size_t size = seed.size;

		for (size_t count = tried < seeds ? 0 : below(state, 4) + 1; count; count--)
			size = damage(state, bytes, size);

		AUTO_FREE uint8_t *exact = xmemdup(bytes, size);

		LLVMFuzzerTestOneInput(exact, size);
	}
	printf("%zu\n", tried);
	return 0;
}
