/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which unit each address of a recording is in. Units are loaded as the scan first meets them. */
#pragma once

#include <pthread.h>

#include "kprof/report/view.h"
#include "lib/perfdata/recording.h"

/* Where the kernel's own code ran. */
struct kernel_range {
	const struct unit *unit; /* NULL until it is known */
	uint64_t first, size;
	uint64_t slide; /* a run-time address minus the unit's */
};

struct atlas {
	struct view *view;
	const struct view_options *options;
	const struct recording *recording;
	struct unit *unmapped_kernel, *unmapped_user;

	pthread_mutex_t lock; /* for the view, and all that follows */
	struct kernel_range kernel;
	bool same_boot; /* kallsyms is of the boot that was recorded */
	struct strmap index;
	text_vec keys;
	struct error *error;
};

/* What one thread knows. Zero-initialised means nothing yet. */
struct atlas_reader {
	struct span_cache spans;
	struct kernel_range kernel;
	VEC(const struct unit *) units; /* by number, those that it has met */
};

struct whereabouts {
	const struct unit *unit;
	uint64_t addr;
};

/* The view's main unit, if it has one, stands for the object that has its build-id. */
void atlas_init(struct atlas *atlas, struct view *view, const struct view_options *options,
		const struct recording *recording);
void atlas_deinit(struct atlas *atlas);

struct whereabouts atlas_find(struct atlas *atlas, struct atlas_reader *reader,
			      const struct sample *sample, uint64_t addr);

/* After the scan: the spot in a module that only kallsyms knows of, or else @spot. */
uint64_t atlas_adopt(struct atlas *atlas, uint64_t spot);
/* After the scan: fails if the recording is not of the main unit. */
MUST_CHECK struct error *atlas_check(struct atlas *atlas);
