/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The counts of one recording or profile, assigned to the functions of everything that ran. report,
 * annotate and callgraph all start from this.
 */
#pragma once

#include "kprof/report/dso_loader.h"
#include "kprof/report/kallsyms_index.h"
#include "lib/fdata/profile.h"

/*
 * A dso_addr is a uint64_t with the number of a dso in its high half, and an offset from that dso's
 * base in its low half. Such addresses therefore sort by dso, and then by address. Every address in
 * this file's types is a dso_addr.
 */
#define OFFSET_UNKNOWN UINT32_MAX /* as the low half of a dso_addr */
#define FILTERED_OUT_NAME "[filtered out]"

struct addr_count {
	uint64_t addr;
	uint64_t count;
};

struct dso_branch {
	uint64_t addr, to;
	uint64_t count, mispredicts;
};

/* Code that ran without a taken branch, from @addr up to the instruction at @last. */
struct dso_range {
	uint64_t addr, last;
	uint64_t count;
	bool fell_through; /* execution went on past @last */
};

typedef VEC(struct dso_branch) dso_branch_vec;

enum count_kind {
	COUNTS_SAMPLES,
	COUNTS_BRANCHES, /* every taken branch of a recording */
	COUNTS_EDGES,	 /* a profile's edges, which include fall-throughs but no returns */
};

struct profile_view_warning {
	char *text;
	const struct dso *dso; /* the one that @text names, or NULL */
};

struct profile_view_options {
	struct dso_loader_options loader;
	const char *kallsyms; /* or NULL */
	unsigned int jobs;
	bool plain_samples; /* count the sampled addresses even if there are branch stacks */
	bool has_pid;
	uint32_t pid;
};

/* Zero-initialised means empty. */
struct profile_view {
	char *path;
	enum count_kind kind;
	char *event; /* of plain samples, or NULL */
	VEC(struct dso *) dsos;
	struct dso *main; /* the binary that the user named, or else the hottest dso */
	bool has_slide;
	uint64_t slide;

	/* Each of these is sorted by address. */
	VEC(struct addr_count) samples;
	dso_branch_vec branches; /* taken branches */
	VEC(struct dso_range) ranges;
	dso_branch_vec calls; /* from a call site to a function, past any thunks */
	bool calls_on_stack;  /* @calls counts the samples that had the call on their stack */

	uint64_t total, sample_total, mispredicts;
	struct profile profile; /* empty unless @is_profile */
	bool is_profile;
	VEC(struct profile_view_warning) warnings;

	struct dso_loader loader;
	struct kallsyms_index kallsyms;
};

/*
 * @binary may be NULL for a recording. Call profile_view_deinit() even after an error; the view may
 * then still have warnings to print.
 */
MUST_CHECK struct error *profile_view_read_recording(struct profile_view *view, const char *path,
						     const char *binary,
						     const struct profile_view_options *options);
MUST_CHECK struct error *profile_view_read_profile(struct profile_view *view, const char *path,
						   const char *binary,
						   const struct profile_view_options *options);
void profile_view_deinit(struct profile_view *view);

/* "samples", "branches" or "edges". */
const char *profile_view_noun(const struct profile_view *view);

static inline uint64_t dso_addr_pack(const struct dso *dso, uint64_t addr)
{
	return (uint64_t)dso->number << 32 | MIN(addr - dso->base, OFFSET_UNKNOWN);
}

static inline struct dso *dso_at(const struct profile_view *view, uint64_t dso_addr)
{
	return view->dsos.at[dso_addr >> 32];
}

static inline uint64_t dso_addr_unpack(const struct profile_view *view, uint64_t dso_addr)
{
	return dso_at(view, dso_addr)->base + (uint32_t)dso_addr;
}

static inline uint64_t hist_entry_start(const struct hist_entry *entry)
{
	return dso_addr_pack(entry->dso, entry->symbol->addr);
}

/* The function whose code, or the padding after it, holds @dso_addr; or NULL. */
struct hist_entry *hist_entry_at(const struct profile_view *view, uint64_t dso_addr);
/* The function that a branch to @dso_addr enters at its start or its prefix, or NULL. */
struct hist_entry *callee_at(const struct profile_view *view, uint64_t dso_addr);
/* "function+0x12", "dso+0x1234" or only the dso's name. The caller frees it. */
char *dso_addr_describe(const struct profile_view *view, uint64_t dso_addr);

/*
 * The rest is for from_recording.c and from_profile.c. This one opens @binary as the main dso,
 * unless it is NULL.
 */
MUST_CHECK struct error *profile_view_begin(struct profile_view *view, const char *path,
					    const char *binary,
					    const struct profile_view_options *options);
/* Gives @dso its number, and returns it. The view then owns it. */
struct dso *profile_view_add_dso(struct profile_view *view, struct dso *dso);
struct dso *profile_view_add_unknown(struct profile_view *view, enum unresolved_reason reason);
/* Adds @count to the view's total, and to the dso and the function at @dso_addr. */
void profile_view_count(struct profile_view *view, uint64_t dso_addr, uint64_t count);
/* Sorts the branches, and adds up those that have the same source and target. */
void dso_branches_merge(dso_branch_vec *branches);
/*
 * Sorts the lists, adds the direct calls, and sums the counts of each function. A profile's reader
 * must have called profile_view_count() itself, because its fall-throughs count too.
 */
void profile_view_finish(struct profile_view *view);
/* Adds a warning. Give the @dso that it names, if any, so that a filtered page can leave it out. */
PRINTF(3, 4)
void profile_view_warn(struct profile_view *view, const struct dso *dso, const char *format, ...);
