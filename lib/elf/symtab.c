// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/elf/symtab.h"

#define OPCODE_NOP 0x90

static const struct section *section_of(const struct image *image, const struct symbol *symbol)
{
	return symbol->section < image->sections.len ? &image->sections.at[symbol->section] : NULL;
}

static bool is_placed(const struct image *image, const struct symbol *symbol)
{
	const struct section *section = section_of(image, symbol);

	if (!symbol->addr || !*symbol->name || symbol->type == STT_FILE)
		return false;
	return symbol->section == SHN_ABS || (section && (section->flags & SHF_ALLOC));
}

static bool is_typed(const struct symbol *symbol)
{
	return symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
}

/* Sorts the symbols, and numbers the locals that share a name in that order. */
static void place_symbols(struct functions *functions)
{
	const struct image *image = functions->image;
	AUTO_FREE uint32_t *seen = xcalloc(image->symbols.len, sizeof(*seen));

	vec_reserve(&functions->symbols, image->symbols.len);
	for (int typed = 1; typed >= 0; typed--)
		vec_for_each(symbol, &image->symbols)
			if (is_typed(symbol) == typed && is_placed(image, symbol))
				vec_push(&functions->symbols,
					 (struct placed_symbol){ symbol->addr, symbol, 0 });
	vec_sort_by_key(&functions->symbols);
	vec_for_each(placed, &functions->symbols)
		if (placed->symbol->bind == STB_LOCAL)
			placed->number = ++seen[image_symbol(image, placed->symbol->name) -
						image->symbols.at];
}

static bool may_start_function(const struct symbol *symbol, const struct section *section)
{
	return section && section_is_code(section) &&
	       symbol->addr - section->addr < section->size &&
	       !starts_with(symbol->name, "__bolt_reserved_") &&
	       strcmp(symbol->name, "__hot_start") != 0 && strcmp(symbol->name, "__hot_end") != 0;
}

/* Whether @symbol is an alias of @last or lies inside it, and so starts nothing. */
static bool absorb(struct function *last, const struct symbol *symbol)
{
	uint64_t offset = symbol->addr - last->addr;
	bool plain_label = symbol->type == STT_NOTYPE && !symbol->size && symbol->bind == STB_LOCAL;

	if (offset >= last->max_size)
		return false;
	if (offset == 0) {
		if (is_typed(symbol) || !is_typed(last->symbol))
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

/* A __cfi_ symbol may cover the type hash alone, so we measure up to the function that it names. */
static uint64_t prefix_size(const struct functions *functions, const struct function *prefix)
{
	uint64_t end = prefix->addr + prefix->max_size;

	vec_for_range(placed, &functions->symbols, end, end + 1)
		if (!strcmp(placed->symbol->name, prefix->symbol->name + strlen("__cfi_")))
			return prefix->max_size;
	return prefix->sized ? prefix->size : 0;
}

void functions_init(struct functions *functions, const struct image *image)
{
	*functions = (struct functions){ .image = image };
	place_symbols(functions);
	vec_for_each(placed, &functions->symbols) {
		const struct symbol *symbol = placed->symbol;
		const struct section *section = section_of(image, symbol);

		if (!may_start_function(symbol, section) ||
		    (functions->list.len && absorb(vec_last(&functions->list), symbol)) ||
		    symbol->type == STT_OBJECT)
			continue;

		uint64_t left = section->addr + section->size - symbol->addr;

		vec_push(&functions->list, (struct function){ .addr = symbol->addr,
							      .size = MIN(symbol->size, left),
							      .max_size = left,
							      .symbol = symbol,
							      .number = placed->number });
	}
	vec_for_each(function, &functions->list) {
		function->sized = function->size != 0;
		if (!function->sized)
			function->size = function->max_size;
		if (function_is_prefix(function))
			functions->prefix_size =
				MAX(functions->prefix_size, prefix_size(functions, function));
	}
}

void functions_deinit(struct functions *functions)
{
	vec_free(&functions->list);
	vec_free(&functions->symbols);
}

const struct function *function_at(const struct functions *functions, uint64_t addr)
{
	const struct function *function = vec_floor(&functions->list, addr);

	return function && addr - function->addr < function->max_size ? function : NULL;
}

static char *numbered_name(const char *name, uint32_t number)
{
	const char *prefix = starts_with(name, ".L") ? "PG" : "";

	return number ? xasprintf("%s%s/%" PRIu32, prefix, name, number) : xstrdup(name);
}

char *function_name(const struct function *function)
{
	return numbered_name(function->symbol->name, function->number);
}

bool function_is_fragment(const struct function *function)
{
	for (const char *dot = function->symbol->name; (dot = strchr(dot, '.')); dot++) {
		if (!starts_with(dot, ".cold") && !starts_with(dot, ".warm"))
			continue;

		const char *rest = dot + strlen(".cold");

		if (!*rest ||
		    (*rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]))
			return true;
	}
	return false;
}

bool function_is_prefix(const struct function *function)
{
	return starts_with(function->symbol->name, "__pfx_") ||
	       starts_with(function->symbol->name, "__cfi_");
}

/*
 * Compilers fill a prefix with one-byte NOPs, which patch_dest() in arch/x86/kernel/callthunks.c
 * expects, while assemblers align with long ones. So a run of those counts even with no symbol.
 */
uint64_t functions_prefix_start(const struct functions *functions, uint64_t entry, uint64_t limit)
{
	const uint8_t *bytes = image_bytes(functions->image, limit, entry - limit);
	uint64_t start = entry;

	while (bytes && start > limit && bytes[start - 1 - limit] == OPCODE_NOP)
		start--;
	return MIN(start, entry - MIN(entry - limit, functions->prefix_size));
}

const struct function *function_after_prefix(const struct functions *functions, uint64_t addr)
{
	const struct function *before = function_at(functions, addr);

	if (!before || before == vec_last(&functions->list))
		return NULL;

	const struct function *next = before + 1;
	uint64_t end = before->addr + before->size;

	if (function_is_prefix(before))
		return next;
	if (addr < end || function_is_prefix(next))
		return NULL;
	return addr >= functions_prefix_start(functions, next->addr, end) ? next : NULL;
}

char *functions_describe(const struct functions *functions, uint64_t addr)
{
	const struct function *function = function_at(functions, addr);

	if (!function)
		return xasprintf("0x%" PRIx64, addr);
	return xasprintf("%s+0x%" PRIx64, function->symbol->name, addr - function->addr);
}

static char *owned(struct function_names *names, char *name)
{
	vec_push(&names->owned, name);
	return name;
}

void function_names_init(struct function_names *names, const struct functions *functions)
{
	CLEANUP(strmap_deinit) struct strmap per_file = { 0 };

	*names = (struct function_names){ .functions = functions };
	vec_for_each(placed, &functions->symbols) {
		const struct symbol *symbol = placed->symbol;
		const struct function *function = vec_find(&functions->list, placed->addr);

		if (!function)
			continue;

		size_t index = (size_t)(function - functions->list.at);
		char *name = owned(names, numbered_name(symbol->name, placed->number));

		*strmap_put(&names->indexes, name) = index;
		if (!symbol->file || !is_typed(symbol))
			continue;
		name = owned(names, xasprintf("%s/%s", symbol->name, symbol->file));
		name = owned(names, numbered_name(name, ++*strmap_put(&per_file, name)));
		*strmap_put(&names->indexes, name) = index;
	}
}

void function_names_deinit(struct function_names *names)
{
	vec_for_each(name, &names->owned)
		free(*name);
	vec_free(&names->owned);
	strmap_deinit(&names->indexes);
}

const struct function *function_named(const struct function_names *names, const char *name)
{
	const size_t *index = strmap_get(&names->indexes, name);

	return index ? &names->functions->list.at[*index] : NULL;
}
