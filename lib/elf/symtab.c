// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/symtab.h"

#define MIN_BUCKET_SHIFT 10

static const struct section *section_of(const struct image *image, const struct symbol *symbol)
{
	return symbol->section < image->sections.len ? &image->sections.at[symbol->section] : NULL;
}

static bool is_loaded(const struct image *image, const struct symbol *symbol)
{
	const struct section *section = section_of(image, symbol);

	if (!symbol->addr || !*symbol->name || symbol->type == STT_FILE)
		return false;
	/* An undefined symbol has an address only in a relocatable file that was given addresses.
	 */
	if (symbol->section == SHN_UNDEF)
		return image->type == ET_REL;
	return symbol->section == SPECIAL_SECTION(SHN_ABS) ||
	       (section && (section->flags & SHF_ALLOC));
}

static bool is_typed(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* Sorts the symbols, and numbers the locals that share a name in that order. */
static void sort_symbols(struct symtab *symtab)
{
	const struct image *image = symtab->image;
	AUTO_FREE uint32_t *seen = xcalloc(image->symbols.len, sizeof(*seen));

	vec_reserve(&symtab->by_addr, image->symbols.len);
	for (int typed = 1; typed >= 0; typed--)
		vec_for_each(symbol, &image->symbols)
			if (is_typed(symbol) == typed && is_loaded(image, symbol))
				vec_push(&symtab->by_addr,
					 (struct symbol_ref){ symbol->addr, symbol, 0 });
	vec_sort_by_key(&symtab->by_addr);
	vec_for_each(ref, &symtab->by_addr)
		if (ref->symbol->bind == STB_LOCAL)
			ref->number =
				++seen[image_symbol(image, ref->symbol->name) - image->symbols.at];
}

static bool may_start_function(const struct symbol *symbol, const struct section *section)
{
	return section && section_is_code(section) &&
	       symbol->addr - section->addr < section->size &&
	       !starts_with(symbol->name, "__bolt_reserved_") &&
	       strcmp(symbol->name, "__hot_start") != 0 && strcmp(symbol->name, "__hot_end") != 0;
}

bool symbol_is_marker(const struct symbol *symbol)
{
	static const char *const endings[] = { "_start", "_end",   "_begin",	"_text",
					       "_stext", "_etext", "_sinittext" };
	const char *name = symbol->name;

	/* The array of all retpolines has the address of the first, whose own name says more. */
	if (ends_with(name, "_thunk_array"))
		return true;
	if (symbol->size || *name != '_' || is_typed(symbol))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (ends_with(name, endings[i]))
			return true;
	return starts_with(name, "__start_") || starts_with(name, "__stop_") ||
	       starts_with(name, "__end_");
}

static void take_name(struct symbol *function, const struct symbol *alias)
{
	struct symbol renamed = *alias;

	renamed.size = function->size;
	renamed.max_size = function->max_size;
	*function = renamed;
}

/* Returns true if @symbol is an alias of @last or lies inside it. Otherwise it ends @last. */
static bool absorb(struct symbol *last, const struct symbol *symbol)
{
	uint64_t offset = symbol->addr - last->addr;
	bool plain_label = symbol->type == STT_NOTYPE && !symbol->size && symbol->bind == STB_LOCAL;

	if (offset >= last->max_size)
		return false;
	if (offset == 0) {
		if (symbol_is_marker(last) && !symbol_is_marker(symbol) &&
		    symbol->type != STT_OBJECT)
			take_name(last, symbol);
		if (is_typed(symbol) || !is_typed(last))
			last->size = MIN(MAX(last->size, symbol->size), last->max_size);
		return true;
	}
	if (offset < last->size || (!last->size && plain_label)) {
		last->has_inner_symbol = true;
		return true;
	}
	last->max_size = offset;
	return false;
}

static void find_functions(struct symtab *symtab)
{
	vec_for_each(ref, &symtab->by_addr) {
		const struct section *section = section_of(symtab->image, ref->symbol);
		struct symbol function = *ref->symbol;

		function.number = ref->number;
		if (!may_start_function(&function, section) ||
		    (symtab->functions.len && absorb(vec_last(&symtab->functions), &function)) ||
		    function.type == STT_OBJECT)
			continue;
		function.max_size = section->addr + section->size - function.addr;
		function.size = MIN(function.size, function.max_size);
		vec_push(&symtab->functions, function);
	}
	vec_for_each(function, &symtab->functions) {
		function->sized = function->size != 0;
		if (!function->sized)
			function->size = function->max_size;
	}
}

/* Buckets grow if the functions are far apart, so that the index stays small. */
static void fill_buckets(struct symtab *symtab)
{
	const struct symbol *all = symtab->functions.at;
	size_t count = symtab->functions.len, current = 0;
	uint64_t extent = all[count - 1].addr - all->addr;

	symtab->bucket_shift = MIN_BUCKET_SHIFT;
	while (extent >> symtab->bucket_shift > 4 * count)
		symtab->bucket_shift++;
	for (uint64_t bucket = 0; bucket <= extent >> symtab->bucket_shift; bucket++) {
		while (current + 1 < count &&
		       all[current + 1].addr - all->addr <= bucket << symtab->bucket_shift)
			current++;
		vec_push(&symtab->buckets, current);
	}
	vec_push(&symtab->buckets, count - 1);
}

void symtab_init(struct symtab *symtab, const struct image *image)
{
	symtab->image = image;
	sort_symbols(symtab);
	find_functions(symtab);
	if (symtab->functions.len)
		fill_buckets(symtab);
}

void symtab_deinit(struct symtab *symtab)
{
	vec_free(&symtab->perf_aliases);
	vec_free(&symtab->perf_functions);
	vec_free(&symtab->buckets);
	vec_free(&symtab->functions);
	vec_free(&symtab->by_addr);
}

const struct symbol *function_at(const struct symtab *symtab, uint64_t addr)
{
	const struct symbol *all = symtab->functions.at;

	if (!all || addr < all->addr)
		return NULL;

	size_t bucket = MIN((addr - all->addr) >> symtab->bucket_shift, symtab->buckets.len - 2);
	size_t first = symtab->buckets.at[bucket], last = symtab->buckets.at[bucket + 1];
	const struct symbol *function =
		keyed_floor(all + first, last - first + 1, sizeof(*all), addr);

	return addr - function->addr < function->max_size ? function : NULL;
}

static char *numbered_name(const char *name, uint32_t number)
{
	const char *prefix = starts_with(name, ".L") ? "PG" : "";

	return number ? xasprintf("%s%s/%" PRIu32, prefix, name, number) : xstrdup(name);
}

char *bolt_name(const struct symbol *function)
{
	return numbered_name(function->name, function->number);
}

bool function_is_fragment(const struct symbol *function)
{
	for (const char *dot = function->name; (dot = strchr(dot, '.')); dot++) {
		if (!starts_with(dot, ".cold") && !starts_with(dot, ".warm"))
			continue;

		const char *rest = dot + strlen(".cold");

		if (!*rest ||
		    (*rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]))
			return true;
	}
	return false;
}

bool function_is_prefix(const struct symbol *function)
{
	return starts_with(function->name, "__pfx_") || starts_with(function->name, "__cfi_");
}

char *symtab_describe(const struct symtab *symtab, uint64_t addr)
{
	const struct symbol *function = function_at(symtab, addr);

	if (!function)
		return xasprintf("0x%" PRIx64, addr);
	return xasprintf("%s+0x%" PRIx64, function->name, addr - function->addr);
}

static char *owned(struct bolt_names *names, char *name)
{
	vec_push(&names->owned, name);
	return name;
}

void bolt_names_init(struct bolt_names *names, const struct symtab *symtab)
{
	CLEANUP(strmap_deinit) struct strmap per_file = { 0 };

	*names = (struct bolt_names){ .symtab = symtab };
	strmap_reserve(&names->indexes, symtab->by_addr.len);
	vec_for_each(ref, &symtab->by_addr) {
		const struct symbol *symbol = ref->symbol;
		const struct symbol *function = vec_find(&symtab->functions, ref->addr);

		if (!function)
			continue;

		size_t index = (size_t)(function - symtab->functions.at);
		char *name = owned(names, numbered_name(symbol->name, ref->number));

		*strmap_put(&names->indexes, name) = index;
		if (!symbol->file || !is_typed(symbol))
			continue;
		name = owned(names, xasprintf("%s/%s", symbol->name, symbol->file));
		name = owned(names, numbered_name(name, ++*strmap_put(&per_file, name)));
		*strmap_put(&names->indexes, name) = index;
	}
}

void bolt_names_deinit(struct bolt_names *names)
{
	vec_for_each(name, &names->owned)
		free(*name);
	vec_free(&names->owned);
	strmap_deinit(&names->indexes);
}

const struct symbol *bolt_names_find(const struct bolt_names *names, const char *name)
{
	const size_t *index = strmap_get(&names->indexes, name);

	return index ? &names->symtab->functions.at[*index] : NULL;
}
