/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An image's symbols by address, and its functions as BOLT finds and names them. */
#pragma once

#include "lib/elf/image.h"

/* An entry of an index of symbols by address. */
struct symbol_ref {
	uint64_t addr;
	const struct symbol *symbol;
	uint32_t number; /* the N of BOLT's "name/N" for a local symbol, otherwise 0 */
};

struct symtab {
	const struct image *image;
	VEC(struct symbol_ref) by_addr; /* every named symbol that is loaded, STT_FUNC first */
	/* By address. Each is the first symbol at its address, with the largest size of any. */
	VEC(struct symbol) functions;

	/* For each 2^@bucket_shift bytes of code, the last function that starts at or before. */
	VEC(uint32_t) buckets;
	unsigned int bucket_shift;
};

void symtab_init(struct symtab *symtab, const struct image *image);
void symtab_deinit(struct symtab *symtab);
/* "name+0x12", or the bare address outside every function. The caller frees it. */
char *symtab_describe(const struct symtab *symtab, uint64_t addr);

/* The function whose code, or the padding after it, holds @addr; or NULL. Takes constant time. */
const struct symbol *function_at(const struct symtab *symtab, uint64_t addr);
/* Whether it is a part that the compiler split off: NAME.cold, NAME.cold.1, NAME.warm. */
bool function_is_fragment(const struct symbol *function);
/* Whether it is the padding that a kernel keeps before a function, for thunks and type hashes. */
bool function_is_prefix(const struct symbol *function);

static inline struct range symbol_range(const struct symbol *symbol)
{
	return (struct range){ symbol->addr, symbol->addr + symbol->size };
}

/* A function's name in a profile: "name", or "name/N" for a local one. The caller frees it. */
char *bolt_name(const struct symbol *function);

/* Every name that BOLT accepts in a profile: aliases too, and "name/file/M" for local ones. */
struct bolt_names {
	const struct symtab *symtab;
	struct strmap indexes;
	VEC(char *) owned;
};

void bolt_names_init(struct bolt_names *names, const struct symtab *symtab);
void bolt_names_deinit(struct bolt_names *names);
const struct symbol *bolt_names_find(const struct bolt_names *names, const char *name);
