// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the jumps into the middle of a function that we can redirect when its code moves. */
#include "arch/x86/encode.h"
#include "kprof/safety/safety.h"
#include "lib/base/cursor.h"

/* @insns is scratch space. */
static void add_jumps(struct safety *safety, struct range code, insn_vec *insns)
{
	if (!object_decode(safety->kernel, code, insns))
		return;
	vec_for_each(insn, insns) {
		if ((insn->kind != INSN_JUMP && insn->kind != INSN_COND_JUMP) ||
		    insn->len - insn->imm_at != 4)
			continue;

		const struct symbol *function = function_at(&safety->kernel->symtab, insn->target);

		if (function && function->addr != insn->target && !function_is_fragment(function))
			vec_push(&safety->side_entries,
				 (struct side_entry){ insn->target, insn->addr + insn->imm_at });
	}
}

/*
 * apply_alternatives() in arch/x86/kernel/alternative.c has always relocated a replacement that is
 * one jump. Before Linux 6.3 it relocated no other jump in a replacement.
 */
bool is_replaced_by_jump(const struct object *kernel, const struct site *site)
{
	if (site->table != TABLE_ALTERNATIVES || site->field != FIELD_SITE)
		return false;

	struct range replacement = site_replacement(kernel, site);

	return range_size(replacement) == NEAR_JUMP &&
	       near_jump_target(object_code(kernel, replacement.addr, NEAR_JUMP), replacement.addr);
}

/* Several alternatives can share a replacement. */
static void drop_repeats(struct safety *safety)
{
	struct side_entry *all = safety->side_entries.at;
	size_t kept = 0;

	vec_for_each(entry, &safety->side_entries) {
		bool known = false;

		for (size_t i = kept; i-- && all[i].addr == entry->addr;)
			known |= all[i].field == entry->field;
		if (!known)
			all[kept++] = *entry;
	}
	safety->side_entries.len = kept;
}

void side_entries_find(struct safety *safety)
{
	const struct object *kernel = safety->kernel;
	const struct section *tests = image_section(&kernel->image, FEATURE_TESTS_SECTION);
	AUTO_VEC insn_vec insns = { 0 };

	if (tests && section_is_code(tests))
		add_jumps(safety, (struct range){ tests->addr, tests->addr + tests->size }, &insns);
	vec_for_each(function, &kernel->symtab.functions)
		if (function->sized && function_is_fragment(function) &&
		    !function_is_prefix(function))
			add_jumps(safety, symbol_range(function), &insns);
	vec_for_each(site, &kernel->sites)
		if (is_replaced_by_jump(kernel, site))
			add_jumps(safety, site_replacement(kernel, site), &insns);
	vec_sort_by_key(&safety->side_entries);
	drop_repeats(safety);
}

uint64_t field_jump_target(const struct object *kernel, uint64_t field)
{
	const uint8_t *bytes = image_bytes(&kernel->image, field, 4);

	return bytes ? field + 4 + load_s32(bytes) : 0;
}

bool is_side_entry_field(const struct safety *safety, uint64_t field)
{
	uint64_t target = field_jump_target(safety->kernel, field);

	vec_for_range(entry, &safety->side_entries, target, target + 1)
		if (entry->field == field)
			return true;
	return false;
}
