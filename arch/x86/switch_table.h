/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The jump tables that a compiler makes for switch statements, found from the code. */
#pragma once

#include "arch/x86/insn.h"
#include "lib/elf/image.h"

struct switch_table {
	uint64_t addr;
	uint64_t jump; /* the instruction that uses it */
	size_t cases;  /* from the range check before the jump; 0 if there is none */
	bool exact;    /* the check comes right before the jump, and is of the index register */
	bool relative; /* its entries are 32-bit offsets from @addr, instead of addresses */
};

/* Fills in @table if @jump, one of a function's @insns, goes through a table. */
bool switch_table_match(struct switch_table *table, const insn_vec *insns, const struct insn *jump,
			const struct image *image);
/* Where an entry leads, or 0 if it is not in the file. */
uint64_t switch_table_case(const struct switch_table *table, size_t index,
			   const struct image *image);
/* Whether some case is one of @insns, and every other is an instruction too or is other code. */
bool switch_table_is_plausible(const struct switch_table *table, const insn_vec *insns,
			       const struct image *image);
