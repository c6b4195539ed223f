/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the steps of retargeting share. */
#pragma once

#include "kprof/profile/bind.h"
#include "kprof/profile/block_hashes.h"
#include "kprof/profile/edges.h"
#include "kprof/retarget/retarget.h"

/* The parts of one of the old profile's names. */
struct old_name {
	char *plain; /* without a local function's file and number */
	char *base;  /* base_name() of that */
};

struct retarget_ctx {
	const struct profile *old;
	const struct object *binary;
	func_profile_vec funcs; /* of the old profile, with their symbols in @binary */
	struct old_name *names; /* indexed like @funcs */

	/* The new function that is being looked at. @hashes is empty if it does not decode. */
	struct func func;
	struct block_hashes hashes;
};

void retarget_load(struct retarget_ctx *ctx, const struct symbol *function);

/* Fills in @ctx->names, and the symbol and match of each function. */
void find_functions(struct retarget_ctx *ctx);
/* A symbol's name without the suffixes that tell its clones apart. The caller frees it. */
char *base_name(const char *symbol);
/* The "/N" that ends a local's name in a profile, or NULL. */
const char *local_number(const char *name);

/* Each adds the edges of @old_func, whose new function is loaded, and returns the weight kept. */
uint64_t remap_exactly(const struct retarget_ctx *ctx, const struct func_profile *old_func,
		       edge_vec *edges);
uint64_t remap_by_offsets(const struct retarget_ctx *ctx, const struct func_profile *old_func,
			  edge_vec *edges);
uint64_t remap_by_blocks(const struct retarget_ctx *ctx, const struct func_profile *old_func,
			 const struct block_hashes *old, edge_vec *edges);
/* For a call whose source is dropped or unknown. It still counts as an entry of the callee. */
void remap_entry(const struct retarget_ctx *ctx, const struct fdata_record *record,
		 edge_vec *edges);
