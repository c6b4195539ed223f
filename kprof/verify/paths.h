/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where control can go in the old text, across functions and however the boot patches it. */
#pragma once

#include "kprof/verify/verifier.h"

typedef VEC(const struct instr *) instr_list;

struct paths {
	const struct verifier *verifier;
	/* For each old instruction. */
	uint8_t *returns; /* what paths_may_return() has found for it, once asked */
	uint32_t *visits; /* the last search that came by */
	uint32_t search;
	u64_vec noreturn_imports; /* their addresses, in order */
};

void paths_init(struct paths *paths, const struct verifier *verifier);
void paths_deinit(struct paths *paths);

/* Appends what can run at @addr: the instruction there, and the replacements for it. */
void paths_at(const struct paths *paths, uint64_t addr, instr_list *list);
/* Appends what can run after @instr. It steps over calls, and goes into no thunk. */
void paths_after(const struct paths *paths, const struct instr *instr, instr_list *list);
/* Whether the code at @addr may get back to its caller. In doubt it does. */
bool paths_may_return(struct paths *paths, uint64_t addr);
/* Whether @instr is a BUG, or a call that is shown never to return. */
bool paths_end_at(struct paths *paths, const struct instr *instr);
/* Whether @instr is a return, by itself or through the thunk. */
bool paths_is_return(const struct paths *paths, const struct instr *instr);
