// SPDX-License-Identifier: GPL-2.0-or-later
/* An ELF file's symbols, functions and code, and the kernel's tables in it. */
#include "kprof/object/func.h"
#include "kprof/profile/target.h"
#include "orc/orc.h"
#include "sections/table.h"
#include "tests/fuzz/fuzz.h"

static void read_tables(const struct image *image)
{
	AUTO_VEC table_vec tables = { 0 };
	CLEANUP(orc_deinit) struct orc_table orc = { 0 };

	tables_find(&tables, image);
	succeeded(tables_require_sound(&tables, image));
	vec_for_each(table, &tables) {
		if (!table->data)
			continue;

		AUTO_FREE uint8_t *copy = xmemdup(table->data, table->count * table->stride);

		/* Writing back what was read changes nothing. */
		for (size_t i = 0; i < table->count; i++)
			for (int field = 0; field < FIELD_COUNT; field++)
				if (table_get(table, i, field))
					table_set(table, copy, i, field,
						  table_get(table, i, field));
		REQUIRE(!table->count ||
			memcmp(copy, table->data, table->count * table->stride) == 0);
	}
	if (succeeded(orc_read(&orc, image)) && orc.entries.len &&
	    !orc_first_unsorted(&orc.entries))
		REQUIRE(orc_state_at(&orc.entries, UINT64_MAX) == vec_last(&orc.entries)->state);
}

static void read_code(struct object *binary)
{
	CLEANUP(bolt_names_deinit) struct bolt_names names = { 0 };
	CLEANUP(func_deinit) struct func func = { 0 };
	const struct symtab *symtab = &binary->symtab;

	object_load_symtab(binary);
	object_load_sites(binary, PATCH_TABLES);
	if (!succeeded(object_restore(binary)))
		return;
	bolt_names_init(&names, symtab);
	vec_for_each(function, &symtab->functions) {
		uint64_t end = function->addr + function->max_size;

		REQUIRE(function_at(symtab, function->addr) == function);
		REQUIRE(function_at(symtab, end - 1) == function);
		REQUIRE(function_at(symtab, end) == vec_find(&symtab->functions, end));
		func_load_blocks(&func, binary, function);
		REQUIRE(!func.decoded || func.blocks.at[0].addr == function->addr);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CLEANUP(image_close) struct image image = { 0 };
	CLEANUP(object_close) struct object binary = { 0 };

	/* The bytes are copied to the heap, where ASan catches a read past their end. */
	if (!succeeded(image_adopt(&image, "input", xmemdup(data, size), size)))
		return 0;
	free(image_kernel_release(&image));
	read_tables(&image);
	if (succeeded(object_open(&binary, as_file(data, size))) &&
	    succeeded(profile_require_target(&binary)))
		read_code(&binary);
	return 0;
}
