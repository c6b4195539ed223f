// SPDX-License-Identifier: GPL-2.0-or-later
/* What the processor and the boot need of a rewritten function, beyond the same paths. */
#include "kprof/verify/verifier.h"

#define OPCODE_STI 0xfb
#define OPCODE_CLI 0xfa
#define OPCODE_HLT 0xf4
#define OPCODE_MOVE_TO_SEGMENT 0x8e
#define SEGMENT_SS 2

/* A kCFI check is a load of the hash, an add and a je, which are 12 bytes, and then a ud2. */
#define KCFI_BEFORE_TRAP 12
#define KCFI_CHECK_SIZE 14

/* can_optimize() in arch/x86/kernel/kprobes/opt.c must see some jumps that never run. */
static bool is_kprobe_guard_jump(const struct verifier *verifier, const struct text_chunk *function,
				 const struct instr *instr)
{
	if (!instr->internal || function->parts.len == 1)
		return false;

	const struct instr *target = past_internal_jumps(&verifier->new, instr->addr);

	return target && target->partner;
}

static void check_unpaired(struct verifier *verifier, const struct text_chunk *function)
{
	vec_for_range(old, &verifier->old.code, function->addr, function->end) {
		if (!old->partner && !old->internal && !instr_is_padding(old)) {
			refuse(verifier, "code.unreached", old->addr,
			       "no path from the entry leads to this old instruction, so it cannot be traced");
			break;
		}
	}
	for_each_new_instr(new, verifier, function) {
		if (!new->partner && !new->followed && !instr_is_padding(new) &&
		    !is_kprobe_guard_jump(verifier, function, new)) {
			refuse(verifier, "code.invented", report_address(verifier, new->addr),
			       "this new instruction is not in the original");
			return;
		}
	}
}

/* Indirect branches need the endbr64 there, and BPF's trampolines skip a fixed prologue. */
static void check_entry(struct verifier *verifier, const struct text_chunk *function)
{
	const struct instr *first = vec_find(&verifier->old.code, function->addr);

	if (first->partner && first->partner->addr != function->new.addr)
		refuse(verifier, "code.differs", function->addr,
		       "the first instruction is no longer first");
}

static bool is_jump_target(const struct verifier *verifier, const struct text_chunk *function,
			   uint64_t addr)
{
	vec_for_range(instr, &verifier->old.code, function->addr, function->end)
		if (version_jump_target(&verifier->old, instr) == addr)
			return true;
	vec_for_each(ref, &verifier->references)
		if (ref->target == addr)
			return true;
	return false;
}

/* hlt, a return to user space, and the opcode group of mwait and the calls to a hypervisor. */
static bool waits_or_leaves(const struct instr *instr)
{
	const uint8_t *opcode = instr->bytes + instr->opcode_at;

	return instr->kind == INSTR_FAR || opcode[0] == OPCODE_HLT ||
	       (opcode[0] == 0x0f && opcode[1] == 0x01);
}

/*
 * sti and a move to %ss delay interrupts for one instruction, and native_safe_halt() in
 * arch/x86/include/asm/irqflags.h relies on that. If an ordinary instruction after sti is a branch
 * target, the compiler chose it, so nothing relies on the delay.
 */
static void check_interrupt_shadow(struct verifier *verifier, const struct text_chunk *function,
				   const struct instr *old)
{
	uint8_t opcode = old->bytes[old->opcode_at];
	bool sets_ss = opcode == OPCODE_MOVE_TO_SEGMENT &&
		       (old->bytes[old->modrm_at] >> 3 & 7) == SEGMENT_SS;

	if (!old->partner || (opcode != OPCODE_STI && !sets_ss))
		return;

	const struct instr *old_next = version_next(&verifier->old, old);
	const struct instr *new_next = version_next(&verifier->new, old->partner);

	if (!old_next || !new_next || old_next->internal == new_next->internal)
		return;
	if (old_next->internal && new_next->bytes[0] == OPCODE_CLI)
		refuse(verifier, "code.differs", old->addr,
		       "the jump after it is gone, so no interrupt can come in before the cli");
	if (new_next->internal && (sets_ss || waits_or_leaves(old_next) ||
				   !is_jump_target(verifier, function, old_next->addr)))
		refuse(verifier, "code.differs", old->addr,
		       "an added jump uses up its interrupt shadow");
}

/* Whether the instructions in @window are still together, with their lengths and conditions. */
static bool is_one_run(const struct verifier *verifier, struct range window)
{
	const struct instr *first = version_instr_covering(&verifier->old, window.addr);

	if (!first || !first->partner)
		return false;
	vec_for_range(old, &verifier->old.code, first->addr, window.end) {
		const struct instr *new = old->partner;

		if (!new || new->addr - first->partner->addr != old->addr - first->addr ||
		    new->len != old->len || new->condition != old->condition)
			return false;
	}
	return true;
}

static void refuse_pinned(struct verifier *verifier, uint64_t addr, const char *reason)
{
	refuse(verifier, "code.pinned", addr, "changed, but must stay as it is: %s", reason);
}

static void check_patch_site(struct verifier *verifier, const struct text_chunk *function,
			     struct range site)
{
	if (!vec_find(&verifier->old.code, site.addr) || site.end > function->end ||
	    (site.end < function->end && !vec_find(&verifier->old.code, site.end)))
		refuse_pinned(verifier, site.addr,
			      "the site of an alternative cuts an instruction");
	if (!is_one_run(verifier, site))
		refuse(verifier, "code.alternative", site.addr,
		       "the site of an alternative is no longer one run of the same bytes");
	vec_for_range(instr, &verifier->old.code, site.addr, site.end)
		if (version_key_target(&verifier->old, instr))
			refuse_pinned(verifier, instr->addr, "an alternative holds a static key");
}

/*
 * The boot copies a replacement to its site. A branch that leaves it for a nearby address cannot
 * be relocated (__apply_relocation() in arch/x86/kernel/alternative.c), so it counts from the site.
 */
static bool leaves_by_distance(const struct verifier *verifier, struct range replacement)
{
	const struct section *home = version_text_at(&verifier->old, replacement.addr);

	vec_for_range(instr, &verifier->old.code, replacement.addr, replacement.end) {
		if (instr->kind == INSTR_BAD)
			return true;
		if (instr_is_direct_branch(instr) &&
		    instr->target - replacement.addr > range_size(replacement) &&
		    (instr_relative_width(instr) == 1 || section_holds(home, instr->target)))
			return true;
	}
	return false;
}

/* cfi_rewrite_callers() in arch/x86/kernel/alternative.c reads the bytes before a retpoline site.
 */
static bool keeps_bytes_before(const struct verifier *verifier, uint64_t site)
{
	const uint8_t *old = image_bytes(verifier->old.image, site - KCFI_CHECK_SIZE, 2);
	const uint8_t *new =
		image_bytes(verifier->new.image, counterpart(verifier, site) - KCFI_CHECK_SIZE, 2);

	return old && new &&memcmp(old, new, 2) == 0;
}

static void check_site(struct verifier *verifier, const struct table_ref *site)
{
	const struct version *old = &verifier->old;
	enum table_id id = site->table->id;

	if (id == TABLE_ALTERNATIVES && leaves_by_distance(verifier, replacement_of(site)))
		refuse_pinned(verifier, site->addr,
			      "a replacement has a branch that counts from its site");
	/* The kernel's bisection finds either entry, depending on where the two are in the table.
	 */
	if (id == TABLE_EXCEPTIONS && version_site(old, id, site->addr) != site)
		refuse_pinned(verifier, site->addr, "an instruction has two exception entries");
	if (id == TABLE_RETPOLINE_SITES && old->tables.at[TABLE_CFI_SITES].count &&
	    !keeps_bytes_before(verifier, site->addr))
		refuse_pinned(verifier, site->addr,
			      "FineIBT looks for a kCFI check in bytes that are different now");
	if (id == TABLE_CFI_TRAPS &&
	    !is_one_run(verifier,
			(struct range){ site->addr - KCFI_BEFORE_TRAP,
					site->addr - KCFI_BEFORE_TRAP + KCFI_CHECK_SIZE + 1 }))
		refuse(verifier, "code.kcfi-window", site->addr,
		       "the kCFI check and its call are no longer one run of the same bytes");
}

void verify_functions(struct verifier *verifier)
{
	for_each_rewritten(function, verifier) {
		if (symbol_is_cold_part(function->symbol))
			refuse_pinned(verifier, function->addr,
				      "it is a part that the compiler split off");
		check_entry(verifier, function);
		check_unpaired(verifier, function);
		vec_for_range(instr, &verifier->old.code, function->addr, function->end)
			check_interrupt_shadow(verifier, function, instr);
		vec_for_range(site, &verifier->old.patched, function->addr, function->end)
			check_patch_site(verifier, function, *site);
		vec_for_range(ref, &verifier->old.table_refs, function->addr, function->end)
			if (ref->field == FIELD_SITE)
				check_site(verifier, ref);
	}
}
