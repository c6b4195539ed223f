// SPDX-License-Identifier: GPL-2.0-or-later
/* A stored code map proves nothing, but others will trust it, so it must agree with the walk. */
#include "kprof/object/addr_map.h"

#include "arch/x86/hash.h"
#include "kprof/verify/verifier.h"

static bool insn_agrees(const struct change *change, const struct moved_function *map,
			const struct insn *old)
{
	const struct insn *new = change_partner(change, old);
	const struct move *move = moved_function_find(map, old->addr);

	if (!move || moved_function_translate(map, old->addr) != (new ? new->addr : 0))
		return false;
	return !new || (move->kind == MOVE_INVERTED) == (old->condition != new->condition);
}

static bool agrees(const struct change *change, const struct moved_function *map)
{
	if (!map || map->old_size != change->old.end - change->addr ||
	    map->new_size != change->new.end - change->addr ||
	    map->cold_size != change->new.cold.end - change->new.cold.addr ||
	    map->old_hash != code_hash(&change->old.insns, map->old_size))
		return false;
	vec_for_each(old, &change->old.insns)
		if (!insn_agrees(change, map, old))
			return false;
	return true;
}

void verify_code_map(struct verifier *verifier)
{
	const struct section *section = image_section(&verifier->after->image, CODE_MAP_SECTION);
	CLEANUP(code_map_deinit) struct code_map map = { 0 };

	/* The map of an original that was itself rewritten is about some third file. */
	if (!section || !section->data || image_section(&verifier->before->image, CODE_MAP_SECTION))
		return;

	struct error *error = code_map_decode(&map, section->data, section->size);

	if (error) {
		findings_error(verifier->findings, "file.code-map", 0, "%s", error->message);
		error_free(error);
		return;
	}
	vec_for_each(change, &verifier->changes)
		if (change->proven && !agrees(change, vec_find(&map.functions, change->addr)))
			findings_error(
				verifier->findings, "file.code-map", change->addr,
				"the stored code map does not say how this function changed");
}
