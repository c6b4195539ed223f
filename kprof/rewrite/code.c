// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts new code into a copy of the file. These steps serve linked and relocatable files alike. */
#include <sha1.h>

#include "kprof/rewrite/rewrite.h"
#include "kprof/safety/flow.h"

static void write_part(struct editor *editor, struct range part, const uint8_t *bytes)
{
	if (range_size(part))
		memcpy(editor_at(editor, part.addr), bytes, range_size(part));
}

/* The old prefix must not stay, because its kCFI hash would still let a call through to there. */
void write_code(struct editor *editor, const struct rewrite *rewrite)
{
	const struct moved_func *moved = &rewrite->moved;
	uint64_t prefix_size = rewrite_prefix_size(rewrite), start = moved->addr - prefix_size;
	/* Code that grows may cut a long NOP of the padding in two, so we then refill all of that.
	 */
	bool keeps_padding = !rewrite_moves(rewrite) && range_size(moved->hot) <= moved->old_size;
	uint64_t end = keeps_padding ? rewrite->func.end : rewrite->planned->capacity_end;

	memset(editor_at(editor, start), OPCODE_INT3, end - start);
	write_part(editor, (struct range){ rewrite->entry - prefix_size, rewrite->entry },
		   image_bytes(editor->image, start, prefix_size));
	write_part(editor, moved->hot, rewrite->code.at);
	write_part(editor, moved->cold, rewrite->code.at + range_size(moved->hot));
}

void update_symbols(struct editor *editor, const struct rewrite *rewrite)
{
	const struct moved_func *moved = &rewrite->moved;
	const struct symtab *symtab = &rewrite->func.object->symtab;

	vec_for_range(ref, &symtab->by_addr, moved->addr - rewrite_prefix_size(rewrite),
		      moved->addr + 1) {
		struct symbol changed = *ref->symbol;

		if (changed.addr == moved->addr && changed.size == moved->old_size)
			changed.size = range_size(moved->hot);
		changed.addr += rewrite->entry - moved->addr;
		editor_set_symbol(editor, ref->symbol, &changed);
	}
}

/* An adjacent fixup keeps its distance, even if the code that was there has gone elsewhere. */
uint64_t new_site_address(const struct func *old, const struct addr_map *map,
			  const struct site *site)
{
	uint64_t source = site_source(site);

	if (site->table == TABLE_EXCEPTIONS && fixup_is_adjacent(old, source, site->addr))
		return addr_map_to_new(map, source) + (site->addr - source);
	return addr_map_to_new(map, site->addr);
}

/* The new build-id is a hash of the old one, which covers all that stayed, and of the new code. */
void renew_build_id(struct editor *editor, const rewrite_vec *rewrites)
{
	const struct image *image = editor->image;
	uint8_t digest[SHA1_DIGEST_LENGTH];
	SHA1_CTX context;

	if (!image->build_id)
		return;
	SHA1Init(&context);
	SHA1Update(&context, image->build_id, image->build_id_size);
	for_each_kept(rewrite, rewrites) {
		SHA1Update(&context, (const uint8_t *)&rewrite->moved.addr, sizeof(uint64_t));
		SHA1Update(&context, rewrite->code.at, rewrite->code.len);
	}
	SHA1Final(digest, &context);
	memcpy(editor->bytes.at + (image->build_id - image->file.data), digest,
	       MIN(image->build_id_size, sizeof(digest)));
}
