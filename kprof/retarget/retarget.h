/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carrying a profile to another build. */
#pragma once

#include "lib/elf/image.h"
#include "lib/fdata/profile.h"

/* The ids are part of the JSON output. */
enum carriage {
	CARRIED_EXACTLY,
	CARRIED_BY_BLOCKS,
	CARRIED_BY_OFFSETS, /* the profile does not describe its blocks, and the lines still fit */
	DROPPED_CODE_DIFFERS,
	DROPPED_NOT_FOUND,
	CARRIAGE_COUNT
};

const char *carriage_id(enum carriage carriage);
const char *carriage_text(enum carriage carriage);

/* A function's weight is the sum of the old profile's lines that start in it. */
struct carried_function {
	char *old_name;
	char *new_name; /* NULL if it was not found */
	enum carriage carriage;
	uint64_t weight, kept;
};

/* Zero-initialised means empty. */
struct retargeting {
	struct profile profile;
	VEC(struct carried_function) functions; /* those with weight, the greatest loss first */
	uint64_t weight, kept;
};

/* Sorts @old, which was read from @path. Call retargeting_deinit() even after an error. */
MUST_CHECK struct error *retarget(struct retargeting *result, struct profile *old, const char *path,
				  const char *binary);
void retargeting_deinit(struct retargeting *result);

/*
 * If @profile has a meta file that does not name @image's build-id, replaces it by one for @image,
 * whose losses say what was left out.
 */
MUST_CHECK struct error *retarget_if_needed(struct profile *profile, const char *path,
					    const struct image *image);
