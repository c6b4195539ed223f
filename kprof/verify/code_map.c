// SPDX-License-Identifier: GPL-2.0-or-later
/* A stored code map proves nothing. But other commands trust it, so it must agree with the walk. */
#include <sha1.h>

#include "kprof/object/addr_map.h"
#include "kprof/verify/verifier.h"
#include "lib/base/cursor.h"

/* The hash that the map stores: SHA-1 of the code, with zeros in the fields that a link can change.
 */
static uint64_t hash_old_code(const struct verifier *verifier, const struct text_chunk *function)
{
	struct range range = { function->addr, function->end };
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	SHA1Init(&context);
	vec_for_range(instr, &verifier->old.code, range.addr, range.end) {
		uint8_t masked[UINT8_MAX];
		size_t immediate = instr->len - instr->imm_at;

		memcpy(masked, instr->bytes, instr->len);
		if (instr->imm_at - instr->disp_at == 4)
			store_u32(masked + instr->disp_at, 0);
		if (instr_is_direct_branch(instr) ? !range_holds(range, instr->target) :
						    immediate >= 4)
			memset(masked + instr->imm_at, 0, immediate);
		SHA1Update(&context, masked, instr->len);
	}
	SHA1Final(digest, &context);
	return load_u64(digest);
}

/* The map gives an old address as the same offset of the same section in the new file. */
static uint64_t stored_address(const struct verifier *verifier, const struct text_chunk *chunk,
			       uint64_t addr)
{
	const struct section *section = section_counterpart(verifier, chunk->section);

	return section ? section->addr + (addr - chunk->section->addr) : NOWHERE;
}

static bool instr_agrees(const struct addr_map *map, const struct instr *old, uint64_t stored)
{
	const struct move_ref *ref = addr_map_find_old(map, stored);
	const struct instr *new = old->partner;

	if (!ref || ref->move->kind == MOVE_REMOVED)
		return ref && !new;
	return new &&new->addr == ref->move->new_addr + (stored - ref->move->old_addr) &&
	       (ref->move->kind == MOVE_INVERTED) == (old->condition != new->condition);
}

static bool same_range(struct range a, struct range b)
{
	return a.addr == b.addr && a.end == b.end;
}

static bool function_agrees(const struct verifier *verifier, const struct addr_map *map,
			    const struct moved_func *entry, const struct text_chunk *function)
{
	struct range cold = function->parts.len > 1 ? function->parts.at[1] : (struct range){ 0 };

	if (entry->old_size != function->end - function->addr ||
	    !same_range(entry->hot, function->new) || !same_range(entry->cold, cold) ||
	    entry->old_hash != hash_old_code(verifier, function))
		return false;
	if (function->state == CHUNK_KEPT)
		return true;
	vec_for_range(old, &verifier->old.code, function->addr, function->end)
		if (!instr_agrees(map, old, stored_address(verifier, function, old->addr)))
			return false;
	return true;
}

/* Returns the number of the map's functions that changed. */
static size_t check_functions(struct verifier *verifier, const struct addr_map *map)
{
	size_t listed = 0;

	vec_for_each(chunk, &verifier->chunks) {
		if (chunk->kind != CHUNK_FUNCTION || chunk->state == CHUNK_FILLED ||
		    (chunk->state == CHUNK_KEPT && !chunk_moved(verifier, chunk)))
			continue;

		const struct moved_func *entry =
			vec_find(&map->funcs, stored_address(verifier, chunk, chunk->addr));

		listed += entry && !entry->is_prefix;
		if (chunk->state != CHUNK_FAILED &&
		    !(entry && function_agrees(verifier, map, entry, chunk)))
			refuse(verifier, "file.code-map", chunk->addr,
			       "the stored code map does not say how this function changed");
	}
	return listed;
}

/* A prefix that moved has an entry of its own, which must end where its function starts. */
static bool prefixes_agree(const struct addr_map *map)
{
	vec_for_each(entry, &map->funcs)
		if (entry->is_prefix &&
		    (entry == vec_last(&map->funcs) || range_size(entry->hot) != entry->old_size ||
		     entry->addr + entry->old_size != entry[1].addr ||
		     entry->hot.end != entry[1].hot.addr))
			return false;
	return true;
}

static void check_claims(struct verifier *verifier, const struct addr_map *map)
{
	const struct image *old = verifier->old.image;

	if (map->old_build_id.len != old->build_id_size ||
	    (old->build_id && memcmp(map->old_build_id.at, old->build_id, old->build_id_size) != 0))
		refuse(verifier, "file.code-map", 0, "the stored code map is of another original");
	if (check_functions(verifier, map) != map->function_count || !prefixes_agree(map))
		refuse(verifier, "file.code-map", 0,
		       "the stored code map tells of changes that were not made");
}

void verify_code_map(struct verifier *verifier)
{
	const struct section *section = code_map_section(verifier->new.image);
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };

	/* If the original was itself rewritten, the map is about some third file. */
	if (!section || !section->data || code_map_section(verifier->old.image))
		return;

	struct error *error = addr_map_decode(&map, section->data, section->size);

	if (error)
		refuse(verifier, "file.code-map", 0, "%s", error->message);
	else
		check_claims(verifier, &map);
	error_free(error);
}
