/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of a recording. Each decides the layout of its own records. */
#pragma once

#include <linux/perf_event.h>

#include "lib/base/cursor.h"
#include "lib/base/error.h"
#include "lib/base/vec.h"

#define EVENTS_MAX 16384
#define EVENT_IDS_MAX (4 << 20)

enum branch_content {
	BRANCHES_NONE,
	BRANCHES_HISTORY,    /* every taken branch */
	BRANCHES_FILTERED,   /* only some kinds, as with `perf record -j any_call` */
	BRANCHES_CALL_STACK, /* `perf record --call-graph lbr` */
};

struct event {
	char *name;
	uint32_t index, type;
	uint64_t config, sample_type, read_format;
	enum branch_content branches;
	bool has_hw_index;
	bool has_trailer; /* sample_id_all: other records end with some of a sample's fields */
	uint64_t samples;
};

struct event_id {
	uint64_t id;
	struct event *event;
};

struct events {
	VEC(struct event *) list;
	VEC(struct event_id) ids;
	bool ids_sorted;
	bool layouts_differ;
};

/* Adds the event with this perf_event_attr, of any size, and these 64-bit ids. */
MUST_CHECK struct error *events_add(struct events *events, struct cursor attr, struct cursor ids);
void events_deinit(struct events *events);

/* The event that the sample with this body belongs to, or NULL if that cannot be determined. */
struct event *events_owner(struct events *events, struct cursor body);
/* The time in the trailer of a kernel record other than a sample, or 0 if it has none. */
uint64_t events_record_time(struct events *events, struct cursor body);

#define BRANCH_ENTRY_SIZE 24

struct sample {
	const struct event *event;
	uint64_t ip, time;
	uint32_t pid; /* UINT32_MAX if it was not recorded */
	bool guest;
	size_t branch_count;
	const uint8_t *branches; /* the newest first; see sample_branch() */
	size_t chain_length;
	/* 64-bit words: the innermost frame first, and PERF_CONTEXT_* marks. */
	const uint8_t *chain;
};

struct branch_entry {
	uint64_t from, to, flags;
};

/* False if the fields run past the end of the record, which starts with its header. */
bool sample_decode(struct sample *sample, const struct event *event, const uint8_t *record);

static inline struct branch_entry sample_branch(const struct sample *sample, size_t index)
{
	const uint8_t *entry = sample->branches + index * BRANCH_ENTRY_SIZE;

	return (struct branch_entry){ load_u64(entry), load_u64(entry + 8), load_u64(entry + 16) };
}

static inline bool branch_is_mispredicted(struct branch_entry entry)
{
	return entry.flags & 1;
}

/* A slot that the hardware had not filled yet. */
static inline bool branch_is_empty(struct branch_entry entry)
{
	return !(entry.from | entry.to);
}

/* AMD's LbrExtV2 also records branches that were speculated and never retired. */
static inline bool branch_is_wrong_path(struct branch_entry entry)
{
	return (entry.flags >> 24 & 3) == 1;
}

/* A conditional branch that fell through. perf makes such entries from traces, since 6.15. */
static inline bool branch_is_not_taken(struct branch_entry entry)
{
	return entry.flags >> 33 & 1;
}
