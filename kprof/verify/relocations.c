// SPDX-License-Identifier: GPL-2.0-or-later
/* KASLR patches wherever the relocations say, so each must have gone with its field. */
#include "kprof/object/kernel.h"
#include "kprof/verify/verifier.h"
#include "lib/base/cursor.h"

/* Where the field of an old relocation is now, or 0 if it is gone. */
static uint64_t moved_field(const struct change *change, const struct reloc *reloc)
{
	const struct insn *old = insn_covering(&change->old.insns, reloc->addr);
	const struct insn *new = change_partner(change, old);

	if (!new)
		return 0;

	size_t at = reloc->addr - old->addr, width = reloc_width(reloc);

	if (reloc->type == R_X86_64_NONE)
		return new->addr + at;
	if (!width || at + width > old->len)
		return 0;

	bool relative_field = at < old->imm_at ? old->rip_relative : insn_is_direct_branch(old);

	if (relative_field != reloc_is_relative(reloc))
		return 0;
	if (new->len == old->len)
		return new->addr + at;
	/* Only the displacement before it may have shrunk. */
	if (at >= old->imm_at && new->len - new->imm_at == old->len - old->imm_at)
		return new->addr + new->imm_at + (at - old->imm_at);
	return 0;
}

/* By how much the rewrite changed the address stored at a relocation outside the code. */
static uint64_t content_shift(const struct verifier *verifier, const struct reloc *reloc)
{
	size_t width = reloc_width(reloc);
	const uint8_t *old = image_bytes(&verifier->before->image, reloc->addr, width);
	const uint8_t *new = image_bytes(&verifier->after->image, reloc->addr, width);

	if (!width || !old || !new || !memcmp(old, new, width) ||
	    is_in_sorted_table(verifier->before, reloc->addr))
		return 0;
	return width == 8 ? load_u64(new) - load_u64(old) : load_s32(new) - load_s32(old);
}

static void expect(struct verifier *verifier, reloc_vec *expected)
{
	vec_reserve(expected, verifier->before->relocs.len);
	vec_for_each(old, &verifier->before->relocs) {
		const struct change *change = change_at(verifier, old->addr);
		struct reloc reloc = *old;

		if (change && !change->proven)
			continue;
		if (change) {
			reloc.addr = moved_field(change, old);
			verifier->result->relocations++;
		} else {
			reloc.value += content_shift(verifier, old);
		}
		if (change && !reloc.addr)
			findings_error(
				verifier->findings, "relocation.field", old->addr,
				"the relocated field is gone, shortened or of a kind that cannot move");
		else
			vec_push(expected, reloc);
	}
	vec_sort_by_key(expected);
}

/* The symbol matters too: the kernel's relocs tool treats per-CPU and absolute ones apart. */
static bool same_reloc(const struct verifier *verifier, const struct reloc *old,
		       const struct reloc *new)
{
	const struct symbol *was = &verifier->before->image.symbols.at[old->symbol];
	const struct symbol *is = &verifier->after->image.symbols.at[new->symbol];

	return old->type == new->type && old->value == new->value && was->addr == is->addr &&
	       was->section == is->section && !strcmp(was->name, is->name);
}

static void compare(struct verifier *verifier, const reloc_vec *expected)
{
	const reloc_vec *found = &verifier->after->relocs;

	for (size_t i = 0, j = 0; i < expected->len || j < found->len;) {
		if (j == found->len ||
		    (i < expected->len && expected->at[i].addr < found->at[j].addr)) {
			findings_error(verifier->findings, "relocation.lost",
				       expected->at[i++].addr,
				       "the field here has lost its relocation");
			continue;
		}

		const struct reloc *new = &found->at[j++];
		const struct change *change = change_at(verifier, new->addr);

		if (i < expected->len && expected->at[i].addr == new->addr) {
			if (!same_reloc(verifier, &expected->at[i++], new))
				findings_error(verifier->findings, "relocation.differs", new->addr,
					       "the relocation here has another type or target");
		} else if (!change || change->proven) {
			findings_error(verifier->findings, "relocation.invented", new->addr,
				       "the relocation here is on a field that had none");
		}
	}
}

void verify_relocations(struct verifier *verifier)
{
	AUTO_VEC reloc_vec expected = { 0 };

	if (!kernel_has_relocs(verifier->before)) {
		if (verifier->changes.len)
			findings_error(
				verifier->findings, "relocation.no-original", 0,
				"the original has no relocations, so nothing shows what points into the changed code")
				->remedy = RELOCATIONS_REMEDY;
		return;
	}
	if (!kernel_has_relocs(verifier->after)) {
		findings_error(
			verifier->findings, "relocation.lost", 0,
			"all the relocations of the code are lost, so the kernel would boot with KASLR silently off")
			->remedy =
			"rewrite with `kprof optimize`, and verify before the kernel's build strips the file";
		return;
	}
	expect(verifier, &expected);
	compare(verifier, &expected);
}
