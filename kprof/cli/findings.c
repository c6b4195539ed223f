// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/findings.h"

#define SHOWN_PER_RULE 3

typedef PRINTF(1, 2) void (*printer)(const char *format, ...);

static void print_rule(const findings *list, const struct finding *first,
		       const struct symtab *symtab, printer print)
{
	const char *severity = severity_name(first->severity);
	size_t count = 0;

	for (const struct finding *finding = first; finding < list->at + list->len; finding++) {
		if (finding->severity != first->severity ||
		    strcmp(finding->rule, first->rule) != 0 || ++count > SHOWN_PER_RULE)
			continue;

		AUTO_FREE char *place =
			finding->addr ? symtab_describe(symtab, finding->addr) : NULL;

		print("%s [%s] %s%s%s", severity, finding->rule, place ? place : "",
		      place ? ": " : "", finding->message);
	}
	if (count > SHOWN_PER_RULE)
		print("%s [%s] and %zu more", severity, first->rule, count - SHOWN_PER_RULE);
	if (first->remedy)
		print("    remedy: %s", first->remedy);
}

void findings_print(const findings *list, const struct symtab *symtab, printer print)
{
	for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
		CLEANUP(strmap_deinit) struct strmap seen = { 0 };

		vec_for_each(finding, list)
			if ((int)finding->severity == severity &&
			    !(*strmap_put(&seen, finding->rule))++)
				print_rule(list, finding, symtab, print);
	}
}

json_t *place_json(const struct symtab *symtab, uint64_t addr)
{
	const struct symbol *function = addr ? function_at(symtab, addr) : NULL;

	return json_pack("{so so so}", "address", addr ? json_for_address(addr) : json_null(),
			 "symbol", json_for_text(function ? function->name : NULL), "offset",
			 function ? json_integer((json_int_t)(addr - function->addr)) :
				    json_null());
}

json_t *findings_json(const findings *list, const struct symtab *symtab)
{
	json_t *array = json_array();

	vec_for_each(finding, list) {
		json_t *object = json_pack("{ss ss so so}", "rule", finding->rule, "severity",
					   severity_name(finding->severity), "message",
					   json_for_text(finding->message), "remedy",
					   json_for_text(finding->remedy));

		json_object_update_new(object, place_json(symtab, finding->addr));
		json_array_append_new(array, object);
	}
	return array;
}

void verification_print(const struct verification *verification)
{
	cli_print(
		"verified %zu changed functions: %zu instructions, %zu table entries, %zu relocations",
		verification->functions, verification->instructions, verification->table_entries,
		verification->relocations);
}

json_t *verification_json(const struct verification *verification)
{
	return json_pack("{sI sI sI sI}", "functions", (json_int_t)verification->functions,
			 "instructions", (json_int_t)verification->instructions, "table_entries",
			 (json_int_t)verification->table_entries, "relocations",
			 (json_int_t)verification->relocations);
}
