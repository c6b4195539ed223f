// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/check.h"
#include "orc/format.h"
#include "sections/checker.h"

static struct error *dump_orc(struct dump *dump, const struct object *kernel)
{
	bool unknown;
	enum orc_format format = orc_detect(&kernel->orc, &kernel->image, &unknown);

	if (kernel->orc_error)
		return error_refused("%s", kernel->orc_error->message);
	dump->fields[0] = "address";
	vec_for_each(entry, &kernel->orc.entries) {
		struct orc_state state = orc_decode(format, entry->state);

		vec_push(&dump->rows, (struct dump_row){ { entry->addr }, orc_describe(&state) });
	}
	return NULL;
}

static struct error *dump_switch_tables(struct dump *dump, const struct object *kernel)
{
	CLEANUP(checker_deinit) struct checker checker = { 0 };
	AUTO_VEC switch_table_vec tables = { 0 };

	checker_init(&checker, &kernel->symtab, &kernel->tables, &kernel->relocs, NULL);
	switch_tables_find(&checker, &tables);
	dump->fields[0] = "jump";
	dump->fields[1] = "case";
	vec_for_each(table, &tables)
		for (size_t i = 0; i < table->cases; i++)
			vec_push(&dump->rows,
				 (struct dump_row){ { table->jump,
						      switch_table_case(table, i, &kernel->image) },
						    xasprintf("table=0x%" PRIx64 " index=%zu",
							      table->addr, i) });
	return NULL;
}

static struct error *dump_entries(struct dump *dump, const struct object *kernel,
				  const struct table *table)
{
	if (table->problem)
		return error_refused("%s: table %s: %s", kernel->image.path, table->name,
				     table->problem);
	for (int field = 0; field < FIELD_COUNT; field++)
		dump->fields[field] = table->type->fields[field].name;
	for (size_t i = 0; i < table->count; i++)
		vec_push(&dump->rows,
			 (struct dump_row){ { table_get(table, i, FIELD_SITE),
					      table_get(table, i, FIELD_TARGET) },
					    table->type->details ?
						    table->type->details(&kernel->image, table, i) :
						    NULL });
	return NULL;
}

struct error *dump_table(struct dump *dump, const struct object *kernel, const char *name)
{
	AUTO_FREE char *names = xstrdup("orc, switch-tables");

	if (strcmp(name, "orc") == 0)
		return dump_orc(dump, kernel);
	if (strcmp(name, "switch-tables") == 0)
		return dump_switch_tables(dump, kernel);
	vec_for_each(table, &kernel->tables) {
		const char *section = table->type->section;
		AUTO_FREE char *earlier = names;

		names = xasprintf("%s, %s", earlier, table->name);
		if (strcmp(name, table->name) == 0 || (section && strcmp(name, section) == 0))
			return dump_entries(dump, kernel, table);
	}
	return error_remedy(error_failed("--dump: no table is called '%s'", name),
			    "choose one of: %s", names);
}

void dump_deinit(struct dump *dump)
{
	vec_for_each(row, &dump->rows)
		free(row->details);
	vec_free(&dump->rows);
}
