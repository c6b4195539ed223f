// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * KASLR, the module loader and the linker write wherever the relocations say, so each must have
 * gone with its field. What the fields name has been checked already, so a relocation is right if
 * it has changed just as its field has.
 */
#include "kprof/verify/verifier.h"
#include "lib/base/cursor.h"

/* An old relocation, and the address that its field has now. */
struct moved_reloc {
	uint64_t addr;
	const struct reloc *old;
};

typedef VEC(struct moved_reloc) moved_relocs;

static const struct symbol *symbol_of(const struct version *version, const struct reloc *reloc)
{
	return &version->image->symbols.at[reloc->symbol];
}

/* Whether the link cannot give the symbol any other definition than this file's own code. */
static bool names_own_code(const struct version *version, const struct reloc *reloc)
{
	const struct symbol *symbol = symbol_of(version, reloc);

	return version_text_of(version, symbol) && symbol->bind != STB_WEAK;
}

static bool is_relative_operand(const struct instr *instr, uint64_t field)
{
	return instr && instr_relative_at(instr) && instr->addr + instr_relative_at(instr) == field;
}

/*
 * In a relocatable file, a branch to the file's own code needs a relocation only while it crosses
 * sections. So it may lose or gain one, and check_crossing() sees that it has what it needs.
 */
static bool is_optional(const struct version *version, const struct reloc *reloc,
			const struct instr *instr, uint64_t field)
{
	return !version_is_linked(version) && reloc_is_relative(reloc) && reloc_width(reloc) == 4 &&
	       names_own_code(version, reloc) && is_relative_operand(instr, field) &&
	       instr_relative_width(instr) == 4;
}

static bool may_be_lost(const struct verifier *verifier, const struct reloc *old)
{
	return is_optional(&verifier->old, old, version_instr_covering(&verifier->old, old->addr),
			   old->addr);
}

/* Whether the symbol lies in the section of what is named, as it must for any order of sections. */
static bool is_anchored(const struct version *version, const struct reloc *reloc, uint64_t target)
{
	const struct section *text = version_text_of(version, symbol_of(version, reloc));

	return text && target - text->addr <= text->size;
}

/* The address in a relocation's field, without the bias of an instruction. */
static uint64_t field_value(const struct version *version, const struct reloc *reloc)
{
	size_t width = reloc_width(reloc);
	const uint8_t *bytes = image_bytes(version->image, reloc->addr, width);

	if (!bytes)
		return 0;
	return (width == 8 ? load_u64(bytes) : load_s32(bytes)) +
	       (reloc_is_relative(reloc) ? reloc->addr : 0);
}

static bool may_be_gained(const struct verifier *verifier, const struct reloc *new)
{
	const struct text_part *part = part_at(verifier, new->addr);
	const struct instr *instr = version_instr_covering(&verifier->new, new->addr);
	uint64_t field = new->addr;

	/* Code that kept its bytes is decoded in the old file only. */
	if (!instr && part && part->origin) {
		field = part->origin->addr + (new->addr - part->addr);
		instr = version_instr_covering(&verifier->old, field);
	}
	/* __write_relocate_add() in arch/x86/kernel/module.c needs the field itself to be zero. */
	return is_optional(&verifier->new, new, instr, field) &&
	       field_value(&verifier->new, new) ==
		       new->value &&is_anchored(&verifier->new, new,
						new->value + (instr_end(instr) - field));
}

static bool has_right_value(const struct verifier *verifier, const struct reloc *old,
			    const struct reloc *new)
{
	if (old->type == R_X86_64_NONE)
		return new->value - symbol_of(&verifier->new, new)->addr ==
		       old->value - symbol_of(&verifier->old, old)->addr;
	/* Sorting has left these stale, and only their places count. */
	if (is_sorted_data(verifier, old->addr) && new->value == old->value)
		return true;
	if (is_sorted_data(verifier, old->addr) || !reloc_width(old))
		return new->value == expected_target(verifier, old->value, old);

	uint64_t change = field_value(&verifier->new, new) - field_value(&verifier->old, old);

	return new->value - old->value ==
	       (reloc_width(old) == 4 ? (uint64_t)(int32_t)change : change);
}

/* The symbol matters too: arch/x86/tools/relocs.c treats per-CPU and absolute symbols apart. */
static bool has_right_symbol(const struct verifier *verifier, const struct reloc *old,
			     const struct reloc *new)
{
	const struct symbol *was = symbol_of(&verifier->old, old);
	const struct symbol *is = symbol_of(&verifier->new, new);
	const struct reference *ref = vec_find(&verifier->references, old->addr);
	uint64_t bias = ref ? ref->bias : 0;

	if (!version_is_linked(&verifier->old) && names_own_code(&verifier->old, old) &&
	    is_anchored(&verifier->old, old, old->value + bias))
		return names_own_code(&verifier->new, new) &&
		       is_anchored(&verifier->new, new, new->value + bias);
	if (was->type != STT_SECTION)
		return is == symbol_counterpart(verifier, was);
	return is->type == STT_SECTION && was->section < verifier->old.image->sections.len &&
	       is->section < verifier->new.image->sections.len &&
	       verifier->sections[was->section] == &verifier->new.image->sections.at[is->section];
}

/* A relative field must be one that the instruction reads as relative, and the other way round. */
static bool can_move_with_instruction(const struct verifier *verifier, const struct reloc *reloc)
{
	const struct instr *instr = version_instr_covering(&verifier->old, reloc->addr);

	/* objtool leaves these where it has turned a call or a jump into a NOP. */
	if (reloc->type == R_X86_64_NONE)
		return true;
	return reloc_width(reloc) &&
	       reloc_is_relative(reloc) == is_relative_operand(instr, reloc->addr);
}

/* A relocatable file's ORC may have other entries than before, and unwind.c checks them. */
static bool is_rebuilt(const struct version *version, const struct reloc *reloc)
{
	return !version_is_linked(version) &&
	       reloc->addr - version->orc.ip_addr < version->orc.entries.len * ORC_IP_SIZE;
}

static void move_relocs(struct verifier *verifier, moved_relocs *moved)
{
	vec_for_each(old, &verifier->old.relocs) {
		const struct text_chunk *chunk = chunk_at(verifier, old->addr);
		bool rewritten = chunk && chunk->state == CHUNK_REWRITTEN;

		if ((chunk && chunk->state == CHUNK_FAILED) || is_rebuilt(&verifier->old, old))
			continue;

		uint64_t addr = field_counterpart(verifier, old->addr, reloc_width(old));

		verifier->result->relocations +=
			rewritten || (chunk && chunk_moved(verifier, chunk));
		if (addr != NOWHERE && (!rewritten || can_move_with_instruction(verifier, old)))
			vec_push(moved, (struct moved_reloc){ addr, old });
		else if (!may_be_lost(verifier, old))
			refuse(verifier, "relocation.field", old->addr,
			       "the relocated field is gone, shortened or of a kind that cannot move");
	}
	vec_sort_by_key(moved);
}

static void check_added(struct verifier *verifier, const struct reloc *new)
{
	const struct text_part *part = part_at(verifier, new->addr);
	bool repeated = new > verifier->new.relocs.at &&new[-1].addr == new->addr;

	if (part && part->owner && part->owner->state == CHUNK_FAILED)
		return;
	/* unwind.c has read the field, and the linker will read the relocation. */
	if (is_rebuilt(&verifier->new, new) && !repeated && new->type == R_X86_64_PC32 &&
	    field_value(&verifier->new, new) == new->value)
		return;
	if (repeated || !may_be_gained(verifier, new))
		refuse(verifier, "relocation.invented",
		       part ? report_address(verifier, new->addr) : new->addr,
		       "the relocation here is on a field that had none");
}

static void check_pair(struct verifier *verifier, const struct reloc *old, const struct reloc *new)
{
	bool same_type = old->type == new->type ||
			 (may_be_lost(verifier, old) && may_be_gained(verifier, new));

	if (!same_type || !has_right_symbol(verifier, old, new) ||
	    !has_right_value(verifier, old, new))
		refuse(verifier, "relocation.differs", old->addr,
		       "the relocation here has another type or target");
}

static void compare(struct verifier *verifier, const moved_relocs *moved)
{
	const reloc_vec *found = &verifier->new.relocs;
	size_t next = 0;

	vec_for_each(expected, moved) {
		while (next < found->len && found->at[next].addr < expected->addr)
			check_added(verifier, &found->at[next++]);
		if (next < found->len && found->at[next].addr == expected->addr)
			check_pair(verifier, expected->old, &found->at[next++]);
		else if (!may_be_lost(verifier, expected->old))
			refuse(verifier, "relocation.lost", expected->old->addr,
			       "the field here has lost its relocation");
	}
	while (next < found->len)
		check_added(verifier, &found->at[next++]);
}

/* The link may put two sections of a relocatable file at any distance from each other. */
static void check_crossing(struct verifier *verifier, uint64_t field, uint64_t target)
{
	const struct section *section = version_text_at(&verifier->new, field);
	const struct reloc *reloc = vec_find(&verifier->new.relocs, field);

	if (section && !section_holds(section, target) && !(reloc && reloc_width(reloc)))
		refuse(verifier, "relocation.lost", report_address(verifier, field),
		       "this leads to another section, and has no relocation");
}

static void check_crossings(struct verifier *verifier)
{
	vec_for_each(instr, &verifier->new.code)
		if (instr_relative_at(instr) && !instr_is_this_ip(instr))
			check_crossing(verifier, instr->addr + instr_relative_at(instr),
				       instr->target);
	vec_for_each(ref, &verifier->references) {
		const struct text_chunk *chunk = chunk_at(verifier, ref->addr);

		if (ref->bias && chunk && chunk->state == CHUNK_KEPT &&
		    ref->new_target != NOWHERE &&
		    (ref->reloc || section_holds(chunk->section, ref->target)))
			check_crossing(verifier, counterpart(verifier, ref->addr), ref->new_target);
	}
}

/* Stripping a vmlinux misses a few sections of relocations, so .text decides. */
static bool was_stripped(const struct version *version)
{
	return version_is_linked(version) &&
	       !section_has_relocs(version->image, image_section(version->image, ".text"));
}

void verify_relocations(struct verifier *verifier)
{
	AUTO_VEC moved_relocs moved = { 0 };

	if (was_stripped(&verifier->old) && verifier->result->functions) {
		refuse(verifier, "relocation.no-original", 0,
		       "the original has no relocations, so nothing shows what points into the changed code")
			->remedy =
			"link it with --emit-relocs, and verify before the build strips it";
		return;
	}
	if (was_stripped(&verifier->new) && !was_stripped(&verifier->old)) {
		refuse(verifier, "relocation.lost", 0,
		       "all the relocations of the code are lost, so the kernel would boot with KASLR silently off")
			->remedy =
			"rewrite with `kprof optimize`, and verify before the kernel's build strips the file";
		return;
	}
	move_relocs(verifier, &moved);
	compare(verifier, &moved);
	if (!version_is_linked(&verifier->new))
		check_crossings(verifier);
}
