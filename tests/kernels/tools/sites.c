// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * sites BEFORE SNAPSHOT AFTER SNAPSHOT PREFIX-SIZE: compares the two guests' text, and prints as
 * JSON the differences and, for each kind of site, what the moved ones have become. The exit status
 * is 1 if anything differs, or if the comparison overlooks a site whose patch is undone on purpose.
 */
#include <jansson.h>

#include "tests/kernels/tools/compare.h"
#include "tests/kernels/tools/tool.h"

#define MAX_EXAMPLES 20

static const char *const kinds[] = {
	[TABLE_ALTERNATIVES] = "alternative",
	[TABLE_PARAVIRT] = "paravirt",
	[TABLE_STATIC_KEYS] = "static key",
	[TABLE_STATIC_CALLS] = "static call",
	[TABLE_SMP_LOCKS] = "lock",
	[TABLE_RETPOLINE_SITES] = "retpoline",
	[TABLE_RETURN_SITES] = "return",
	[TABLE_CALL_SITES] = "call",
	[TABLE_CFI_SITES] = "cfi preamble",
	[TABLE_CFI_TRAPS] = "cfi check",
	[TABLE_ENDBR_SEALS] = "endbr",
	[TABLE_FTRACE_SITES] = "ftrace",
	[TABLE_RUNTIME_CONSTANTS] = "runtime constant",
};

static json_t *member(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static json_int_t count(json_t *object, const char *key)
{
	json_int_t number = json_integer_value(json_object_get(object, key)) + 1;

	json_object_set_new(object, key, json_integer(number));
	return number;
}

static size_t site_size(const struct guest *guest, const struct table *table, uint64_t addr)
{
	struct insn insn;

	if (table->id == TABLE_RUNTIME_CONSTANTS)
		return strstr(table->name, "_ptr_") ? 8 : strstr(table->name, "_shift_") ? 1 : 4;
	if (table->id == TABLE_SMP_LOCKS || !decode_file(guest, addr, &insn))
		return 1;
	return insn.len;
}

/* Undoes the boot's patch, as a stale table entry would have. */
static bool notices_undoing(struct text_comparison *c, uint64_t addr, size_t size)
{
	AUTO_FREE uint8_t *patched = xmemdup(in_memory(&c->new, addr), size);
	findings real = c->differences;
	size_t changed_half = c->changed_half;

	c->differences = (findings){ 0 };
	memcpy(in_memory(&c->new, addr), in_file(&c->new, addr), size);
	compare_at(c, addr);
	memcpy(in_memory(&c->new, addr), patched, size);

	bool noticed = c->differences.len;

	findings_deinit(&c->differences);
	c->differences = real;
	c->changed_half = changed_half;
	return noticed;
}

/* Counts the site under @kind. Returns false if undoing its patch goes unnoticed. */
static bool count_site(struct text_comparison *c, json_t *kind, const struct site *site)
{
	const struct table *table = site_table(&c->old.kernel, site);
	uint64_t old_addr = site->addr;
	uint64_t addr = new_address(&c->map, old_addr);
	struct patch_window window;

	count(kind, "sites");
	if (!addr_map_func(&c->map, old_addr))
		return true;
	if (!addr) {
		findings_error(&c->differences, "site", old_addr, "0x%" PRIx64 ": the site is gone",
			       old_addr);
		return true;
	}
	count(kind, "rewritten");
	const struct moved_func *function = addr_map_func(&c->map, old_addr);

	if (addr - function->hot.addr != old_addr - function->addr)
		count(kind, "moved");

	size_t size = site_size(&c->new, table, addr);

	/* The table names the trap, but cfi=off patches only the start of the check. */
	if (table->id == TABLE_CFI_TRAPS) {
		addr -= CHECK_BEFORE_TRAP;
		size += CHECK_BEFORE_TRAP;
	}

	bool patched = memcmp(in_memory(&c->new, addr), in_file(&c->new, addr), size) != 0;

	if ((table->id == TABLE_RETURN_SITES || table->id == TABLE_RETPOLINE_SITES) &&
	    window_at(c, old_addr, &window)) {
		window.addr = addr;

		AUTO_FREE char *form = window_form(&c->new, window);

		count(member(kind, "forms"), form);
	} else {
		count(member(kind, "forms"), patched ? "patched" : "as linked");
	}
	if (!patched)
		return true;

	bool noticed = notices_undoing(c, addr, size);

	count(kind, noticed ? "undone_and_noticed" : "undone_and_overlooked");
	return noticed;
}

static struct error *report(struct text_comparison *c)
{
	json_t *result = json_object(), *examples = json_array();
	bool sees_all = true;

	vec_for_each(site, &c->old.kernel.sites) {
		enum table_id id = site_table(&c->old.kernel, site)->id;

		if (id < ARRAY_SIZE(kinds) && kinds[id] && site->field == FIELD_SITE &&
		    guest_holds(&c->old, site->addr))
			sees_all &= count_site(c, member(member(result, "kinds"), kinds[id]), site);
	}
	for (size_t i = 0; i < MIN(c->differences.len, MAX_EXAMPLES); i++)
		json_array_append_new(examples, json_string(c->differences.at[i].message));
	json_object_set_new(result, "changed_half", json_integer(c->changed_half));
	json_object_set_new(result, "prefixes", json_integer(c->prefixes));
	json_object_set_new(result, "exposed_prefixes", json_integer(c->exposed_prefixes));
	json_object_set_new(result, "differences", json_integer(c->differences.len));
	json_object_set_new(result, "examples", examples);
	json_dumpf(result, stdout, JSON_INDENT(1) | JSON_SORT_KEYS);
	json_decref(result);
	if (c->differences.len)
		return error_refused("%zu differences, the first at %s", c->differences.len,
				     c->differences.at->message);
	return sees_all ? NULL : error_refused("a patch that was undone went unnoticed");
}

static struct error *sites(char **argv)
{
	CLEANUP(comparison_deinit) struct text_comparison comparison = { 0 };
	struct guest *old = &comparison.old, *new = &comparison.new;

	TRY(guest_open(old, argv[1], argv[2]));
	TRY(guest_open(new, argv[3], argv[4]));
	TRY(read_code_map(&comparison.map, &new->kernel.image));
	addr_map_rebase(&comparison.map, &old->kernel.image, &new->kernel.image);
	new->original = old;
	new->map = &comparison.map;
	comparison.prefix_size = strtoul(argv[5], NULL, 0);
	compare_text(&comparison);
	return report(&comparison);
}

int main(int argc, char **argv)
{
	return exit_status(
		argc == 6 ?
			sites(argv) :
			error_failed("usage: sites BEFORE SNAPSHOT AFTER SNAPSHOT PREFIX-SIZE"));
}
