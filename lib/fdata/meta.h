/* SPDX-License-Identifier: GPL-2.0-or-later */
/* NAME.fdata.meta: which code a profile was recorded on. */
#pragma once

#include "lib/fdata/weights.h"

#define META_MAX_BYTES ((size_t)256 << 20)
#define META_MAX_MODULES 16384

struct meta_function {
	char *name; /* as in the profile */
	uint64_t size;
	uint64_t hash; /* from code_hash() */
	/* For retargeting. Either may be NULL. */
	char *file;   /* the source of a local function */
	char *blocks; /* from block_hashes_text() */
	/* It is now in another file than when it was recorded. Set by profile_select_part(); not
	 * stored. */
	bool moved;
};

struct profile;

/* Zero-initialised means empty. */
struct meta {
	char *module;	/* the name of the module that the profile is for, or NULL */
	char *build_id; /* in hexadecimal; NULL if there is none, or no single one */
	char *release;	/* of the kernel; NULL if unknown */
	VEC(struct meta_function) functions;
	struct strmap index;
	size_t seen_functions; /* how many more the file had; see meta_parse() */
	/* For each function whose counts have been scaled, its weight before that. */
	struct weights recorded;
	/* The whole profiles of a kernel's modules, by name. fdata has no place for them. */
	VEC(struct profile) modules;
};

/* Whether it holds recorded weights, and nothing about the code. */
static inline bool meta_has_only_weights(const struct meta *meta)
{
	return meta->recorded.list.len && !meta->functions.len && !meta->build_id && !meta->release;
}

void meta_deinit(struct meta *meta);
/* Copies @name. Replaces an earlier size and hash. The result lasts until the next addition. */
struct meta_function *meta_add(struct meta *meta, const char *name, uint64_t size, uint64_t hash);
/*
 * Copies each string that is not NULL. If the function has one already, it keeps the one that sorts
 * first, so that input order cannot change a merge.
 */
void meta_describe(struct meta_function *function, const char *file, const char *blocks);
const struct meta_function *meta_find(const struct meta *meta, const char *name);
/* The profile of the module @name, or NULL. */
const struct profile *meta_find_module(const struct meta *meta, const char *name);
/* The same, but adds an empty one if there is none. The result lasts until the next addition. */
struct profile *meta_add_module(struct meta *meta, const char *name);
/* Adds @module, or replaces the one of its name, and leaves @module empty. */
void meta_take_module(struct meta *meta, struct profile *module);

/*
 * Sets @digest to the fdata_digest() of the profile that the file describes. Unknown keys are
 * ignored, so that a later kprof can add some without a new version. If @seen is not NULL, a
 * function that is in it, with all its fields equal, may be counted instead of added to @meta.
 */
MUST_CHECK struct error *meta_parse(struct meta *meta, uint64_t *digest, const void *bytes,
				    size_t size, const char *path, struct seen_texts *seen);
/* Spares later calls of meta_parse() the functions of @meta, which must have come from one. */
void meta_add_to_seen(const struct meta *meta, struct seen_texts *seen);
/* Leaves out whatever has a name that is not UTF-8. The caller checks @stream for errors. */
void meta_print(const struct meta *meta, uint64_t digest, FILE *stream);
