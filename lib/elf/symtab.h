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
	/* By address. Each is the first symbol at its address that is no marker, with the largest
	 * size of any. */
	VEC(struct symbol) functions;

	/* For each 2^@bucket_shift bytes of code, the last function that starts at or before. */
	VEC(uint32_t) buckets;
	unsigned int bucket_shift;

	/*
	 * The second index, from symtab_index_perf(). Unlike BOLT, perf starts a new function at
	 * each label inside one, and has its own choice among aliases. Both lists are by address.
	 */
	VEC(struct symbol) perf_functions;
	VEC(struct symbol) perf_aliases; /* the names that were not chosen */
};

/* Builds BOLT's index. @symtab must be zeroed, or have only perf's index. */
void symtab_init(struct symtab *symtab, const struct image *image);
void symtab_deinit(struct symtab *symtab);
/* "name+0x12", or the bare address outside every function. The caller frees it. */
char *symtab_describe(const struct symtab *symtab, uint64_t addr);

/* The function whose code, or the padding after it, holds @addr; or NULL. Takes constant time. */
const struct symbol *function_at(const struct symtab *symtab, uint64_t addr);
/* Whether it only marks where a region starts or ends, such as __softirqentry_text_end. */
bool symbol_is_marker(const struct symbol *symbol);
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

/* perf's index. Its symbols may come from an ELF file, from kallsyms or from a recording. */

/* Borrows the name. With a size of 0, the symbol reaches to the next one, but not past @limit. */
void symtab_add_perf(struct symtab *symtab, struct symbol symbol, uint64_t limit);
/* Adds each symbol that is in the code of @image. */
void symtab_add_perf_image(struct symtab *symtab, const struct image *image);
/* Call this after the last addition. With @padded, each max_size includes the gap that follows. */
void symtab_index_perf(struct symtab *symtab, bool padded);
const struct symbol *perf_function_at(const struct symtab *symtab, uint64_t addr);
