// SPDX-License-Identifier: GPL-2.0-or-later
/* What the kernel needs of a function that the rewrite has split. */
#include "kprof/verify/verifier.h"

/* The bytes that an optimised kprobe overwrites. */
#define PROBE_SIZE 5
#define OPCODE_JUMP 0xe9

static bool is_in_cold_part(const struct verifier *verifier, uint64_t addr)
{
	const struct text_part *part = part_at(verifier, addr);

	return part && part->owner && part->owner != part->origin;
}

/* A backtrace must show the function. Linux 6.1 cuts names at ".llvm.", so that may be ".llvm_". */
static bool bears_name(const struct symbol *part, const struct symbol *function)
{
	size_t length = strlen(function->name);

	for (size_t i = 0; i < length; i++)
		if (part->name[i] != function->name[i] &&
		    !(part->name[i] == '_' && function->name[i] == '.'))
			return false;
	return starts_with(part->name + length, ".cold") && symbol_is_cold_part(part);
}

static bool bears_any_name(const struct verifier *verifier, const struct text_part *part)
{
	if (bears_name(part->symbol, part->owner->symbol))
		return true;
	vec_for_each(alias, &verifier->old.image->symbols)
		if (alias->addr == part->owner->addr && bears_name(part->symbol, alias))
			return true;
	return false;
}

/*
 * klp_check_stack_func() in kernel/livepatch/transition.c and kprobe_add_ksym_blacklist() in
 * kernel/kprobes.c take a function for the range of one symbol.
 */
static bool must_stay_whole(const struct verifier *verifier, const struct text_chunk *function)
{
	return image_symbol(verifier->old.image, "klp_enable_patch") ||
	       version_site(&verifier->old, TABLE_KPROBE_BLACKLIST, function->addr);
}

static bool holds_site(const struct version *version, const struct instr *instr)
{
	vec_for_range(ref, &version->table_refs, instr->addr, instr_end(instr))
		if (ref->field == FIELD_SITE)
			return true;
	return instr->patched;
}

/* can_optimize() in arch/x86/kernel/kprobes/opt.c sees only the jumps within one symbol. */
static bool is_safe_from_probes(const struct verifier *verifier, const struct text_part *part,
				uint64_t target)
{
	const struct instr *before = version_instr_covering(&verifier->new, target - 1);

	/* The boot may turn the instruction at a table's site into several shorter ones. */
	if (target == part->addr ||
	    (before && before->len >= PROBE_SIZE && !holds_site(&verifier->new, before)))
		return true;
	vec_for_range(instr, &verifier->new.code, part->addr, part->end)
		if (instr_is_direct_jump(instr) && instr->target == target && !instr->patched &&
		    !version_key_target(&verifier->new, instr))
			return true;
	return false;
}

/* That file defines this symbol. Only vmlinux.o is sure to hold all of its kernel's code. */
static bool may_optimize_probes(const struct image *image)
{
	return !image_is_kernel_object(image) || image_symbol(image, "optprobe_template_entry");
}

static void check_jumps_between_parts(struct verifier *verifier, const struct text_chunk *function)
{
	for_each_new_instr(instr, verifier, function) {
		uint64_t target = version_jump_target(&verifier->new, instr);
		const struct text_part *part = part_at(verifier, target);

		if (is_within_new(verifier, function, target) &&
		    part != part_at(verifier, instr->addr) &&
		    !is_safe_from_probes(verifier, part, target))
			refuse(verifier, "code.probe", report_address(verifier, target),
			       "the other part jumps here, and an optimised kprobe could overwrite the place");
	}
}

static bool is_replaced_by_jump(const struct verifier *verifier, const struct table_ref *site)
{
	if (site->table->id != TABLE_ALTERNATIVES || site->field != FIELD_SITE)
		return false;

	struct range replacement = replacement_of(site);
	const uint8_t *bytes = image_bytes(verifier->new.image, replacement.addr, 1);

	return range_size(replacement) && bytes && *bytes == OPCODE_JUMP;
}

/*
 * can_optimize() leaves alone a symbol that has an exception entry, and fixups rely on that. It
 * cannot see the jump of a replacement, nor a static key in other code.
 */
static void check_sites(struct verifier *verifier, const struct text_part *part)
{
	vec_for_range(ref, &verifier->new.table_refs, part->addr, part->end) {
		enum table_id id = ref->table->id;
		const struct text_part *site = part_at(verifier, table_ref_get(ref, FIELD_SITE));

		if (id == TABLE_EXCEPTIONS || id == TABLE_FTRACE_SITES ||
		    is_replaced_by_jump(verifier, ref) || !site || site->owner != part->owner)
			refuse(verifier, "code.split", report_address(verifier, ref->addr),
			       "this entry of table %s must not be in a cold part",
			       ref->table->name);
	}
}

static void check_cold_part(struct verifier *verifier, const struct text_part *part)
{
	if (must_stay_whole(verifier, part->owner))
		refuse(verifier, "code.split", part->owner->addr,
		       "split, though livepatch or the kprobe blacklist needs it whole");
	if (!bears_any_name(verifier, part))
		refuse(verifier, "code.split", part->owner->addr,
		       "its cold part is not in empty text that bears its name");
	check_sites(verifier, part);
}

/*
 * In Linux 7.3, write_src() in scripts/kallsyms.c gives each symbol's address a relocation. So
 * data names the start of each slot in the reserved text, even while that holds only int3.
 */
static bool names_slot(const struct verifier *verifier, const struct reference *ref)
{
	const struct text_chunk *slot = vec_find(&verifier->chunks, ref->target);

	return !ref->instr && slot && slot->state == CHUNK_FILLED &&
	       ref->new_target == slot->new.addr;
}

/* Only a jump may lead from other code into a cold part, and a probe must not cover its target. */
static bool may_enter(const struct verifier *verifier, const struct reference *ref)
{
	const struct text_part *part = part_at(verifier, ref->new_target);

	if (chunk_at(verifier, ref->addr) == part->owner || names_slot(verifier, ref))
		return true;
	return reference_is_jump(ref) && (!may_optimize_probes(verifier->old.image) ||
					  is_safe_from_probes(verifier, part, ref->new_target));
}

void verify_cold_parts(struct verifier *verifier)
{
	vec_for_each(part, &verifier->parts) {
		if (!part->owner)
			refuse(verifier, "code.split", report_address(verifier, part->addr),
			       "%s is new code, and no function leads here", part->symbol->name);
		else if (part->owner != part->origin && part->owner->state == CHUNK_REWRITTEN)
			check_cold_part(verifier, part);
	}
	for_each_rewritten(function, verifier)
		if (function->parts.len > 1 && may_optimize_probes(verifier->old.image))
			check_jumps_between_parts(verifier, function);
	vec_for_each(ref, &verifier->references)
		if (is_in_cold_part(verifier, ref->new_target) && !may_enter(verifier, ref))
			refuse(verifier, "code.split", ref->target,
			       "other code enters here, so it must not be in a cold part");
	/* can_optimize() leaves alone a symbol with an indirect jump, and the cases rely on that.
	 */
	vec_for_each(ref, &verifier->references)
		if (ref->switch_jump && ref->switch_jump->partner &&
		    is_in_cold_part(verifier, ref->switch_jump->partner->addr))
			refuse(verifier, "code.split", ref->switch_jump->addr,
			       "the jump of a switch must not be in a cold part");
}
