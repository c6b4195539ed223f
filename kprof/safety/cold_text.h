/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text that a patched kernel reserves for cold parts, and which functions may have one. */
#pragma once

#include "kprof/object/func.h"

#define RESERVE_START "__bolt_reserved_start"
#define RESERVE_END "__bolt_reserved_end"

struct reserve {
	const struct kernel *kernel;
	struct span text;	  /* empty if the kernel has none within .text */
	VEC(struct span) watched; /* ranges that the kernel tests addresses against */
	bool livepatch;		  /* its stack check takes a function for one range */
};

void reserve_init(struct reserve *reserve, const struct kernel *kernel);
void reserve_deinit(struct reserve *reserve);

/* Whether the kernel treats code of @function in the reserved text as it does in place. */
bool reserve_admits(const struct reserve *reserve, const struct function *function);
/* The symbol of a function's cold part: NAME.cold.N, with the N of its "name/N" or 0. */
char *reserve_symbol_name(const struct function *function);
/* The bytes that the link has set aside under that name, or an empty span. */
struct span reserve_slot(const struct reserve *reserve, const struct function *function);
