// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbols that modules may use. From Linux 7.1 there is one table. */
#include "sections/types.h"

#define EXPORTS(title, name_of_section)                                          \
	{                                                                        \
		.name = (title), .start = "__start_" name_of_section,            \
		.stop = "__stop_" name_of_section, .section = (name_of_section), \
		.strides = { 12 }, .fields = { { "value", 0, FIELD_REL32 } },    \
		.names_symbols = true, .may_name_data = true,                    \
	}

const struct table_type exports_type = EXPORTS("exports", "__ksymtab");
const struct table_type gpl_exports_type = EXPORTS("gpl-exports", "__ksymtab_gpl");
