// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/predict.h"
#include "lib/base/output.h"
#include "sections/sites.h"

/* The boot writes to runtime constants unchecked, and patches a kCFI check as one window. */
static bool has_fatal_site(const struct kernel *kernel, const struct function *function)
{
	vec_for_range(site, &kernel->sites, function->addr, function->addr + function->size) {
		const struct table *table = site_table(kernel, site);

		if (table->id == TABLE_RUNTIME_CONSTANTS || table->id == TABLE_CFI_TRAPS ||
		    (table->id == TABLE_STATIC_KEYS && site->field == FIELD_SITE &&
		     function_at(&kernel->functions, table_get(table, site->index, FIELD_TARGET)) !=
			     function))
			return true;
	}
	return false;
}

static bool has_fragile_code(const struct kernel *kernel, const struct function *function)
{
	CLEANUP(body_deinit) struct body body;
	bool pinned = origin_obstacle(kernel, function);

	body_init(&body, kernel, function);
	vec_for_each(insn, &body.insns) {
		bool branches_within =
			insn_is_direct_branch(insn) && body_holds(&body, insn->target);

		if ((pinned && branches_within) ||
		    (insn->opcode_at && thunk_target(&kernel->functions, insn) == THUNK_RETPOLINE))
			return true;
	}
	return false;
}

static void print_pattern(FILE *stream, const struct function *function)
{
	AUTO_FREE char *name = function_name(function);

	for (const char *at = name; *at; at++) {
		if (strchr("\\^$.|?*+()[]{}", *at))
			fputc('\\', stream);
		fputc(*at == '\n' ? '.' : *at, stream);
	}
	fputc('\n', stream);
}

static bool is_wanted(const struct kernel *kernel, const struct plan *plan,
		      const struct function *function)
{
	if (plan)
		return vec_find(&plan->candidates, function->addr);
	return function->addr - kernel->text->addr < kernel->text->size &&
	       !function_is_prefix(function);
}

struct error *skip_list_write(const struct kernel *kernel, const struct plan *plan,
			      const char *path, size_t *count)
{
	CLEANUP(output_close) struct output output = { 0 };
	AUTO_VEC room_vec rooms = { 0 };

	TRY(output_open(&output, path, 0666));
	vec_for_each(function, &kernel->functions.list)
		if (is_wanted(kernel, plan, function))
			vec_push(&rooms, (struct room){ function->addr,
							function->addr + function->size, 0 });
	references_find(kernel, &rooms);
	*count = 0;
	vec_for_each(room, &rooms) {
		const struct function *function = vec_find(&kernel->functions.list, room->addr);
		const struct function *referrer = function_at(&kernel->functions, room->referrer);
		/* BOLT sees references from code by itself, but not those from data. */
		bool held_as_data = room->referrer && !referrer &&
				    !image_is_code(&kernel->image, room->referrer);

		if (held_as_data || has_fatal_site(kernel, function) ||
		    has_fragile_code(kernel, function)) {
			print_pattern(output.stream, function);
			++*count;
		}
	}
	return output_commit(&output);
}
