/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Compares the text of an unoptimised and an optimised guest by what it does. Sites come from the
 * unoptimised kernel's tables alone, since those of the other are what is being tested.
 */
#pragma once

#include "kprof/object/addr_map.h"
#include "lib/base/findings.h"
#include "tests/kernels/tools/guest.h"

/* Code that is contiguous in both kernels. */
struct code_pair {
	uint64_t addr, old_addr; /* the key is the new address */
	uint32_t length, old_length;
	enum move_kind kind;
};

/* How the unoptimised kernel patches most sites of one kind in one half of a cache line. */
struct usual_patch {
	char *form;
	size_t lead; /* its lead in the majority vote */
};

#define SITE_CLASSES 32
/* The mov, add and je that come before a kCFI check's trap. */
#define CHECK_BEFORE_TRAP 12

struct text_comparison {
	struct guest old, new;
	struct addr_map map;
	VEC(struct code_pair) ranges; /* of all the code */
	struct usual_patch usual_patches[SITE_CLASSES][2];
	findings differences;
	size_t prefix_size;		   /* what the configuration puts before a function, or 0 */
	size_t prefixes, exposed_prefixes; /* compared; and of those, after a rewritten function */
	size_t changed_half; /* sites that had to be patched otherwise than before they moved */
};

/* Call it once, when the guests and the map are there. */
void compare_text(struct text_comparison *comparison);
/* Compares the range that holds the new @addr again. */
void compare_at(struct text_comparison *comparison, uint64_t addr);
/* The window of the return, retpoline or static call site at the old @addr, if there is one. */
bool window_at(const struct text_comparison *comparison, uint64_t addr,
	       struct patch_window *window);
void comparison_deinit(struct text_comparison *comparison);
