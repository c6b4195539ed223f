/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The padding before a kernel function's entry, which the boot fills with a call depth thunk or
 * a FineIBT check. Symbols do not show where it starts: Clang gives none to a function without a
 * type hash, and its __cfi_ symbol may cover only the hash. So we measure it.
 */
#pragma once

#include "lib/elf/symtab.h"

struct prefixes {
	const struct symtab *symtab;
	uint64_t size; /* the longest distance from a prefix symbol to its function, or 0 */
};

struct prefixes prefixes_measure(const struct symtab *symtab);
/* The earliest place where the prefix of the code at @entry may start, but not before @limit. */
uint64_t prefix_start(const struct prefixes *prefixes, uint64_t entry, uint64_t limit);
/* The function whose prefix holds @addr, or NULL. */
const struct symbol *function_after_prefix(const struct prefixes *prefixes, uint64_t addr);
