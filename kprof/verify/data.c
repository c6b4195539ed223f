// SPDX-License-Identifier: GPL-2.0-or-later
/* Outside the text, a loaded byte may differ only if another step answers for it. */
#include "kprof/object/note.h"
#include "kprof/verify/verifier.h"

#define BLOCK_SIZE 256

static bool is_in_reference(const struct verifier *verifier, uint64_t addr)
{
	const struct reference *ref = vec_floor(&verifier->references, addr);

	return ref && addr - ref->addr < ref->width;
}

static bool is_explained(const struct verifier *verifier, const struct section *section,
			 uint64_t offset)
{
	const struct image *image = verifier->old.image;
	const uint8_t *byte = section->data + offset, *id = image->build_id;
	uint64_t addr = section->addr + offset;

	return is_table_field(verifier, addr) || is_in_reference(verifier, addr) ||
	       (id && byte >= id && byte < id + image->build_id_size) || note_may_fill(image, byte);
}

static void refuse_byte(struct verifier *verifier, const struct section *section, uint64_t addr)
{
	vec_for_each(table, &verifier->old.tables) {
		if (table->count && addr - table->addr < table->size) {
			size_t index = (addr - table->addr) / table->stride;

			refuse(verifier, "table.entry", table_get(table, index, FIELD_SITE),
			       "%s entry %zu: more than its code addresses changed", table->name,
			       index);
			return;
		}
	}
	refuse(verifier, "file.stray-change", addr,
	       "bytes of %s changed that belong to no function and no table", section->name);
}

/* A block gets one finding at most. */
static void compare_block(struct verifier *verifier, const struct section *old,
			  const struct section *new, uint64_t offset, uint64_t size)
{
	if (memcmp(old->data + offset, new->data + offset, size) == 0)
		return;
	for (uint64_t at = offset; at < offset + size; at++)
		if (old->data[at] != new->data[at] && !is_explained(verifier, old, at))
			return refuse_byte(verifier, old, old->addr + at);
}

void verify_data(struct verifier *verifier)
{
	vec_for_each(old, &verifier->old.image->sections) {
		const struct section *new = section_counterpart(verifier, old);

		if (!(old->flags & SHF_ALLOC) || section_is_text(old) || !old->data || !new ||
		    !new->data)
			continue;

		uint64_t size = MIN(old->size, new->size);

		for (uint64_t offset = 0; offset < size; offset += BLOCK_SIZE)
			compare_block(verifier, old, new, offset, MIN(BLOCK_SIZE, size - offset));
	}
}
