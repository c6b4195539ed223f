// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the jumps into the middle of a function that can be aimed anew when its code moves. */
#include "kprof/object/object.h"
#include "lib/base/cursor.h"

#define OPCODE_JUMP 0xe9

static void sweep(struct kernel *kernel, insn_vec *insns, uint64_t addr, uint64_t size)
{
	const uint8_t *bytes = image_bytes(&kernel->image, addr, size);

	if (!bytes || !insns_decode(bytes, size, addr, insns))
		return;
	vec_for_each(insn, insns) {
		if ((insn->kind != INSN_JUMP && insn->kind != INSN_COND_JUMP) ||
		    insn->len - insn->imm_at != 4)
			continue;

		const struct function *function = function_at(&kernel->functions, insn->target);

		if (function && function->addr != insn->target && !function_is_fragment(function))
			vec_push(&kernel->inroads,
				 (struct inroad){ insn->target, insn->addr + insn->imm_at });
	}
}

/* Every kernel relocates a replacement that is one jump. Older ones relocate no other. */
bool kernel_replaces_with_jump(const struct kernel *kernel, const struct site *site)
{
	const struct table *table = site_table(kernel, site);

	if (table->id != TABLE_ALTERNATIVES || site->field != FIELD_SITE ||
	    alternative_replacement_length(table, site->index) != 5)
		return false;

	const uint8_t *bytes =
		image_bytes(&kernel->image, table_get(table, site->index, FIELD_TARGET), 5);

	return bytes && bytes[0] == OPCODE_JUMP;
}

/* Several alternatives can share a replacement. */
static void drop_repeats(struct kernel *kernel)
{
	size_t kept = 0;

	vec_for_each(inroad, &kernel->inroads) {
		bool known = false;

		for (size_t i = kept; i-- && kernel->inroads.at[i].addr == inroad->addr;)
			known |= kernel->inroads.at[i].field == inroad->field;
		if (!known)
			kernel->inroads.at[kept++] = *inroad;
	}
	kernel->inroads.len = kept;
}

void kernel_find_inroads(struct kernel *kernel)
{
	const struct section *tests = image_section(&kernel->image, FEATURE_TESTS_SECTION);
	AUTO_VEC insn_vec insns = { 0 };

	if (tests && section_is_code(tests))
		sweep(kernel, &insns, tests->addr, tests->size);
	vec_for_each(function, &kernel->functions.list)
		if (function->sized && function_is_fragment(function) &&
		    !function_is_prefix(function))
			sweep(kernel, &insns, function->addr, function->size);
	vec_for_each(site, &kernel->sites)
		if (kernel_replaces_with_jump(kernel, site))
			sweep(kernel, &insns,
			      table_get(site_table(kernel, site), site->index, FIELD_TARGET), 5);
	vec_sort_by_key(&kernel->inroads);
	drop_repeats(kernel);
}

uint64_t kernel_jump_target(const struct kernel *kernel, uint64_t field)
{
	const uint8_t *bytes = image_bytes(&kernel->image, field, 4);

	return bytes ? field + 4 + load_s32(bytes) : 0;
}

bool kernel_inroad_at(const struct kernel *kernel, uint64_t field)
{
	uint64_t target = kernel_jump_target(kernel, field);

	vec_for_range(inroad, &kernel->inroads, target, target + 1)
		if (inroad->field == field)
			return true;
	return false;
}
