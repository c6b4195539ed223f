/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remaps a profile to another build of its binary. */
#pragma once

#include "kprof/object/object.h"
#include "lib/fdata/profile.h"

/* The ids are part of the JSON output. */
enum match_kind {
	REMAPPED_EXACTLY,
	REMAPPED_BY_BLOCKS,
	REMAPPED_BY_OFFSETS, /* the profile has no block hashes, but its edges still match */
	DROPPED_CODE_DIFFERS,
	DROPPED_NOT_FOUND,
	MATCH_KIND_COUNT
};

const char *match_kind_id(enum match_kind kind);
const char *match_kind_text(enum match_kind kind);

/* A function's weight is the sum of the old profile's edges that start in it. */
struct remapped_func {
	char *old_name;
	char *new_name; /* NULL if it was not found */
	enum match_kind kind;
	uint64_t weight, kept;
};

struct remapped_module {
	char *name;
	uint64_t weight, kept;
};

/* Zero-initialised means empty. */
struct retargeting {
	struct profile profile;
	VEC(struct remapped_func) functions; /* those with weight, by the weight dropped */
	uint64_t weight, kept;
	VEC(struct remapped_module) modules; /* these are not in the two sums */
};

/*
 * Sorts @old, which was read from @path. @binary needs its symtab, and a kernel its PATCH_TABLES.
 * Call retargeting_deinit() even after an error.
 */
MUST_CHECK struct error *retarget(struct retargeting *result, struct profile *old, const char *path,
				  const struct object *binary);
void retargeting_deinit(struct retargeting *result);
/*
 * retarget() for the part of @old that the file at @binary_path has, which fails if less than
 * @least percent is kept. For a vmlinux, the modules' parts are retargeted to the files that
 * @modules names, or are kept as they are if it is NULL.
 */
MUST_CHECK struct error *retarget_to_file(struct retargeting *result, struct profile *old,
					  const char *path, const char *binary_path,
					  const char *modules, unsigned int least);

/*
 * If @profile has a meta file that does not name @binary's build-id, replaces it by a profile for
 * @binary, which lists the weight that was dropped. Call profile_select_part() first.
 */
MUST_CHECK struct error *retarget_if_needed(struct profile *profile, const char *path,
					    const struct object *binary);
