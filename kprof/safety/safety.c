// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/safety.h"

/*
 * GNU ld names an assembly object by a file symbol that ends in .o. A name that ends in .S shows
 * nothing, because a few files give themselves one whichever linker is used.
 */
static bool marks_assembly(const struct image *image)
{
	vec_for_each(symbol, &image->symbols)
		if (symbol->type == STT_FILE && ends_with(symbol->name, ".o") &&
		    !starts_with(symbol->name, "vmlinux") && !starts_with(symbol->name, "ld-temp"))
			return true;
	return false;
}

void safety_init(struct safety *safety, const struct object *kernel)
{
	const struct table *keys = &kernel->tables.at[TABLE_STATIC_KEYS];

	*safety = (struct safety){
		.kernel = kernel,
		.prefixes = prefixes_measure(&kernel->symtab),
		.short_static_keys = static_keys_have_short_sites(keys, &kernel->image),
		.marks_assembly = marks_assembly(&kernel->image),
		.function_align = usual_alignment(kernel),
		.debug = xcalloc(1, sizeof(*safety->debug)),
	};
	if (object_is_relocatable(kernel)) {
		padded_functions_find(safety);
		switches_find(safety);
	}
	side_entries_find(safety);
}

void safety_deinit(struct safety *safety)
{
	if (safety->debug)
		source_close(safety->debug->source);
	free(safety->debug);
	vec_free(&safety->side_entries);
	vec_free(&safety->switch_fields);
	vec_free(&safety->padded_functions);
	*safety = (struct safety){ 0 };
}
