/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Applies each table's rules to its entries. */
#pragma once

#include "arch/x86/switch_table.h"
#include "lib/base/findings.h"
#include "lib/elf/relocs.h"
#include "sections/sites.h"
#include "sections/sweep.h"

struct checker {
	const struct image *image;
	const struct symtab *symtab;
	const reloc_vec *relocs;
	struct sweep sweep;
	range_vec alternatives; /* by address; each end is the furthest so far */
	findings *findings;

	/* The entry that is being checked. */
	const char *kind, *name; /* of its table: the first starts the rule ids */
	size_t index;
	uint64_t site;
	bool in_doubt;
	size_t unchecked; /* entries of the table so far that could not be checked */
};

void checker_init(struct checker *checker, const struct symtab *symtab, const table_vec *tables,
		  const reloc_vec *relocs, findings *list);
void checker_deinit(struct checker *checker);

void check_table(struct checker *checker, const struct table *table);

/* Applies the module loader's rules to the relocations of a placed module. */
void check_relocations(struct checker *checker);

typedef VEC(struct switch_table) switch_table_vec;

/* Finds the compiler's tables of absolute addresses, which no section lists. */
void switch_tables_find(struct checker *checker, switch_table_vec *tables);
void check_switch_tables(struct checker *checker, const switch_table_vec *tables);

/* For the rules. */

void checker_start_table(struct checker *checker, const char *kind, const char *name);
void checker_start_entry(struct checker *checker, size_t index, uint64_t site);
/* Reports the current entry under the rule KIND.@fault. */
PRINTF(3, 4) void entry_error(struct checker *checker, const char *fault, const char *format, ...);
void entry_unchecked(struct checker *checker);

bool checker_decode(struct checker *checker, uint64_t addr, struct insn *insn);
/* Whether a key of @table can be at @addr. A field that lost its relocation points to itself. */
bool checker_is_variable(const struct checker *checker, const struct table *table, uint64_t addr);
/* The undefined symbol that the field at @addr refers to, or NULL. Only a module has any. */
const struct symbol *checker_import(const struct checker *checker, uint64_t addr);
bool checker_in_alternative(const struct checker *checker, uint64_t addr);
/* Whether the bytes decode into instructions that end exactly at their end. */
bool checker_is_whole(struct checker *checker, uint64_t addr, size_t size);

/* These report what is wrong, or count the entry as unchecked, and then return false. */
bool check_boundary(struct checker *checker, uint64_t addr, const char *what);
bool site_insn(struct checker *checker, struct insn *insn);
bool covering_insn(struct checker *checker, struct insn *insn);

/* The @length bytes at @site are whole instructions of one function. */
void check_span(struct checker *checker, uint64_t site, size_t length);
