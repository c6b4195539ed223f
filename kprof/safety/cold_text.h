/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The text that a patched kernel reserves for cold parts, and which functions may have one. */
#pragma once

#include "kprof/object/func.h"

#define COLD_TEXT_START "__bolt_reserved_start"
#define COLD_TEXT_END "__bolt_reserved_end"

struct cold_text {
	const struct object *kernel;
	struct range text;	   /* empty if the kernel has none within .text */
	VEC(struct range) watched; /* ranges that the kernel tests addresses against */
	bool livepatch;		   /* its stack check takes a function for one range */
};

void cold_text_init(struct cold_text *cold_text, const struct object *kernel);
void cold_text_deinit(struct cold_text *cold_text);

/* Whether the kernel treats code of @function in the reserved text as it does in place. */
bool cold_text_admits(const struct cold_text *cold_text, const struct symbol *function);
/* The symbol of a function's cold part: NAME.cold.N, with the N of its "name/N" or 0. */
char *cold_part_name(const struct symbol *function);
/* The bytes that the link has set aside under that name. Empty if there are none. */
struct range cold_text_slot(const struct cold_text *cold_text, const struct symbol *function);
