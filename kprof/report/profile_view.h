/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording or a profile, laid over the functions of everything that ran. */
#pragma once

#include "kprof/report/dso_loader.h"
#include "kprof/report/kallsyms_index.h"
#include "lib/fdata/profile.h"

/* A spot is a unit's number, then 32 bits of offset from its base. So spots sort by unit. */
#define OFFSET_UNKNOWN UINT32_MAX /* as the offset */
#define FILTERED_OUT_NAME "[filtered out]"

struct addr_count {
	uint64_t addr; /* a spot, like all addresses here */
	uint64_t count;
};

struct dso_branch {
	uint64_t addr, to;
	uint64_t count, mispredicts;
};

/* Straight-line execution, from @addr up to the instruction at @last. */
struct dso_range {
	uint64_t addr, last;
	uint64_t count;
	bool fell_through; /* it went on past @last */
};

typedef VEC(struct dso_branch) dso_branch_vec;

enum count_kind {
	COUNTS_SAMPLES,
	COUNTS_BRANCHES, /* every taken branch of a recording */
	COUNTS_EDGES,	 /* the lines of a profile, which has fall-throughs and no returns */
};

struct profile_view_warning {
	char *text;
	const struct dso *dso; /* the one that @text names, or NULL */
};

struct profile_view_options {
	struct dso_loader_options loader;
	const char *kallsyms; /* or NULL */
	unsigned int jobs;
	bool plain_samples; /* even if there are branch stacks */
	bool has_pid;
	uint32_t pid;
};

/* Zero-initialised means empty. */
struct profile_view {
	char *path;
	enum count_kind kind;
	char *event; /* of plain samples, or NULL */
	VEC(struct dso *) dsos;
	struct dso *main; /* the binary that was named; or else the hottest */
	bool has_slide;
	uint64_t slide;

	/* Each by address. */
	VEC(struct addr_count) samples;
	dso_branch_vec branches; /* taken branches */
	VEC(struct dso_range) ranges;
	dso_branch_vec calls; /* from a call site to a function, past any thunks */
	bool calls_on_stack;  /* they count samples with the call on the stack */

	uint64_t total, sample_total, mispredicts;
	struct profile profile; /* if it is of one */
	bool is_profile;
	VEC(struct profile_view_warning) warnings;

	struct dso_loader loader;
	struct kallsyms_index ksyms;
};

/* @binary may be NULL for a recording. After an error @view still has warnings, and needs deinit.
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
	return dso_addr_pack(entry->dso, entry->addr);
}

struct hist_entry *hist_entry_at(const struct profile_view *view, uint64_t dso_addr);
/* The function that a jump to @dso_addr enters at its start, or NULL. */
struct hist_entry *callee_at(const struct profile_view *view, uint64_t dso_addr);
/* "name+0x12", or what is known of it. The caller frees it. */
char *dso_addr_describe(const struct profile_view *view, uint64_t dso_addr);

/* The rest is for the two readers. This opens @binary, unless it is NULL, as the main unit. */
MUST_CHECK struct error *profile_view_begin(struct profile_view *view, const char *path,
					    const char *binary,
					    const struct profile_view_options *options);
/* The view then owns the unit. */
struct dso *profile_view_add_dso(struct profile_view *view, struct dso *dso);
struct dso *profile_view_add_unknown(struct profile_view *view,
				     enum unresolved_reason unresolved_reason);
/* Adds to the counts of the view, and of the unit and routine at @dso_addr. */
void profile_view_count(struct profile_view *view, uint64_t dso_addr, uint64_t count);
/* Sorts them and adds up equal ones. */
void dso_branches_merge(dso_branch_vec *branches);
/* Sorts everything, adds the direct calls and makes the sums. A profile brings its own counts. */
void profile_view_finish(struct profile_view *view);
/* Adds a warning. Give the @dso that it names, if any, so that a filtered page can leave it out. */
PRINTF(3, 4)
void profile_view_warn(struct profile_view *view, const struct dso *dso, const char *format, ...);
