/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A kernel's profile has one part for vmlinux and one for each module. This finds what it holds for
 * one file. A change of configuration can move code between the files, so that is the file's own
 * part and also the functions that it now has from other parts.
 */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/image.h"
#include "lib/fdata/profile.h"

/* The functions of all parts, by name. It points into the profile. */
struct part_index {
	const struct profile *profile;
	VEC(struct recorded_func) funcs;
	struct strmap by_base_name; /* to the first of a chain in @funcs, plus 1 */
	u64_vec source_sizes;	    /* for each source file of each part, how many locals it has */
};

void part_index_init(struct part_index *index, const struct profile *profile);
void part_index_deinit(struct part_index *index);

/*
 * Fills in the empty @part with what the profile holds for @image, of which it needs only the
 * symbols. So @image may also be the object file that a module or a vmlinux is linked from.
 */
void part_index_select(const struct part_index *index, const struct image *image,
		       struct profile *part);
/* Whether any record starts in a function. */
bool part_has_weight(const struct profile *part);
/* A hash of all that @part holds, in hexadecimal. The caller frees it. */
char *part_digest(const struct profile *part);

/* Opens the object file that the module at @path is linked from, or if there is none the module. */
MUST_CHECK struct error *module_open_symbols(struct image *image, const char *path);

/*
 * Replaces @profile, which was read from @path, by what it holds for @image. A module that it has
 * nothing for gets no records. A profile without a meta file stays as it is.
 *
 * @modules is the value of --modules for a vmlinux, or NULL. Functions that are now in those
 * modules are marked, so that retargeting does not count them as lost.
 */
MUST_CHECK struct error *profile_select_part(struct profile *profile, const char *path,
					     const struct image *image, const char *modules);
/* Fails if that left a module with no records. */
MUST_CHECK struct error *profile_require_part(const struct profile *profile, const char *path);
