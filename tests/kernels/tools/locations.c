// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * locations AFTER: prints the address of each cold part, then its function's address and name.
 * locations AFTER BEFORE NAME+OFFSET...: prints what each location of BEFORE is called in AFTER.
 */
#include "lib/elf/symtab.h"
#include "tests/kernels/tools/tool.h"

static void print_cold_parts(const struct addr_map *map, const struct symtab *symtab)
{
	vec_for_each(function, &map->funcs)
		if (range_size(function->cold))
			printf("%" PRIx64 " %" PRIx64 " %s\n", function->cold.addr,
			       function->hot.addr, function_at(symtab, function->hot.addr)->name);
}

static struct error *print_location(const struct addr_map *map, const struct symtab *symtab,
				    const struct image *before, char *location)
{
	const char *name = strsep(&location, "+");
	uint64_t start = image_address(before, name);
	uint64_t addr =
		start && location ? new_address(map, start + strtoull(location, NULL, 16)) : 0;
	const struct symbol *function = function_at(symtab, addr);

	if (!function)
		return error_failed("%s: no such location in %s", name, symtab->image->path);
	printf("%s+0x%" PRIx64 "\n",
	       function->addr == addr_map_to_new(map, start) ? name : function->name,
	       addr - function->addr);
	return NULL;
}

static struct error *locations(int argc, char **argv)
{
	CLEANUP(image_close) struct image after = { 0 };
	CLEANUP(image_close) struct image before = { 0 };
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };
	CLEANUP(symtab_deinit) struct symtab symtab = { 0 };

	TRY(image_open(&after, argv[1]));
	TRY(read_code_map(&map, &after));
	symtab_init(&symtab, &after);
	if (argc == 2) {
		print_cold_parts(&map, &symtab);
		return NULL;
	}
	TRY(image_open(&before, argv[2]));
	addr_map_rebase(&map, &before, &after);
	for (int i = 3; i < argc; i++)
		TRY(print_location(&map, &symtab, &before, argv[i]));
	return NULL;
}

int main(int argc, char **argv)
{
	return exit_status(argc > 1 ?
				   locations(argc, argv) :
				   error_failed("usage: locations AFTER [BEFORE NAME+OFFSET...]"));
}
