/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What was mapped where in each process, at any time. Changes may be added in any order. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strmap.h"
#include "lib/base/vec.h"

#define MAPS_MAX_BYTES ((size_t)1 << 30)
/* The pid under which modules and the code that the kernel generates are mapped. */
#define KERNEL_PID UINT32_MAX
#define RECORDED_ID_MAX 20

/* A build-id as perf keeps it: cut to 20 bytes, and in old files padded with zeros to that. */
struct recorded_id {
	uint8_t bytes[RECORDED_ID_MAX];
	uint8_t size; /* 0 if there is none */
};

bool recorded_id_matches(const struct recorded_id *id, const uint8_t *bytes, size_t size);

enum mapped_kind {
	MAPPED_USER,
	MAPPED_MODULE,
	MAPPED_BPF,
	MAPPED_TRAMPOLINE, /* of ftrace or kprobes */
};

struct mapped_file {
	const char *name;
	enum mapped_kind kind;
	struct recorded_id id; /* from the mmap record; see also recording_file_id() */
};

struct mapping {
	uint64_t start, size;
	uint64_t offset; /* the offset of @start in the file */
};

/* Where the text of a kernel module starts. */
struct module_map {
	uint64_t addr;
	const struct mapped_file *file;
};

/* Zero-initialised means empty. */
struct maps {
	VEC(struct module_map) modules; /* by address */
	bool modules_changed;		/* since maps_finalize() */
	VEC(struct known_file *) files;
	struct strmap file_index;
	VEC(struct process_maps *) processes;
	struct strmap process_index;
	VEC(struct process_maps *) changed;
	size_t bytes; /* the memory in use; it grows with every change, so it also serves as a
			 version */
};

/* @file is copied. */
MUST_CHECK struct error *maps_map(struct maps *maps, uint32_t pid, uint64_t time,
				  struct mapping mapping, const struct mapped_file *file);
MUST_CHECK struct error *maps_fork(struct maps *maps, uint32_t pid, uint64_t time, uint32_t parent);
MUST_CHECK struct error *maps_exec(struct maps *maps, uint32_t pid, uint64_t time);
/* Call this after changes and before maps_find(). */
void maps_finalize(struct maps *maps);
void maps_deinit(struct maps *maps);

/* The file with this @index, from 0, among all that were mapped. NULL after the last. */
const struct mapped_file *maps_file(const struct maps *maps, size_t index);

/*
 * The result of a lookup, with the addresses and the times for which it holds. All four bounds are
 * inclusive.
 */
struct mapped_range {
	uint64_t first, last, since, until;
	const struct mapped_file *file; /* NULL if nothing is mapped there */
	uint64_t bias;			/* an address plus this is the offset in the file */
	uint32_t pid;
	uint32_t note; /* free for the caller to use; 0 in a new result */
	size_t version;
};

#define MAPS_CACHE_SETS 64
#define MAPS_CACHE_WAYS 8

/* Recent results, for one thread. Zero-initialised means empty. */
struct maps_cache {
	struct mapped_range sets[MAPS_CACHE_SETS][MAPS_CACHE_WAYS];
};

/* The slow path of maps_find(). */
struct mapped_range *maps_search(const struct maps *maps, struct mapped_range *set, uint32_t pid,
				 uint64_t time, uint64_t addr);

static inline bool mapped_range_holds(const struct mapped_range *range, const struct maps *maps,
				      uint32_t pid, uint64_t time, uint64_t addr)
{
	return addr >= range->first && addr <= range->last && range->pid == pid &&
	       time >= range->since && time <= range->until && range->version == maps->bytes + 1;
}

/* What @pid had mapped at @addr at @time. The result lasts until the next call with this @cache. */
static inline struct mapped_range *maps_find(const struct maps *maps, struct maps_cache *cache,
					     uint32_t pid, uint64_t time, uint64_t addr)
{
	struct mapped_range *set = cache->sets[pid % MAPS_CACHE_SETS];

	return mapped_range_holds(set, maps, pid, time, addr) ?
		       set :
		       maps_search(maps, set, pid, time, addr);
}
