/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns the run-time addresses of a recording into a dso and an address in it. Each dso is loaded
 * when the scan first meets it, by whichever thread that is.
 */
#pragma once

#include <pthread.h>

#include "kprof/report/profile_view.h"
#include "lib/perfdata/recording.h"

/* Where the kernel's own code ran. */
struct kernel_range {
	const struct dso *dso; /* NULL until the kernel has been loaded */
	uint64_t first, size;
	uint64_t slide; /* a run-time address minus the same address in @dso */
};

struct dso_map {
	struct profile_view *view;
	const struct profile_view_options *options;
	const struct recording *recording;
	struct dso *unmapped_kernel, *unmapped_user;

	pthread_mutex_t lock; /* protects @view and all the fields below */
	struct kernel_range kernel;
	bool same_boot; /* the kallsyms file is from the boot that was recorded */
	struct strmap index;
	text_vec keys;
	struct error *error;
};

/*
 * What one thread has looked up so far, so that it seldom needs the lock. Zero-initialised means
 * empty.
 */
struct dso_map_cache {
	struct maps_cache spans;
	struct kernel_range kernel;
	VEC(const struct dso *) dsos; /* by number; NULL if this thread has not met it */
};

struct addr_location {
	const struct dso *dso;
	uint64_t addr;
};

/* If the view has a main dso, that is used for the mapped file with the same build-id. */
void dso_map_init(struct dso_map *map, struct profile_view *view,
		  const struct profile_view_options *options, const struct recording *recording);
void dso_map_deinit(struct dso_map *map);

/* Resolves @addr in the process of @sample, at its time. Each thread passes its own @cache. */
struct addr_location dso_map_find(struct dso_map *map, struct dso_map_cache *cache,
				  const struct sample *sample, uint64_t addr);

/*
 * Call this after the scan. A module that was loaded while recording has no mapping, but kallsyms
 * may know it. If so, this returns the address in that module, and otherwise @dso_addr.
 */
uint64_t dso_map_find_late_module(struct dso_map *map, uint64_t dso_addr);
/* Call this after the scan. It fails if the main dso is not the one that was recorded. */
MUST_CHECK struct error *dso_map_check(struct dso_map *map);
