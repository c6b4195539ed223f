/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A recording or a profile, laid over the functions of everything that ran. */
#pragma once

#include "kprof/report/finder.h"
#include "kprof/report/ksyms.h"
#include "lib/fdata/profile.h"

/* A spot is a unit's number, then 32 bits of offset from its base. So spots sort by unit. */
#define SPOT_NOWHERE UINT32_MAX /* as the offset */
#define WITHHELD_NAME "[filtered out]"

struct hit {
	uint64_t addr; /* a spot, like all addresses here */
	uint64_t count;
};

struct jump {
	uint64_t addr, to;
	uint64_t count, mispredicts;
};

/* Straight-line execution, from @addr up to the instruction at @last. */
struct stretch {
	uint64_t addr, last;
	uint64_t count;
	bool fell; /* it went on past @last */
};

typedef VEC(struct jump) jump_vec;

enum view_kind {
	VIEW_SAMPLES,
	VIEW_BRANCHES, /* every taken branch of a recording */
	VIEW_EDGES,    /* the lines of a profile, which has fall-throughs and no returns */
};

struct view_options {
	struct finder_options finder;
	const char *kallsyms; /* or NULL */
	unsigned int jobs;
	bool plain_samples; /* even if there are branch stacks */
	bool has_pid;
	uint32_t pid;
};

/* Zero-initialised means empty. */
struct view {
	char *path;
	enum view_kind kind;
	char *event; /* of plain samples, or NULL */
	VEC(struct unit *) units;
	struct unit *main; /* the binary that was named; or else the hottest */
	bool has_slide;
	uint64_t slide;

	/* Each by address. */
	VEC(struct hit) samples;
	jump_vec jumps; /* taken branches */
	VEC(struct stretch) stretches;
	jump_vec calls;	     /* from a call site to a function, past any thunks */
	bool calls_on_stack; /* they count samples with the call on the stack */

	uint64_t total, sample_total, mispredicts;
	struct profile profile; /* if it is of one */
	bool is_profile;
	text_vec warnings;

	struct finder finder;
	struct ksyms ksyms;
};

/* @binary may be NULL for a recording. After an error @view still has warnings, and needs deinit.
 */
MUST_CHECK struct error *view_read_recording(struct view *view, const char *path,
					     const char *binary,
					     const struct view_options *options);
MUST_CHECK struct error *view_read_profile(struct view *view, const char *path, const char *binary,
					   const struct view_options *options);
void view_deinit(struct view *view);

/* "samples", "branches" or "edges". */
const char *view_noun(const struct view *view);

static inline uint64_t unit_spot(const struct unit *unit, uint64_t addr)
{
	return (uint64_t)unit->number << 32 | MIN(addr - unit->base, SPOT_NOWHERE);
}

static inline struct unit *spot_unit(const struct view *view, uint64_t spot)
{
	return view->units.at[spot >> 32];
}

static inline uint64_t spot_address(const struct view *view, uint64_t spot)
{
	return spot_unit(view, spot)->base + (uint32_t)spot;
}

static inline uint64_t routine_spot(const struct routine *routine)
{
	return unit_spot(routine->unit, routine->addr);
}

struct routine *spot_routine(const struct view *view, uint64_t spot);
/* The function that a jump to @spot enters at its start, or NULL. */
struct routine *spot_entered(const struct view *view, uint64_t spot);
/* "name+0x12", or what is known of it. The caller frees it. */
char *spot_describe(const struct view *view, uint64_t spot);

/* The rest is for the two readers. This opens @binary, unless it is NULL, as the main unit. */
MUST_CHECK struct error *view_begin(struct view *view, const char *path, const char *binary,
				    const struct view_options *options);
/* The view then owns the unit. */
struct unit *view_add_unit(struct view *view, struct unit *unit);
struct unit *view_add_unknown(struct view *view, enum loss loss);
/* Adds to the counts of the view, and of the unit and routine at @spot. */
void view_count(struct view *view, uint64_t spot, uint64_t count);
/* Sorts them and adds up equal ones. */
void jumps_merge(jump_vec *jumps);
/* Sorts everything, adds the direct calls and makes the sums. A profile brings its own counts. */
void view_finish(struct view *view);

#define view_warn(view, ...) vec_push(&(view)->warnings, xasprintf(__VA_ARGS__))
