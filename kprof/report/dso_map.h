/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which unit each address of a recording is in. Units are loaded as the scan first meets them. */
#pragma once

#include <pthread.h>

#include "kprof/report/profile_view.h"
#include "lib/perfdata/recording.h"

/* Where the kernel's own code ran. */
struct kernel_range {
	const struct dso *dso; /* NULL until it is known */
	uint64_t first, size;
	uint64_t slide; /* a run-time address minus the unit's */
};

struct dso_map {
	struct profile_view *view;
	const struct profile_view_options *options;
	const struct recording *recording;
	struct dso *unmapped_kernel, *unmapped_user;

	pthread_mutex_t lock; /* for the view, and all that follows */
	struct kernel_range kernel;
	bool same_boot; /* kallsyms is of the boot that was recorded */
	struct strmap index;
	text_vec keys;
	struct error *error;
};

/* What one thread knows. Zero-initialised means nothing yet. */
struct dso_map_cache {
	struct span_cache spans;
	struct kernel_range kernel;
	VEC(const struct dso *) dsos; /* by number, those that it has met */
};

struct addr_location {
	const struct dso *dso;
	uint64_t addr;
};

/* The view's main unit, if it has one, stands for the object that has its build-id. */
void dso_map_init(struct dso_map *map, struct profile_view *view,
		  const struct profile_view_options *options, const struct recording *recording);
void dso_map_deinit(struct dso_map *map);

struct addr_location dso_map_find(struct dso_map *map, struct dso_map_cache *cache,
				  const struct sample *sample, uint64_t addr);

/* After the scan: the spot in a module that only kallsyms knows of, or else @dso_addr. */
uint64_t dso_map_find_late_module(struct dso_map *map, uint64_t dso_addr);
/* After the scan: fails if the recording is not of the main unit. */
MUST_CHECK struct error *dso_map_check(struct dso_map *map);
