/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile on disk: an fdata file and, if there is one, the meta file beside it. */
#pragma once

#include "lib/fdata/meta.h"

enum meta_state {
	META_ABSENT,
	META_PRESENT,
};

/* Weight that retargeting had to leave out. */
struct dropped_weight {
	char *name; /* as the profile had it */
	uint64_t weight;
	bool found; /* the function is still there, and its code differs */
};

struct profile {
	struct fdata fdata;
	struct meta meta; /* has only recorded weights unless @meta_state is META_PRESENT */
	enum meta_state meta_state;
	struct seen_texts *seen;	    /* or NULL; profile_read() passes it to meta_parse() */
	VEC(struct dropped_weight) dropped; /* not stored */
};

/* Where profile_write() puts the meta file. The caller frees the result of both functions. */
char *profile_meta_path(const char *path);
/*
 * Where profile_read() looks for it. That differs only for a name such as P.gz: compressing a
 * profile does not rename its meta file, so P.meta.gz and P.meta are tried after P.gz.meta.
 */
char *profile_find_meta(const char *path);

/*
 * Fails if the meta file describes another profile. @profile starts zero-initialised, and needs
 * profile_deinit() even after an error.
 */
MUST_CHECK struct error *profile_read(struct profile *profile, const char *path);
/*
 * Replaces both files, atomically as far as profile_read() can tell. If there is no meta file to
 * write, it removes the old one. A stream or a device gets the fdata alone.
 */
MUST_CHECK struct error *profile_write(const struct profile *profile, const char *path);
void profile_deinit(struct profile *profile);
