// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/kallsyms_index.h"

#include "kaslr/kallsyms.h"

#define PAGE_MASK ((uint64_t)4095)
#define FUNCTION_MAX_BYTES ((uint64_t)1 << 20)

static struct kallsyms_module *find_module(const struct kallsyms_index *index, const char *name)
{
	const size_t *number = strmap_get(&index->modules_by_name, name);

	return number ? &index->modules.at[*number] : NULL;
}

/* All symbols of a module share one copy of its name, so the pointers can be compared. */
static const char *intern_module(struct kallsyms_index *index, const struct kallsym *line)
{
	AUTO_FREE char *name = xstrndup(line->module, line->module_length);
	const struct kallsyms_module *known = find_module(index, name);

	if (known)
		return known->name;
	vec_push(&index->modules, (struct kallsyms_module){ xstrdup(name), .first = SIZE_MAX });
	*strmap_put(&index->modules_by_name, vec_last(&index->modules)->name) =
		index->modules.len - 1;
	return vec_last(&index->modules)->name;
}

static bool add_function(const struct kallsym *line, void *context)
{
	struct kallsyms_index *index = context;

	if (!line->addr || !line->type || !strchr("tTwW", line->type))
		return true;

	struct symbol symbol = { .addr = line->addr,
				 .name = xstrdup(line->name),
				 .file = line->module ? intern_module(index, line) : NULL,
				 .type = STT_FUNC,
				 .bind = line->type == 'T' ? STB_GLOBAL :
					 line->type == 't' ? STB_LOCAL :
							     STB_WEAK };

	vec_push(&index->symbols, symbol);
	return true;
}

struct error *kallsyms_index_read(struct kallsyms_index *index, const char *path)
{
	TRY(kallsyms_each(path, add_function, index));
	if (!index->symbols.len)
		return error_remedy(
			error_refused(
				"%s: has no function with an address; kptr_restrict hides them",
				path),
			"read /proc/kallsyms as root");
	vec_sort_by_key(&index->symbols);
	for (size_t i = 0; i < index->symbols.len; i++) {
		const char *name = index->symbols.at[i].file;
		struct kallsyms_module *module = name ? find_module(index, name) : NULL;

		if (module) {
			module->first = MIN(module->first, i);
			module->last = i;
		}
	}
	return NULL;
}

void kallsyms_index_deinit(struct kallsyms_index *index)
{
	vec_for_each(symbol, &index->symbols)
		free((char *)symbol->name);
	vec_for_each(module, &index->modules)
		free(module->name);
	vec_free(&index->symbols);
	vec_free(&index->modules);
	strmap_deinit(&index->modules_by_name);
}

uint64_t kallsyms_index_address(const struct kallsyms_index *index, const char *name)
{
	vec_for_each(symbol, &index->symbols)
		if (!symbol->file && strcmp(symbol->name, name) == 0)
			return symbol->addr;
	return 0;
}

/*
 * kallsyms gives no sizes, so a function ends where the next one starts. If the next is far away or
 * in another module, the function is taken to end with its page.
 */
static uint64_t end_of(const struct kallsyms_index *index, const struct symbol *symbol)
{
	const struct symbol *next = symbol;

	while (next < vec_last(&index->symbols) && next->addr == symbol->addr)
		next++;
	if (next->addr != symbol->addr && next->file == symbol->file &&
	    next->addr - symbol->addr < FUNCTION_MAX_BYTES)
		return next->addr;
	return MIN(symbol->addr | PAGE_MASK, UINT64_MAX - 1) + 1;
}

const char *kallsyms_index_module_at(const struct kallsyms_index *index, uint64_t addr,
				     uint64_t *start)
{
	const struct symbol *symbol = vec_floor(&index->symbols, addr);

	if (!symbol || !symbol->file || addr >= end_of(index, symbol))
		return NULL;
	*start = index->symbols.at[find_module(index, symbol->file)->first].addr & ~PAGE_MASK;
	return symbol->file;
}

/* Adds the symbols of @module from the address @start on, moved so that @start is the dso's base.
 */
static void fill(const struct kallsyms_index *index, struct dso *dso,
		 const struct kallsyms_module *module, uint64_t start)
{
	for (size_t i = module->first; i <= module->last; i++) {
		struct symbol symbol = index->symbols.at[i];

		if (symbol.file != module->name || symbol.addr < start)
			continue;
		symbol.addr += dso->base - start;
		dso->end = end_of(index, &index->symbols.at[i]) + (dso->base - start);
		symtab_add_perf(&dso->object.symtab, symbol, dso->end);
		dso->symbols = "kallsyms";
		dso->unresolved_reason = UNRESOLVED_NO_SYMBOL;
	}
	dso_create_entries(dso);
}

uint64_t kallsyms_index_fill_kernel(const struct kallsyms_index *index, struct dso *dso)
{
	uint64_t start =
		MAX(kallsyms_index_address(index, "_text"), index->symbols.at->addr) & ~PAGE_MASK;

	dso->base = 0;
	fill(index, dso, &(struct kallsyms_module){ .name = NULL, .last = index->symbols.len - 1 },
	     start);
	return start;
}

void kallsyms_index_fill_module(const struct kallsyms_index *index, struct dso *dso, uint64_t start)
{
	const struct kallsyms_module *module = find_module(index, dso->name);

	if (module)
		fill(index, dso, module, start);
}
