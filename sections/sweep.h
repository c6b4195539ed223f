/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where instructions start, from a linear sweep of all the code that restarts at each symbol. */
#pragma once

#include "arch/x86/insn.h"
#include "lib/elf/symtab.h"

enum mark {
	MARK_INSIDE,  /* within an instruction, or not code at all */
	MARK_UNKNOWN, /* after something that does not decode, up to the next symbol */
	MARK_START,   /* plus the instruction's enum insn_kind */
};

struct sweep {
	const struct image *image;
	uint8_t **marks; /* for each section of code, an enum mark for each byte */
};

void sweep_init(struct sweep *sweep, const struct symtab *symtab);
void sweep_deinit(struct sweep *sweep);

/* The marks from @addr to the end of its section, or NULL outside the code. */
const uint8_t *sweep_marks(const struct sweep *sweep, uint64_t addr);
/* The end of a section counts as a start. */
enum mark sweep_mark(const struct sweep *sweep, uint64_t addr);
