// SPDX-License-Identifier: GPL-2.0-or-later
/* A symtab's second index: functions as perf bounds and names them, so that counts agree with
 * perf's. */
#include "lib/elf/symtab.h"

static bool is_function(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

void symtab_add_perf(struct symtab *symtab, struct symbol symbol, uint64_t limit)
{
	symbol.sized = symbol.size != 0;
	symbol.max_size = limit - symbol.addr;
	symbol.size = MIN(symbol.size, symbol.max_size);
	vec_push(&symtab->perf_functions, symbol);
}

void symtab_add_perf_image(struct symtab *symtab, const struct image *image)
{
	vec_for_each(each, &image->symbols) {
		if (each->section >= image->sections.len || each->type == STT_SECTION ||
		    !*each->name)
			continue;

		const struct section *section = &image->sections.at[each->section];
		struct symbol symbol = *each;
		/* On Arm, $a, $t and $x only say which instruction set follows. */
		bool is_mapping_symbol = *symbol.name == '$' && !is_function(&symbol);

		/* The symbol of a Thumb function has its lowest bit set. */
		if (image->machine == EM_ARM && is_function(&symbol))
			symbol.addr &= ~(uint64_t)1;
		if (section_is_executable(section) && section_holds(section, symbol.addr) &&
		    !is_mapping_symbol)
			symtab_add_perf(symtab, symbol, section->addr + section->size);
	}
}

/*
 * Higher is better. The order follows choose_best_symbol() in tools/perf/util/symbol.c, and also
 * puts a function before a label. A marker comes last.
 */
static unsigned int alias_rank(const struct symbol *symbol)
{
	return !symbol_is_marker(symbol) << 4 | symbol->sized << 3 | is_function(symbol) << 2 |
	       (symbol->bind != STB_WEAK) << 1 | (symbol->bind == STB_GLOBAL);
}

static bool is_better_name(const struct symbol *a, const struct symbol *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	if (alias_rank(a) != alias_rank(b))
		return alias_rank(a) > alias_rank(b);
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	return strlen(a->name) > strlen(b->name);
}

/* Keeps the best name at each address, with the largest size that any of them has. */
static void merge_aliases(struct symtab *symtab)
{
	struct symbol *all = symtab->perf_functions.at;
	size_t kept = 0;

	for (size_t i = 0; i < symtab->perf_functions.len; i++) {
		struct symbol *symbol = &all[i], *last = kept ? &all[kept - 1] : NULL;

		if (!last || last->addr != symbol->addr) {
			all[kept++] = *symbol;
			continue;
		}

		uint64_t size = MAX(last->size, symbol->size);
		bool better = is_better_name(symbol, last);

		vec_push(&symtab->perf_aliases, better ? *last : *symbol);
		if (better)
			*last = *symbol;
		last->size = size;
	}
	symtab->perf_functions.len = kept;
}

void symtab_index_perf(struct symtab *symtab, bool padded)
{
	uint64_t outer_end = 0;

	vec_sort_by_key(&symtab->perf_functions);
	merge_aliases(symtab);
	vec_for_each(symbol, &symtab->perf_functions) {
		symbol->is_inner = symbol->addr < outer_end;
		if (symbol->is_inner && !symbol->size)
			symbol->size = outer_end - symbol->addr;
		outer_end = MAX(outer_end, symbol->addr + symbol->size);
		if (symbol != vec_last(&symtab->perf_functions))
			symbol->max_size = MIN(symbol->max_size, symbol[1].addr - symbol->addr);
		symbol->size =
			symbol->size ? MIN(symbol->size, symbol->max_size) : symbol->max_size;
		if (!padded)
			symbol->max_size = symbol->size;
	}
}

const struct symbol *perf_function_at(const struct symtab *symtab, uint64_t addr)
{
	const struct symbol *symbol = vec_floor(&symtab->perf_functions, addr);

	return symbol && addr - symbol->addr < symbol->max_size ? symbol : NULL;
}
