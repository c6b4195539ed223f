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

enum object_kind {
	OBJECT_USER,
	OBJECT_MODULE,
	OBJECT_BPF,
	OBJECT_TRAMPOLINE, /* of ftrace or kprobes */
};

struct object {
	const char *name;
	enum object_kind kind;
	struct recorded_id id; /* from the mmap record; see also recording_object_id() */
};

struct mapping {
	uint64_t start, size;
	uint64_t offset; /* in the object, of @start */
};

/* Zero-initialised means empty. */
struct spaces {
	VEC(struct known_object *) objects;
	struct strmap object_index;
	VEC(struct process *) processes;
	struct strmap process_index;
	VEC(struct process *) unsettled;
	size_t bytes; /* grows with every change */
};

/* @object is copied. */
MUST_CHECK struct error *spaces_map(struct spaces *spaces, uint32_t pid, uint64_t time,
				    struct mapping mapping, const struct object *object);
MUST_CHECK struct error *spaces_fork(struct spaces *spaces, uint32_t pid, uint64_t time,
				     uint32_t parent);
MUST_CHECK struct error *spaces_exec(struct spaces *spaces, uint32_t pid, uint64_t time);
/* Call this after changes and before spaces_find(). */
void spaces_settle(struct spaces *spaces);
void spaces_deinit(struct spaces *spaces);

/* Every object that was mapped, by @index from 0; then NULL. */
const struct object *spaces_object(const struct spaces *spaces, size_t index);

/* An answer, with the addresses and times, both inclusive, for which it holds. */
struct mapped_range {
	uint64_t first, last, since, until;
	const struct object *object; /* NULL if nothing is mapped there */
	uint64_t bias;		     /* an address plus this is the offset in the object */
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

struct mapped_range *spaces_search(const struct spaces *spaces, struct mapped_range *set,
				   uint32_t pid, uint64_t time, uint64_t addr);

static inline bool mapped_range_holds(const struct mapped_range *span, const struct spaces *spaces,
				      uint32_t pid, uint64_t time, uint64_t addr)
{
	return addr >= span->first && addr <= span->last && span->pid == pid &&
	       time >= span->since && time <= span->until && span->version == spaces->bytes + 1;
}

/* What @pid had at @addr at @time. The answer lasts until the next call with this @cache. */
static inline struct mapped_range *spaces_find(const struct spaces *spaces,
					       struct span_cache *cache, uint32_t pid,
					       uint64_t time, uint64_t addr)
{
	struct mapped_range *set = cache->sets[pid % SPAN_SETS];

	return mapped_range_holds(set, spaces, pid, time, addr) ?
		       set :
		       spaces_search(spaces, set, pid, time, addr);
}
