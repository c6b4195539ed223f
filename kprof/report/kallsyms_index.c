// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/kallsyms_index.h"

#include <ctype.h>

#include "kaslr/kallsyms.h"

/* kallsyms gives no sizes, so the last function of a module is taken to end with its page. */
#define PAGE_MASK ((uint64_t)4095)
#define FUNCTION_MAX_BYTES ((uint64_t)1 << 20)

static const char *module_of(struct kallsyms_index *ksyms, const struct kallsym *symbol)
{
	AUTO_FREE char *name = xstrndup(symbol->module, symbol->module_length);

	if (!ksyms->modules.len || strcmp(*vec_last(&ksyms->modules), name) != 0)
		vec_push(&ksyms->modules, xstrdup(name));
	return *vec_last(&ksyms->modules);
}

static bool add_function(const struct kallsym *symbol, void *context)
{
	struct kallsyms_index *ksyms = context;

	if (symbol->addr && symbol->type && strchr("tTwW", symbol->type))
		vec_push(&ksyms->list,
			 (struct ksym){ symbol->addr, xstrdup(symbol->name),
					symbol->module ? module_of(ksyms, symbol) : NULL,
					symbol->type });
	return true;
}

struct error *kallsyms_index_read(struct kallsyms_index *ksyms, const char *path)
{
	TRY(kallsyms_each(path, add_function, ksyms));
	if (!ksyms->list.len)
		return error_remedy(
			error_refused(
				"%s: has no function with an address; kptr_restrict hides them",
				path),
			"read /proc/kallsyms as root");
	vec_sort_by_key(&ksyms->list);
	for (size_t i = ksyms->list.len; i > 0; i--)
		if (ksyms->list.at[i - 1].module)
			*strmap_put(&ksyms->starts, ksyms->list.at[i - 1].module) = i;
	return NULL;
}

void kallsyms_index_deinit(struct kallsyms_index *ksyms)
{
	vec_for_each(symbol, &ksyms->list)
		free(symbol->name);
	vec_free(&ksyms->list);
	texts_free(&ksyms->modules);
	strmap_deinit(&ksyms->starts);
}

uint64_t kallsyms_index_address(const struct kallsyms_index *ksyms, const char *name)
{
	vec_for_each(symbol, &ksyms->list)
		if (!symbol->module && strcmp(symbol->name, name) == 0)
			return symbol->addr;
	return 0;
}

uint64_t kallsyms_index_module_start(const struct kallsyms_index *ksyms, const char *module)
{
	const size_t *number = strmap_get(&ksyms->starts, module);

	return number ? ksyms->list.at[*number - 1].addr & ~PAGE_MASK : 0;
}

static bool same_owner(const struct ksym *symbol, const char *module)
{
	return module && symbol->module ? strcmp(symbol->module, module) == 0 :
					  module == symbol->module;
}

static uint64_t limit_of(const struct kallsyms_index *ksyms, const struct ksym *symbol)
{
	const struct ksym *next = symbol;

	while (next < vec_last(&ksyms->list) && next->addr == symbol->addr)
		next++;
	if (next->addr != symbol->addr && same_owner(next, symbol->module) &&
	    next->addr - symbol->addr < FUNCTION_MAX_BYTES)
		return next->addr;
	return MIN(symbol->addr | PAGE_MASK, UINT64_MAX - 1) + 1;
}

const struct ksym *kallsyms_index_in_module_at(const struct kallsyms_index *ksyms, uint64_t addr)
{
	const struct ksym *symbol = vec_floor(&ksyms->list, addr);

	return symbol && symbol->module && addr < limit_of(ksyms, symbol) ? symbol : NULL;
}

static void fill(const struct kallsyms_index *ksyms, struct dso *dso, const char *module,
		 uint64_t start)
{
	vec_for_range(symbol, &ksyms->list, start, UINT64_MAX) {
		if (!same_owner(symbol, module))
			continue;

		uint64_t shift = dso->base - start;

		dso->end = limit_of(ksyms, symbol) + shift;
		dso_add_symbol(dso, symbol->addr + shift, 0, dso->end, symbol->name,
			       tolower(symbol->type) == 'w' ? STB_WEAK :
			       isupper(symbol->type)	    ? STB_GLOBAL :
							      STB_LOCAL,
			       true);
		dso->symbols = "kallsyms";
		dso->unresolved_reason = UNRESOLVED_NO_SYMBOL;
	}
	dso_finalize(dso);
}

uint64_t kallsyms_index_fill_kernel(const struct kallsyms_index *ksyms, struct dso *dso)
{
	uint64_t start =
		MAX(kallsyms_index_address(ksyms, "_text"), ksyms->list.at->addr) & ~PAGE_MASK;

	dso->base = 0;
	fill(ksyms, dso, NULL, start);
	return start;
}

void kallsyms_index_fill_module(const struct kallsyms_index *ksyms, struct dso *dso, uint64_t start)
{
	if (kallsyms_index_module_start(ksyms, dso->name))
		fill(ksyms, dso, dso->name, start);
}
