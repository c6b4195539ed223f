// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/bind.h"

#include "kprof/object/func.h"

void profile_group(func_profile_vec *funcs, const struct profile *profile)
{
	vec_for_each(name, &profile->fdata.names)
		vec_push(funcs,
			 (struct func_profile){ .name = *name,
						.recorded = meta_find(&profile->meta, *name) });
	vec_for_each(record, &profile->fdata.records) {
		if (profile->fdata.kind == FDATA_BRANCHES && edge_is_call(record))
			funcs->at[record->to.name].calls += record->count;
		if (!record->from.symbol)
			continue;
		vec_push(&funcs->at[record->from.name].edges, record);
		funcs->at[record->from.name].weight += record->count;
	}
}

/* @func is scratch space. */
static enum code_match compare_code(const struct func_profile *profile, const struct object *object,
				    struct func *func)
{
	if (!profile->symbol)
		return CODE_NOT_FOUND;
	if (!profile->recorded)
		return CODE_UNCHECKED;
	if (profile->recorded->size != profile->symbol->size)
		return CODE_DIFFERS;
	func_load(func, object, profile->symbol);
	return profile->recorded->hash == func_hash(func) ? CODE_SAME : CODE_DIFFERS;
}

void profile_bind(func_profile_vec *funcs, const struct profile *profile,
		  const struct object *object)
{
	CLEANUP(bolt_names_deinit) struct bolt_names names;
	CLEANUP(func_deinit) struct func func = { 0 };

	bolt_names_init(&names, &object->symtab);
	profile_group(funcs, profile);
	vec_for_each(each, funcs) {
		each->symbol = bolt_names_find(&names, each->name);
		each->match = compare_code(each, object, &func);
	}
}

void func_profiles_deinit(func_profile_vec *funcs)
{
	vec_for_each(each, funcs)
		vec_free(&each->edges);
	vec_free(funcs);
}
