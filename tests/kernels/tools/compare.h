/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Compares the text of an unoptimised and an optimised guest by meaning. The sites come from the
 * unoptimised kernel's tables alone, since those of the other are what is being tested.
 */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/base/findings.h"
#include "tests/kernels/tools/guest.h"

/* Code that is in one piece in both kernels. */
struct run {
	uint64_t addr, old_addr; /* the key is the new address */
	uint32_t length, old_length;
	enum move_kind kind;
};

/* What the unoptimised kernel does with most sites of one kind in one half of a cache line. */
struct custom {
	char *form;
	size_t lead;
};

#define SITE_CLASSES 32

struct comparison {
	struct guest old, new;
	struct code_map map;
	VEC(struct run) runs; /* of the rewritten functions */
	struct custom customs[SITE_CLASSES][2];
	findings differences;
	size_t prefix_size;		   /* what the configuration puts before a function, or 0 */
	size_t prefixes, exposed_prefixes; /* compared; and of those, after a rewritten function */
	size_t changed_half; /* sites that had to be patched otherwise than before they moved */
};

/* Call it once, when the guests and the map are there. */
void compare_text(struct comparison *comparison);
/* Compares the run that holds the new @addr again. */
void compare_at(struct comparison *comparison, uint64_t addr);
/* The window of the return, retpoline or static call site at the old @addr, if there is one. */
bool window_at(const struct comparison *comparison, uint64_t addr, struct window *window);
void comparison_deinit(struct comparison *comparison);
