// SPDX-License-Identifier: GPL-2.0-or-later
/* Relates the code map of a kernel that was optimised before its link to the unoptimised link. */
#include "kprof/object/addr_map.h"

/* A linker script puts its own symbols at the edges of sections, which need not keep their
 * distances. */
static bool is_pairable(const struct image *image, const struct symbol *symbol)
{
	bool is_bound = symbol->type == STT_NOTYPE && !symbol->size && symbol->bind != STB_LOCAL &&
			(ends_with(symbol->name, "_start") || ends_with(symbol->name, "_end"));

	return *symbol->name && symbol->type != STT_SECTION && !is_bound &&
	       symbol->section < image->sections.len &&
	       (image->sections.at[symbol->section].flags & SHF_ALLOC);
}

/* A symbol of a function that moved stands for that function's old place. */
static uint64_t old_place(const struct addr_map *map, uint64_t addr)
{
	const struct move_ref *ref = addr_map_find_new(map, addr);

	return ref ? ref->func->addr + (addr - ref->func->hot.addr) : addr;
}

/* Both links read the same objects, so symbols of one name are in the same order in both tables. */
static void pair_symbols(symbol_pair_vec *pairs, const struct addr_map *map,
			 const struct image *original, const struct image *optimized)
{
	/* A chain of the unpaired symbols of each name in @original. A link is an index plus one.
	 */
	CLEANUP(strmap_deinit) struct strmap first = { 0 };
	AUTO_FREE size_t *next = xcalloc(original->symbols.len, sizeof(*next));

	for (size_t i = original->symbols.len; i--;) {
		if (!is_pairable(original, &original->symbols.at[i]))
			continue;

		size_t *head = strmap_put(&first, original->symbols.at[i].name);

		next[i] = *head;
		*head = i + 1;
	}
	vec_for_each(symbol, &optimized->symbols) {
		size_t *head = strmap_put(&first, symbol->name);
		if (!*head || !is_pairable(optimized, symbol))
			continue;
		vec_push(pairs, (struct symbol_pair){ old_place(map, symbol->addr),
						      original->symbols.at[*head - 1].addr });
		*head = next[*head - 1];
	}
	vec_sort_by_key(pairs);
}

static void shift_func(struct moved_func *func, uint64_t by)
{
	func->addr += by;
	vec_for_each(move, &func->moves) {
		move->old_addr += by;
		move->old_target += move->old_target ? by : 0;
	}
}

void addr_map_rebase(struct addr_map *map, const struct image *original,
		     const struct image *optimized)
{
	if (optimized->type == ET_REL || !image_section(optimized, KERNEL_CODE_MAP_SECTION))
		return;
	pair_symbols(&map->new_symbols, map, original, optimized);
	vec_for_each(pair, &map->new_symbols)
		vec_push(&map->old_symbols, (struct symbol_pair){ pair->other, pair->addr });
	vec_sort_by_key(&map->old_symbols);
	vec_for_each(func, &map->funcs) {
		uint64_t entry = func->addr + (func->is_prefix ? func->old_size : 0);
		const struct symbol_pair *pair = vec_floor(&map->new_symbols, entry);

		if (pair)
			shift_func(func, pair->other - pair->addr);
	}
	addr_map_index(map);
}
