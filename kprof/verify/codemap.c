// SPDX-License-Identifier: GPL-2.0-or-later
/* A stored code map proves nothing, but others will trust it, so it must agree with the walk. */
#include "kprof/object/addr_map.h"

#include "arch/x86/hash.h"
#include "kprof/verify/verifier.h"

static bool insn_agrees(const struct change *change, const struct addr_map *map,
			const struct insn *old)
{
	const struct insn *new = change_partner(change, old);
	const struct move_ref *ref = addr_map_find_old(map, old->addr);

	if (!ref || !new)
		return ref && ref->move->kind == MOVE_REMOVED;
	return ref->move->kind != MOVE_REMOVED && addr_map_to_new(map, old->addr) == new->addr &&
	       (ref->move->kind == MOVE_INVERTED) == (old->condition != new->condition);
}

static bool agrees(const struct change *change, const struct addr_map *all)
{
	const struct moved_func *map = vec_find(&all->funcs, change->addr);

	if (!map || map->old_size != change->old.end - change->addr ||
	    range_size(map->hot) != change->new.end - change->addr ||
	    range_size(map->cold) != cold_of(&change->new).end - cold_of(&change->new).addr ||
	    map->old_hash != code_hash(&change->old.insns, map->old_size))
		return false;
	vec_for_each(old, &change->old.insns)
		if (!insn_agrees(change, all, old))
			return false;
	return true;
}

void verify_code_map(struct verifier *verifier)
{
	const struct section *section = image_section(&verifier->after->image, CODE_MAP_SECTION);
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };

	/* The map of an original that was itself rewritten is about some third file. */
	if (!section || !section->data || image_section(&verifier->before->image, CODE_MAP_SECTION))
		return;

	struct error *error = addr_map_decode(&map, section->data, section->size);

	if (error) {
		findings_error(verifier->findings, "file.code-map", 0, "%s", error->message);
		error_free(error);
		return;
	}
	vec_for_each(change, &verifier->changes)
		if (change->proven && !agrees(change, &map))
			findings_error(
				verifier->findings, "file.code-map", change->addr,
				"the stored code map does not say how this function changed");
}
