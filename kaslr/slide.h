/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The KASLR slide: an address at run time, minus the same address in vmlinux. */
#pragma once

#include "lib/elf/image.h"
#include "lib/perfdata/recording.h"

/*
 * `perf inject --aslr` hides the slide by moving the kernel and its modules to 0xffff800010000000
 * and up (tools/perf/util/aslr.c). This is an address just below.
 */
#define REMAPPED_BASE 0xffff80000fe00000

static inline bool address_is_remapped(uint64_t address)
{
	return address - REMAPPED_BASE < 1U << 31;
}

/* How a recording was matched to a binary, from the weakest way to the strongest. */
enum matched_by {
	MATCHED_BY_NONE,
	MATCHED_BY_NAME,
	MATCHED_BY_RELEASE,
	MATCHED_BY_BUILD_ID,
};

const char *matched_by_name(enum matched_by matched_by);

/* Refuses a file that is not a kernel, of any architecture, with symbols. */
MUST_CHECK struct error *slide_require_kernel(const struct image *image);

/* Refuses a recording that is shown to be of another kernel than @image. */
MUST_CHECK struct error *slide_check_kernel(const struct image *image,
					    const struct recording *recording,
					    enum matched_by *matched_by);

/* Whether a kernel like @image can be moved by @slide. */
bool slide_is_possible(const struct image *image, uint64_t slide);

/* Each of these refuses an input that gives no slide, or an impossible one. */
MUST_CHECK struct error *slide_from_recording(const struct image *image,
					      const struct recording *recording, uint64_t *slide);

/* Opens and reads @recording, checks that it is of @image, and leaves any warnings in it. */
MUST_CHECK struct error *slide_from_file(const struct image *image, struct recording *recording,
					 const char *path, unsigned int jobs, uint64_t *slide,
					 enum matched_by *matched_by);

struct kallsyms_slide {
	uint64_t slide;
	size_t agreeing, compared; /* global functions */
};

MUST_CHECK struct error *slide_from_kallsyms(const struct image *image, const char *path,
					     struct kallsyms_slide *result);
