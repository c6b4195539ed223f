/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user's choice of the functions to optimise. */
#pragma once

#include "lib/base/text.h"
#include "lib/elf/symtab.h"

/* Zero-initialised selects every function. */
struct selection {
	pattern_vec skip, only;
};

/*
 * Whether the shell pattern names @function: by any of its symbols, with or without a suffix such
 * as ".isra.0"; as "name/N" for the Nth static one, or "name/0" for the global one; or by the cold
 * part it would get.
 */
bool pattern_names_function(const char *pattern, const struct symtab *symtab,
			    const struct symbol *function);
bool selection_has(const struct selection *selection, const struct symtab *symtab,
		   const struct symbol *function);
void selection_deinit(struct selection *selection);
