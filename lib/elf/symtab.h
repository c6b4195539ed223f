/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An image's functions, found and named as BOLT finds and names them. */
#pragma once

#include "lib/elf/image.h"

struct function {
	uint64_t addr;
	uint64_t size;		     /* its symbols' largest, or @max_size if they give none */
	uint64_t max_size;	     /* up to the next function, object or the section's end */
	const struct symbol *symbol; /* the one that gives its first name */
	uint32_t number;	     /* the N of "name/N" for a local, else 0 */
	bool sized;		     /* a symbol gives its size */
	bool has_inner_symbol;	     /* a label or second entry lies inside it */
};

/* A symbol that BOLT knows by name. */
struct placed_symbol {
	uint64_t addr;
	const struct symbol *symbol;
	uint32_t number;
};

struct functions {
	const struct image *image;
	VEC(struct function) list;	   /* by address */
	VEC(struct placed_symbol) symbols; /* by address, STT_FUNC first */
	uint64_t prefix_size; /* the longest distance from a prefix symbol to its function, or 0 */
};

void functions_init(struct functions *functions, const struct image *image);
void functions_deinit(struct functions *functions);

/* The function whose code, or the padding after it, holds @addr; or NULL. */
const struct function *function_at(const struct functions *functions, uint64_t addr);
/* Its name in a profile: "name", or "name/N" for a local. The caller frees it. */
char *function_name(const struct function *function);
/* Whether it is a part that the compiler split off: NAME.cold, NAME.cold.1, NAME.warm. */
bool function_is_fragment(const struct function *function);
/* Whether it is the padding that a kernel keeps before a function, for thunks and type hashes. */
bool function_is_prefix(const struct function *function);
/*
 * Where the prefix of the code at @entry may start, but not before @limit. Not every prefix has a
 * symbol: Clang gives none to a function without a type hash.
 */
uint64_t functions_prefix_start(const struct functions *functions, uint64_t entry, uint64_t limit);
/* The function whose prefix holds @addr, or NULL. */
const struct function *function_after_prefix(const struct functions *functions, uint64_t addr);
/* "name+0x12", or the bare address outside every function. The caller frees it. */
char *functions_describe(const struct functions *functions, uint64_t addr);

/* Every name that BOLT accepts in a profile: aliases too, and "name/file/M" for locals. */
struct function_names {
	const struct functions *functions;
	struct strmap indexes;
	VEC(char *) owned;
};

void function_names_init(struct function_names *names, const struct functions *functions);
void function_names_deinit(struct function_names *names);
const struct function *function_named(const struct function_names *names, const char *name);
