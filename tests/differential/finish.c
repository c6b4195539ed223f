// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * finish STEP IN OUT: does to an image what a kernel's build does to binary code. The step "sort"
 * sorts tables, as scripts/sorttable does. The step "keys" turns the jumps of static keys into
 * NOPs, as objtool does, and also takes a module.
 */
#include "kprof/object/kernel.h"
#include "lib/base/output.h"
#include "tests/tools/mutants.h"

struct entry {
	uint64_t addr;
	size_t index;
};

static void sort_table(struct mutants *copy, const struct table *table)
{
	AUTO_VEC VEC(struct entry) entries = { 0 };

	for (size_t i = 0; i < table->count; i++)
		vec_push(&entries, (struct entry){ table_get(table, i, FIELD_SITE), i });
	vec_sort_by_key(&entries);
	for (size_t i = 0; i < entries.len; i++) {
		uint8_t *bytes = mutant_at(copy, table->addr);
		size_t from = entries.at[i].index;

		memcpy(bytes + i * table->stride, table_entry(table, from),
		       table_entry_size(table, i));
		for (int field = 0; field < FIELD_COUNT; field++)
			if (table->type->fields[field].encoding != FIELD_NONE)
				table_set(table, bytes, i, field, table_get(table, from, field));
	}
}

static void sort_orc(struct mutants *copy, struct orc_table *orc)
{
	if (!orc->entries.len)
		return;
	orc_sort(&orc->entries);
	orc_encode(orc, &orc->entries, mutant_at(copy, orc->ip_addr),
		   mutant_at(copy, orc->state_addr));
}

/* A long jump stays, since it may have a relocation. */
static void make_nops(struct mutants *copy, const struct table *keys)
{
	for (size_t i = 0; i < keys->count; i++) {
		uint8_t *code = mutant_at(copy, table_get(keys, i, FIELD_SITE));

		if ((table_entry(keys, i)[8] & 2) && code[0] == 0xeb) {
			code[0] = 0x66;
			code[1] = 0x90;
		}
	}
}

int main(int argc, char **argv)
{
	struct object kernel;
	struct mutants copy = { .original = &kernel };
	CLEANUP(image_close) struct image file = { 0 };

	if (argc != 4)
		must(error_failed("usage: finish (keys | sort) IN OUT"));
	must(kernel_open(&kernel, argv[2]));
	/* Loading a module relocates its bytes, so the copy is made from the file. */
	must(image_open(&file, argv[2]));
	copy.bytes = xmemdup(file.file.data, file.file.size);
	if (strcmp(argv[1], "keys") == 0) {
		make_nops(&copy, &kernel.tables.at[TABLE_STATIC_KEYS]);
	} else {
		sort_table(&copy, &kernel.tables.at[TABLE_EXCEPTIONS]);
		sort_table(&copy, &kernel.tables.at[TABLE_FTRACE_SITES]);
		sort_orc(&copy, &kernel.orc);
	}
	must(file_write(argv[3], 0666, copy.bytes, file.file.size));
	free(copy.bytes);
	object_close(&kernel);
	return 0;
}
