// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Every field that named an address must name its counterpart. The assembler resolves references
 * within a section by itself, so they are found in the decoded text as well as in the relocations.
 */
#include "kprof/verify/verifier.h"
#include "lib/base/cursor.h"

static uint64_t read_field(const struct version *version, const struct reference *ref,
			   uint64_t addr)
{
	const uint8_t *bytes = image_bytes(version->image, addr, ref->width);
	uint64_t base = ref->relative ? addr + ref->bias : 0;

	if (!bytes)
		return NOWHERE;
	if (ref->width == 1)
		return base + (uint64_t)(int8_t)bytes[0];
	if (ref->width == 8)
		return base + load_u64(bytes);
	/* User Mode Linux has such fields, and before its link it is placed like any kernel. */
	if (ref->reloc && ref->reloc->type == R_X86_64_32 && version_is_linked(version))
		return load_u32(bytes);
	return base + load_s32(bytes);
}

uint64_t reference_read_new(const struct verifier *verifier, const struct reference *ref,
			    uint64_t addr)
{
	return read_field(&verifier->new, ref, addr);
}

static void add_relocated(struct verifier *verifier, const struct reloc *reloc)
{
	struct instr *instr = version_instr_covering(&verifier->old, reloc->addr);
	struct reference ref = { .addr = reloc->addr,
				 .new_target = NOWHERE,
				 .reloc = reloc,
				 .instr = instr,
				 .width = reloc_width(reloc),
				 .relative = reloc_is_relative(reloc) };

	if (!ref.width || !image_bytes(verifier->old.image, ref.addr, ref.width) ||
	    (!instr && is_table_field(verifier, ref.addr)))
		return;
	if (ref.relative && instr && instr_relative_at(instr) &&
	    instr->addr + instr_relative_at(instr) == ref.addr)
		ref.bias = instr_end(instr) - ref.addr;
	ref.target = read_field(&verifier->old, &ref, ref.addr);
	vec_push(&verifier->references, ref);
}

/* Data in the text can look like a branch. Where it has a relocation, that says what it is. */
static bool is_relocated(const struct version *version, uint64_t addr, size_t width)
{
	const struct reloc *reloc = vec_floor(&version->relocs, addr + width - 1);

	return reloc && reloc_width(reloc) && reloc->addr + reloc_width(reloc) > addr;
}

/* Jumps within a chunk are left to the comparison of its bytes, or to the walk. */
static void add_operands(struct verifier *verifier, const struct text_chunk *chunk)
{
	vec_for_range(instr, &verifier->old.code, chunk->addr, chunk->end) {
		size_t at = instr_relative_at(instr), width = instr_relative_width(instr);

		if (!at ||
		    (instr_is_direct_jump(instr) && instr->target > chunk->addr &&
		     instr->target < chunk->end) ||
		    is_relocated(&verifier->old, instr->addr + at, width))
			continue;
		vec_push(&verifier->references, (struct reference){ .addr = instr->addr + at,
								    .target = instr->target,
								    .new_target = NOWHERE,
								    .instr = instr,
								    .width = width,
								    .relative = true,
								    .bias = instr->len - at });
	}
}

void find_references(struct verifier *verifier)
{
	vec_for_each(reloc, &verifier->old.relocs)
		add_relocated(verifier, reloc);
	vec_for_each(chunk, &verifier->chunks)
		add_operands(verifier, chunk);
	vec_sort_by_key(&verifier->references);
}

/* Such are data, a bound, and an address with a bias that takes it out of its section. */
bool target_follows_symbol(const struct verifier *verifier, uint64_t target,
			   const struct reloc *reloc)
{
	if (!reloc)
		return false;

	const struct symbol *symbol = &verifier->old.image->symbols.at[reloc->symbol];
	const struct section *text = version_text_of(&verifier->old, symbol);

	return !text || !section_holds(text, target) || symbol_is_bound(symbol);
}

uint64_t expected_target(const struct verifier *verifier, uint64_t target,
			 const struct reloc *reloc)
{
	if (!target_follows_symbol(verifier, target, reloc))
		return counterpart(verifier, target);

	const struct image *image = verifier->old.image;
	const struct symbol *old = &image->symbols.at[reloc->symbol];
	const struct symbol *new = symbol_counterpart(verifier, old);

	if (old->type != STT_SECTION || old->section >= image->sections.len)
		return new ? target + (new->addr - old->addr) : target;

	const struct section *was = &image->sections.at[old->section];
	const struct section *is = section_counterpart(verifier, was);

	return is ? target + (is->addr - was->addr) : NOWHERE;
}

bool reference_is_jump(const struct reference *ref)
{
	return ref->switch_jump || (ref->bias && instr_is_direct_jump(ref->instr));
}

bool reference_is_side_entry(const struct verifier *verifier, const struct reference *ref)
{
	if (!reference_is_jump(ref) || !rewritten_around(verifier, ref->target))
		return false;

	const struct text_chunk *source = chunk_at(verifier, ref->addr);

	return ref->switch_jump || (source && source->state == CHUNK_KEPT);
}

static bool is_this_ip(const struct reference *ref)
{
	return ref->bias && !ref->reloc && instr_is_this_ip(ref->instr);
}

/* The field of a branch may have changed its size, so a rewritten instruction is asked itself. */
static uint64_t find_new_target(const struct verifier *verifier, const struct reference *ref,
				bool rewritten)
{
	if (rewritten && ref->bias)
		return ref->instr->partner ? ref->instr->partner->target : NOWHERE;
	return reference_read_new(verifier, ref,
				  field_counterpart(verifier, ref->addr, ref->width));
}

static bool names_counterpart(const struct verifier *verifier, const struct reference *ref)
{
	if (is_this_ip(ref))
		return ref->new_target ==
		       field_counterpart(verifier, ref->addr, ref->width) + ref->bias;
	if (reference_is_jump(ref) && version_text_at(&verifier->old, ref->target))
		return leads_to_counterpart(verifier, ref->target, ref->new_target);

	uint64_t expected = expected_target(verifier, ref->target, ref->reloc);

	return expected == ref->new_target && (expected != NOWHERE || ref->target == NOWHERE);
}

/*
 * Only a jump and a known table say what they want of an instruction. Any other pointer into a
 * function may rely on the code around it, so it is not enough that the pointer has followed.
 */
static bool points_into_rewritten(const struct verifier *verifier, const struct reference *ref)
{
	/* The order in which module_place() lays out the sections is not that of the real link. */
	if (!version_is_linked(&verifier->old) &&
	    target_follows_symbol(verifier, ref->target, ref->reloc))
		return false;
	return rewritten_around(verifier, ref->target) && !reference_is_jump(ref) &&
	       !is_this_ip(ref);
}

static void refuse_referenced(struct verifier *verifier, uint64_t target, uint64_t from)
{
	AUTO_FREE char *place = describe_old(verifier, from);

	refuse(verifier, "code.referenced", target,
	       "changed, though %s points here and no known table claims that", place);
}

static void refuse_stale(struct verifier *verifier, const struct reference *ref, bool rewritten)
{
	AUTO_FREE char *target = describe_old(verifier, ref->target);
	const char *rule = "file.stray-change";

	if (rewritten || rewritten_around(verifier, ref->target))
		rule = "code.differs";
	vec_for_each(table, &verifier->old.tables)
		if (ref->addr - table->addr < table->size)
			rule = "table.entry";
	refuse(verifier, rule, ref->instr ? ref->instr->addr : ref->addr,
	       "this named %s, and now names something else", target);
}

static void check_reference(struct verifier *verifier, struct reference *ref)
{
	const struct text_chunk *source = chunk_at(verifier, ref->addr);
	const struct text_chunk *target = chunk_at(verifier, ref->target);
	bool rewritten = source && source->state == CHUNK_REWRITTEN;

	if ((source && source->state == CHUNK_FAILED) ||
	    (target && target->state == CHUNK_FAILED && ref->target != target->addr))
		return;
	/* The walk has followed a function's own jumps, and relocations.c reports a lost field. */
	if (rewritten &&
	    ((reference_is_jump(ref) && target == source && ref->target != source->addr) ||
	     !ref->instr || !ref->instr->partner))
		return;
	ref->new_target = find_new_target(verifier, ref, rewritten);
	if (points_into_rewritten(verifier, ref) ||
	    (!target && !target_follows_symbol(verifier, ref->target, ref->reloc) &&
	     !is_this_ip(ref) && counterpart(verifier, ref->target) == NOWHERE))
		refuse_referenced(verifier, ref->target, ref->addr);
	else if (!names_counterpart(verifier, ref))
		refuse_stale(verifier, ref, rewritten);
}

/* Whether the sweep may have missed instructions of @chunk, by decoding data or out of step. */
static bool may_hide_code(const struct verifier *verifier, const struct text_chunk *chunk)
{
	vec_for_range(instr, &verifier->old.code, chunk->addr, chunk->end) {
		if (instr->kind == INSTR_BAD)
			return true;
		if (instr_is_direct_branch(instr) && instr->target >= chunk->addr &&
		    instr->target < chunk->end && !vec_find(&verifier->old.code, instr->target))
			return true;
	}
	return false;
}

/* An instruction could start at any byte of such a chunk. None may reach code that went elsewhere.
 */
static void check_hidden_references(struct verifier *verifier, const struct text_chunk *chunk)
{
	const uint8_t *bytes = chunk->section->data + (chunk->addr - chunk->section->addr);
	uint64_t shift = chunk->new.addr - chunk->addr;

	for (uint64_t addr = chunk->addr; addr < chunk->end; addr++, bytes++) {
		struct instr instr =
			instr_decode(verifier->disassembler, bytes, chunk->end - addr, addr);
		size_t at = instr_relative_at(&instr);

		if (at && !vec_find(&verifier->references, addr + at) &&
		    !is_relocated(&verifier->old, addr + at, instr_relative_width(&instr)) &&
		    vec_find(&verifier->old.code, instr.target) &&
		    chunk_at(verifier, instr.target) &&
		    counterpart(verifier, instr.target) != instr.target + shift)
			refuse_referenced(verifier, instr.target, addr);
	}
}

/* These sections name instructions by their offsets within a function, with no relocation. */
static void check_offset_maps(struct verifier *verifier)
{
	static const char *const names[] = { ".BTF.inline", ".llvm_bb_addr_map", ".sframe" };

	vec_for_each(section, &verifier->old.image->sections)
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			if (section->size && starts_with(section->name, names[i]))
				refuse(verifier, "code.referenced", 0,
				       "the code changed, and %s holds offsets into it",
				       section->name);
}

void verify_references(struct verifier *verifier)
{
	vec_for_each(ref, &verifier->references)
		check_reference(verifier, ref);
	if (!verifier->result->functions)
		return;
	vec_for_each(chunk, &verifier->chunks)
		if (chunk->state == CHUNK_KEPT && may_hide_code(verifier, chunk))
			check_hidden_references(verifier, chunk);
	check_offset_maps(verifier);
}
