// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/safety/selection.h"

#include "kprof/safety/safety.h"

static bool matches_stem(const char *pattern, const char *name)
{
	for (const char *dot = name; (dot = strchr(dot, '.')); dot++) {
		AUTO_FREE char *stem = xstrndup(name, dot - name);

		if (pattern_matches(pattern, stem))
			return true;
	}
	return false;
}

bool pattern_names_function(const char *pattern, const struct symtab *symtab,
			    const struct symbol *function)
{
	vec_for_range(ref, &symtab->by_addr, function->addr, function->addr + 1)
		if (pattern_matches(pattern, ref->symbol->name) ||
		    matches_stem(pattern, ref->symbol->name))
			return true;

	/* These two forms take no wildcard, which would reach into the suffix. */
	AUTO_FREE char *name = NULL;

	if (strchr(pattern, '/'))
		name = xasprintf("%s/%" PRIu32, function->name, function->number);
	else if (strstr(pattern, ".cold."))
		name = cold_part_name(function);
	return name && strcmp(pattern, name) == 0;
}

static bool any_names(const pattern_vec *patterns, const struct symtab *symtab,
		      const struct symbol *function)
{
	vec_for_each(pattern, patterns)
		if (pattern_names_function(*pattern, symtab, function))
			return true;
	return false;
}

bool selection_has(const struct selection *selection, const struct symtab *symtab,
		   const struct symbol *function)
{
	return !any_names(&selection->skip, symtab, function) &&
	       (!selection->only.len || any_names(&selection->only, symtab, function));
}

void selection_deinit(struct selection *selection)
{
	vec_free(&selection->skip);
	vec_free(&selection->only);
}
