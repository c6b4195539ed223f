/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The KASLR slide: an address at run time, minus the same address in vmlinux. */
#pragma once

#include "lib/elf/image.h"
#include "lib/perfdata/recording.h"

/* How a recording was tied to a binary, from the weakest evidence to the strongest. */
enum evidence {
	EVIDENCE_NONE,
	EVIDENCE_NAME,
	EVIDENCE_RELEASE,
	EVIDENCE_BUILD_ID,
};

const char *evidence_name(enum evidence evidence);

/* Refuses a recording that is shown to be of another kernel than @image. */
MUST_CHECK struct error *slide_check_kernel(const struct image *image,
					    const struct recording *recording,
					    enum evidence *evidence);

/* Whether a kernel like @image can be moved by @slide. */
bool slide_is_possible(const struct image *image, uint64_t slide);

/* Each refuses what gives no slide, or an impossible one. */
MUST_CHECK struct error *slide_from_recording(const struct image *image,
					      const struct recording *recording, uint64_t *slide);

struct kallsyms_slide {
	uint64_t slide;
	size_t agreeing, compared; /* global functions */
};

MUST_CHECK struct error *slide_from_kallsyms(const struct image *image, const char *path,
					     struct kallsyms_slide *result);
