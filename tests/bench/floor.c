// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * floor RECORDING: the least that a conversion must do, as a yardstick. It counts the distinct
 * (source, target, end of run) triples on two threads, checks nothing and writes no profile. It
 * reads only what make-recording writes by default, with fewer than SLOTS triples.
 */
#include <err.h>
#include <stdio.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"
#include "lib/base/parallel.h"
#include "lib/base/vec.h"

#define THREADS 2
#define SLOT_BITS 17
#define SLOTS (1 << SLOT_BITS)
#define RECORD_SAMPLE 9
#define DEPTH_OFFSET 48

typedef VEC(const uint8_t *) sample_vec;

struct slot {
	uint64_t from, to, end, count;
};

static void count(void *context, unsigned int thread)
{
	const sample_vec *samples = context;
	AUTO_FREE struct slot *slots = xcalloc(SLOTS, sizeof(*slots));
	size_t used = 0;

	for (size_t i = thread * samples->len / THREADS; i < (thread + 1) * samples->len / THREADS;
	     i++) {
		const uint8_t *entry = samples->at[i] + DEPTH_OFFSET + 8;

		for (uint64_t left = load_u64(entry - 8), end = 0; left; left--, entry += 24) {
			uint64_t from = load_u64(entry), to = load_u64(entry + 8);
			size_t at = (from ^ to << 21 ^ end << 42) * 0x9e3779b97f4a7c15 >>
				    (64 - SLOT_BITS);

			while (slots[at].count && (slots[at].from != from || slots[at].to != to ||
						   slots[at].end != end))
				at = (at + 1) % SLOTS;
			if (!slots[at].count++) {
				slots[at] = (struct slot){ from, to, end, 1 };
				if (++used == SLOTS)
					errx(2, "too many distinct triples");
			}
			end = from;
		}
	}
	printf("%zu distinct\n", used);
}

int main(int argc, char **argv)
{
	static struct input file;
	static sample_vec samples;

	if (argc != 2 || input_open(&file, argv[1], SIZE_MAX))
		errx(2, "usage: floor RECORDING");

	const uint8_t *at = file.data + load_u64(file.data + 40),
		      *end = at + load_u64(file.data + 48);

	for (; at < end; at += load_u16(at + 6))
		if (load_u32(at) == RECORD_SAMPLE)
			vec_push(&samples, at);
	parallel_run(THREADS, count, &samples);
	return 0;
}
