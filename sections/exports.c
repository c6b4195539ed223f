// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbols that modules may use. From Linux 7.1 there is one table. */
#include "sections/types.h"

static const char *export_name(const struct image *image, const struct table *table, size_t index)
{
	return image_string(image, table_field_addr(table, index, FIELD_SITE) + 4 +
					   load_s32(table_entry(table, index) + 4));
}

static void check(struct checker *checker, const struct table *table, size_t index)
{
	const char *name = export_name(checker->image, table, index);
	const char *previous = index ? export_name(checker->image, table, index - 1) : NULL;
	const struct symbol *symbol = name ? image_symbol(checker->image, name) : NULL;

	if (!symbol)
		entry_error(checker, "name", "its name is not a symbol of this kernel");
	else if (symbol->addr != table_get(table, index, FIELD_SITE))
		entry_error(checker, "target", "it does not lead to %s", name);
	/* find_exported_symbol_in_section() in kernel/module/main.c bisects the table. */
	if (name && previous && strcmp(previous, name) >= 0)
		entry_error(checker, "order", "%s comes after %s", name, previous);
}

static char *details(const struct image *image, const struct table *table, size_t index)
{
	const char *name = export_name(image, table, index);

	return xasprintf("name=%s", name ? name : "?");
}

#define EXPORTS(title, name_of_section)                                                           \
	{                                                                                         \
		.name = (title), .start = "__start_" name_of_section,                             \
		.stop = "__stop_" name_of_section, .section = (name_of_section),                  \
		.strides = { 12 }, .fields = { { "value", 0, FIELD_REL32 } },                     \
		.names_symbols = true, .may_name_data = true, .check = check, .details = details, \
	}

const struct table_type exports_type = EXPORTS("exports", "__ksymtab");
const struct table_type gpl_exports_type = EXPORTS("gpl-exports", "__ksymtab_gpl");
