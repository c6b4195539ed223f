// SPDX-License-Identifier: GPL-2.0-or-later
/* Says where something of the old file is in the new one. No step assumes equal addresses. */
#include "kprof/verify/verifier.h"

/* A longer chain of jumps to jumps is taken for a loop. */
#define MOST_HOPS 256

const struct section *section_counterpart(const struct verifier *verifier,
					  const struct section *old)
{
	return verifier->sections[old - verifier->old.image->sections.at];
}

const struct symbol *symbol_counterpart(const struct verifier *verifier, const struct symbol *old)
{
	return verifier->symbols[old - verifier->old.image->symbols.at];
}

struct text_chunk *chunk_at(const struct verifier *verifier, uint64_t addr)
{
	struct text_chunk *chunk = vec_floor(&verifier->chunks, addr);

	return chunk && addr < chunk->end ? chunk : NULL;
}

struct text_chunk *chunk_after(const struct verifier *verifier, const struct text_chunk *chunk)
{
	size_t next = chunk - verifier->chunks.at + 1;

	if (next == verifier->chunks.len || verifier->chunks.at[next].section != chunk->section)
		return NULL;
	return &verifier->chunks.at[next];
}

struct text_part *part_at(const struct verifier *verifier, uint64_t addr)
{
	struct text_part *part = vec_floor(&verifier->parts, addr);

	return part && addr < part->end ? part : NULL;
}

bool chunk_moved(const struct verifier *verifier, const struct text_chunk *chunk)
{
	return chunk->new_section &&
	       (chunk->new_section != section_counterpart(verifier, chunk->section) ||
		chunk->new.addr - chunk->new_section->addr != chunk->addr - chunk->section->addr);
}

struct text_chunk *rewritten_around(const struct verifier *verifier, uint64_t addr)
{
	struct text_chunk *chunk = chunk_at(verifier, addr);

	return chunk && chunk->state == CHUNK_REWRITTEN && addr > chunk->addr ? chunk : NULL;
}

bool is_within_new(const struct verifier *verifier, const struct text_chunk *function,
		   uint64_t addr)
{
	const struct text_part *part = part_at(verifier, addr);

	return part && part->owner == function && addr != function->new.addr;
}

struct instr *past_internal_jumps(const struct version *version, uint64_t addr)
{
	for (size_t hops = 0; hops < MOST_HOPS; hops++) {
		struct instr *instr = vec_find(&version->code, addr);

		if (!instr || !instr->internal)
			return instr;
		instr->followed = true;
		addr = instr->target;
	}
	return NULL;
}

/* Padding leads up to what follows it, so it has a counterpart only if that run is unchanged. */
static uint64_t padding_counterpart(const struct verifier *verifier, const struct section *section,
				    uint64_t addr)
{
	size_t index = vec_lower_bound(&verifier->chunks, addr);
	const struct text_chunk *next =
		index < verifier->chunks.len ? &verifier->chunks.at[index] : NULL;
	const struct section *new_section = section_counterpart(verifier, section);
	uint64_t size = section->addr + section->size - addr;
	uint64_t end = new_section ? new_section->addr + section->size : 0;

	if (next && next->section == section) {
		size = next->addr - addr;
		end = next->new.addr;
	}

	const struct text_part *before = vec_floor(&verifier->parts, end - 1);
	const uint8_t *bytes = image_bytes(verifier->new.image, end - size, size);

	if (!bytes || (before && before->end > end - size) ||
	    memcmp(bytes, section->data + (addr - section->addr), size) != 0)
		return NOWHERE;
	return end - size;
}

static uint64_t chunk_counterpart(const struct verifier *verifier, const struct text_chunk *chunk,
				  uint64_t addr)
{
	if (!chunk->new_section || chunk->state == CHUNK_FILLED)
		return NOWHERE;
	if (chunk->state != CHUNK_REWRITTEN || addr == chunk->addr)
		return chunk->new.addr + (addr - chunk->addr);

	const struct instr *old = version_instr_covering(&verifier->old, addr);

	return old && old->partner ? old->partner->addr + (addr - old->addr) : NOWHERE;
}

uint64_t counterpart(const struct verifier *verifier, uint64_t addr)
{
	const struct text_chunk *chunk = chunk_at(verifier, addr);

	if (chunk)
		return chunk_counterpart(verifier, chunk, addr);

	const struct section *old = image_section_at(verifier->old.image, addr);

	if (!old)
		return addr;
	if (section_is_text(old))
		return padding_counterpart(verifier, old, addr);

	const struct section *new = section_counterpart(verifier, old);

	return new ? new->addr + (addr - old->addr) : NOWHERE;
}

bool leads_to_counterpart(const struct verifier *verifier, uint64_t old, uint64_t new)
{
	if (!rewritten_around(verifier, old))
		return new != NOWHERE &&new == counterpart(verifier, old);

	const struct instr *instr = past_internal_jumps(&verifier->old, old);

	return instr && instr->partner &&
	       instr->partner == past_internal_jumps(&verifier->new, new);
}

uint64_t field_counterpart(const struct verifier *verifier, uint64_t addr, size_t width)
{
	const struct text_chunk *chunk = chunk_at(verifier, addr);

	if (!chunk || chunk->state != CHUNK_REWRITTEN)
		return counterpart(verifier, addr);

	const struct instr *old = version_instr_covering(&verifier->old, addr);
	const struct instr *new = old ? old->partner : NULL;

	if (!new)
		return NOWHERE;

	size_t at = addr - old->addr;

	if (!width)
		return new->addr + at;
	if (at == old->imm_at && width == (size_t)(old->len - at) &&
	    width == (size_t)(new->len - new->imm_at))
		return new->addr + new->imm_at;
	if (at == old->disp_at && width == (size_t)(old->imm_at - at) &&
	    width == (size_t)(new->imm_at - new->disp_at))
		return new->addr + new->disp_at;
	return NOWHERE;
}

uint64_t report_address(const struct verifier *verifier, uint64_t addr)
{
	const struct text_part *part = vec_floor(&verifier->parts, addr);

	if (!part)
		return addr;
	if (part->origin)
		return part->origin->addr + (addr - part->addr);
	return part->owner ? part->owner->addr : 0;
}

char *describe_old(const struct verifier *verifier, uint64_t addr)
{
	const struct text_chunk *chunk = chunk_at(verifier, addr);
	const struct section *section = image_section_at(verifier->old.image, addr);

	if (chunk && chunk->symbol)
		return xasprintf("%s+0x%" PRIx64, chunk->symbol->name, addr - chunk->addr);
	if (section)
		return xasprintf("%s+0x%" PRIx64, section->name, addr - section->addr);
	return xasprintf("0x%" PRIx64, addr);
}
