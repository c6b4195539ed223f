/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What was mapped where in each process, at any time. Changes may be added in any order. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strmap.h"
#include "lib/base/vec.h"

#define SPACES_MAX_BYTES ((size_t)1 << 30)
/* Owns the modules and the code that the kernel generates. */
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
	uint64_t offset; /* in the object, of @start */
};

/* Zero-initialised means empty. */
struct maps {
	VEC(struct known_object *) objects;
	struct strmap object_index;
	VEC(struct process *) processes;
	struct strmap process_index;
	VEC(struct process *) unsettled;
	size_t bytes; /* grows with every change */
};

/* @object is copied. */
MUST_CHECK struct error *maps_map(struct maps *maps, uint32_t pid, uint64_t time,
				  struct mapping mapping, const struct mapped_file *object);
MUST_CHECK struct error *maps_fork(struct maps *maps, uint32_t pid, uint64_t time, uint32_t parent);
MUST_CHECK struct error *maps_exec(struct maps *maps, uint32_t pid, uint64_t time);
/* Call this after changes and before maps_find(). */
void maps_settle(struct maps *maps);
void maps_deinit(struct maps *maps);

/* Every object that was mapped, by @index from 0; then NULL. */
const struct mapped_file *maps_file(const struct maps *maps, size_t index);

/* An answer, with the addresses and times, both inclusive, for which it holds. */
struct mapped_range {
	uint64_t first, last, since, until;
	const struct mapped_file *object; /* NULL if nothing is mapped there */
	uint64_t bias;			  /* an address plus this is the offset in the object */
	uint32_t pid;
	uint32_t note; /* for the caller; 0 in a new answer */
	size_t version;
};

#define SPAN_SETS 64
#define SPAN_WAYS 8

/* Recent answers, for one thread. Zero-initialised means empty. */
struct span_cache {
	struct mapped_range sets[SPAN_SETS][SPAN_WAYS];
};

struct mapped_range *maps_search(const struct maps *maps, struct mapped_range *set, uint32_t pid,
				 uint64_t time, uint64_t addr);

static inline bool mapped_range_holds(const struct mapped_range *span, const struct maps *maps,
				      uint32_t pid, uint64_t time, uint64_t addr)
{
	return addr >= span->first && addr <= span->last && span->pid == pid &&
	       time >= span->since && time <= span->until && span->version == maps->bytes + 1;
}

/* What @pid had at @addr at @time. The answer lasts until the next call with this @cache. */
static inline struct mapped_range *maps_find(const struct maps *maps, struct span_cache *cache,
					     uint32_t pid, uint64_t time, uint64_t addr)
{
	struct mapped_range *set = cache->sets[pid % SPAN_SETS];

	return mapped_range_holds(set, maps, pid, time, addr) ?
		       set :
		       maps_search(maps, set, pid, time, addr);
}
