// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/findings.h"

#define SHOWN_PER_RULE 3

typedef PRINTF(1, 2) void (*printer)(const char *format, ...);

static void print_rule(const findings *list, const struct finding *first,
		       const struct functions *functions, printer print)
{
	const char *severity = severity_name(first->severity);
	size_t count = 0;

	for (const struct finding *finding = first; finding < list->at + list->len; finding++) {
		if (finding->severity != first->severity ||
		    strcmp(finding->rule, first->rule) != 0 || ++count > SHOWN_PER_RULE)
			continue;

		AUTO_FREE char *place =
			finding->addr ? functions_describe(functions, finding->addr) : NULL;

		print("%s [%s] %s%s%s", severity, finding->rule, place ? place : "",
		      place ? ": " : "", finding->message);
	}
	if (count > SHOWN_PER_RULE)
		print("%s [%s] and %zu more", severity, first->rule, count - SHOWN_PER_RULE);
	if (first->remedy)
		print("    remedy: %s", first->remedy);
}

void findings_print(const findings *list, const struct functions *functions, printer print)
{
	for (int severity = SEVERITY_ERROR; severity >= SEVERITY_NOTE; severity--) {
		CLEANUP(strmap_deinit) struct strmap seen = { 0 };

		vec_for_each(finding, list)
			if ((int)finding->severity == severity &&
			    !(*strmap_put(&seen, finding->rule))++)
				print_rule(list, finding, functions, print);
	}
}

json_t *findings_json(const findings *list, const struct functions *functions)
{
	json_t *array = json_array();

	vec_for_each(finding, list) {
		const struct function *function =
			finding->addr ? function_at(functions, finding->addr) : NULL;

		json_array_append_new(
			array,
			json_pack("{ss ss so so so so so}", "rule", finding->rule, "severity",
				  severity_name(finding->severity), "address",
				  finding->addr ? cli_json_address(finding->addr) : json_null(),
				  "symbol", cli_json_text(function ? function->symbol->name : NULL),
				  "offset",
				  function ? json_integer(
						     (json_int_t)(finding->addr - function->addr)) :
					     json_null(),
				  "message", cli_json_text(finding->message), "remedy",
				  cli_json_text(finding->remedy)));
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
