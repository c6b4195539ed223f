/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds edges between addresses to a profile, which names functions and offsets. */
#pragma once

#include "kprof/object/func.h"
#include "lib/fdata/profile.h"

/*
 * An end that is neither in a function nor a module's import is written as unknown. A plain sample
 * has no @to.
 */
struct edge {
	uint64_t from, to;
	uint64_t count, mispredicts;
};

typedef VEC(struct edge) edge_vec;

/* What a meta file records of a function's code. */
struct func_hashes {
	uint64_t addr;
	uint64_t hash;
	char *blocks; /* from block_hashes_text() */
};

typedef VEC(struct func_hashes) func_hashes_vec;

/* The caller frees @blocks. */
struct func_hashes func_hashes_of(const struct func *func);

/* Writes to one profile. Zero-initialised but for the first three. */
struct edge_writer {
	struct profile *profile;
	const struct object *binary;
	const func_hashes_vec *known; /* sorted; these functions need not be decoded again */
	uint32_t *names;	      /* for each function, the index of its name plus 1 */
};

/* Adds records of the profile's kind, and adds each function that they name to its meta file. */
void edge_writer_add(struct edge_writer *writer, const edge_vec *edges);
void edge_writer_deinit(struct edge_writer *writer);

/* The name of the source file of a local symbol, or NULL. */
const char *symbol_source(const struct symbol *symbol);
