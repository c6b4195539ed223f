/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A count for each of some functions, by name. Zero-initialised means empty. */
#pragma once

#include "lib/fdata/fdata.h"

struct named_weight {
	char *name;
	uint64_t count;
};

struct weights {
	VEC(struct named_weight) list;
	struct strmap index;
};

/* Copies @name. A sum saturates at FDATA_MAX_COUNT, which no valid profile exceeds. */
void weights_add(struct weights *weights, const char *name, uint64_t count);
/* Adds each function's weight: the sum of the lines that start in it. */
void weights_add_profile(struct weights *weights, const struct fdata *fdata);
/*
 * The same in two steps, which is faster for many profiles that share one table of names. The first
 * adds to the entries of @by_name, which has the order of @fdata->names and grows with it.
 */
void fdata_add_weights(const struct fdata *fdata, u64_vec *by_name);
void weights_add_names(struct weights *weights, const struct fdata *fdata, const u64_vec *by_name);
struct named_weight *weights_find(const struct weights *weights, const char *name);
uint64_t weights_get(const struct weights *weights, const char *name, uint64_t otherwise);
void weights_deinit(struct weights *weights);
