// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shows that a function's indirect jumps are tail calls. A jump to a place within the function
 * would land in the wrong place once the blocks have moved, and no relocation need show that there
 * is one.
 *
 * A jump is a tail call if its target is a pointer exactly as the function received or loaded it,
 * and the function takes no address of its own code. So we track which registers may hold anything
 * else. The stack pointer's bit says instead that the function wrote the word on top of the stack,
 * which would turn a return into an indirect jump.
 */
#include "arch/x86/effects.h"
#include "arch/x86/thunks.h"
#include "kprof/safety/safety.h"

#define REGS_VALUES (REGS_ALL & ~REGS_RSP)

struct insn_state {
	struct effects effects;
	reg_set computed; /* before the instruction runs */
	bool reached;
};

struct tracker {
	const struct safety *safety;
	const struct func *func;
	struct insn_state *states;
	u64_vec stored; /* the displacements at which it may store a computed pointer, in order */
	VEC(size_t) pending;
};

static void arrive(struct tracker *tracker, uint64_t addr, reg_set computed)
{
	const struct insn *insn = vec_find(&tracker->func->insns, addr);

	if (!insn)
		return;

	size_t index = (size_t)(insn - tracker->func->insns.at);
	struct insn_state *state = &tracker->states[index];

	if (!state->reached || (computed & ~state->computed))
		vec_push(&tracker->pending, index);
	state->reached = true;
	state->computed |= computed;
}

/* Whether the value that an instruction reads may be one that this function computed. */
static bool reads_computed(const struct tracker *tracker, const struct insn_state *state)
{
	const struct effects *effects = &state->effects;

	if (effects->loads &&
	    (effects->base & REGS_RSP || vec_find(&tracker->stored, effects->displacement)))
		return true;
	return !effects->is_64bit || (effects->reads & (state->computed | REGS_RSP));
}

static reg_set computed_after(const struct tracker *tracker, size_t index)
{
	const struct insn *insn = &tracker->func->insns.at[index];
	const struct insn_state *state = &tracker->states[index];
	const struct effects *effects = &state->effects;
	reg_set computed = state->computed & ~effects->writes;

	if (effects->operation != OP_MOVE || reads_computed(tracker, state))
		computed |= effects->writes & REGS_VALUES;
	if (effects->stores && effects->base & REGS_RSP && !effects->displacement)
		computed |= REGS_RSP;
	if (insn_is_call(insn) &&
	    thunk_target(&tracker->func->object->symtab, insn) != THUNK_FENTRY)
		computed |= REGS_ALL & ~REGS_CALLEE_SAVED;
	/* The boot may put any code there. */
	return func_window_at(tracker->func, insn->addr) ? computed | REGS_VALUES : computed;
}

static void track(struct tracker *tracker)
{
	const struct func *func = tracker->func;

	for (size_t i = 0; i < func->insns.len; i++) {
		const struct effects *effects = &tracker->states[i].effects;

		tracker->states[i].effects = insn_effects(&func->insns.at[i]);
		if (effects->stores && effects->is_64bit && !(effects->base & REGS_RSP) &&
		    (effects->reads || effects->operation != OP_MOVE))
			vec_push(&tracker->stored, effects->displacement);
	}
	vec_sort_by_key(&tracker->stored);
	arrive(tracker, func->addr, 0);
	vec_for_range(side_entry, &tracker->safety->side_entries, func->addr, func->end)
		arrive(tracker, side_entry->addr, REGS_VALUES);
	vec_for_range(site, &func->object->sites, func->addr, func->end)
		if (site->field == FIELD_TARGET &&
		    (site->table == TABLE_EXCEPTIONS || !func_is_internal(func, site_source(site))))
			arrive(tracker, site->addr, REGS_VALUES);
	while (tracker->pending.len) {
		size_t index = tracker->pending.at[--tracker->pending.len];
		const struct insn *insn = &func->insns.at[index];
		reg_set computed = computed_after(tracker, index);

		if (func_continues(func, insn))
			arrive(tracker, insn_end(insn), computed);
		arrive(tracker, func_jump_target(func, insn), computed);
	}
}

/* The register whose value a retpoline thunk jumps to; all of them if its name does not say. */
static reg_set thunk_register(const struct object *kernel, const struct insn *insn)
{
	reg_set reg = 0;

	if (!insn_is_direct_branch(insn))
		return 0;
	vec_for_range(ref, &kernel->symtab.by_addr, insn->target, insn->target + 1) {
		const char *name = ref->symbol->name;

		if (thunk_named(name) != THUNK_RETPOLINE)
			continue;
		reg = reg_named(strrchr(name, '_') + 1);
		if (reg)
			return reg;
		reg = REGS_ALL;
	}
	return reg;
}

static bool takes_own_address(const struct func *func)
{
	vec_for_each(insn, &func->insns)
		if (insn->rip_relative && insn->target >= func->addr && insn->target <= func->end)
			return true;
	vec_for_range(reloc, &func->object->relocs, func->addr, func->end)
		if (!reloc_is_relative(reloc) && reloc->value >= func->addr &&
		    reloc->value <= func->end)
			return true;
	return false;
}

/* Whether it goes to the address on top of the stack, at once or when the callee returns. */
static bool returns(const struct func *func, const struct insn *insn)
{
	uint64_t target = func_jump_target(func, insn);
	const struct symbol *callee = vec_find(&func->object->symtab.functions, target);

	return insn->kind == INSN_RETURN || object_import_at(func->object, target) ||
	       (callee && !function_is_fragment(callee) &&
		range_holds(func->object->core_text, target));
}

static bool is_understood(const struct tracker *tracker, size_t index, bool has_own_address,
			  bool whole)
{
	const struct func *func = tracker->func;
	const struct insn *insn = &func->insns.at[index];
	const struct insn_state *state = &tracker->states[index];
	bool direct = insn->kind != INSN_INDIRECT_JUMP && insn->kind != INSN_INDIRECT_CALL;
	reg_set thunk = thunk_register(func->object, insn);

	if (insn->kind == INSN_FAR || (state->computed & REGS_RSP && returns(func, insn)))
		return false;
	/* A kCFI check lets through only the entry of a function. */
	if ((direct && !thunk) || is_switch_jump(tracker->safety, insn) ||
	    object_site(func->object, TABLE_CFI_TRAPS, insn->addr - KCFI_TRAP_SIZE))
		return true;

	bool computed =
		direct ? thunk & (state->computed | REGS_RSP) : reads_computed(tracker, state);

	if (insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL)
		return !computed || !has_own_address || whole;
	return state->reached && !computed && !has_own_address;
}

bool indirect_jumps_leave(const struct safety *safety, const struct func *func, bool whole)
{
	AUTO_FREE struct insn_state *states = xcalloc(func->insns.len, sizeof(*states));
	struct tracker tracker = { .safety = safety, .func = func, .states = states };
	bool has_own_address = takes_own_address(func), understood = true;

	track(&tracker);
	for (size_t i = 0; understood && i < func->insns.len; i++)
		understood = is_understood(&tracker, i, has_own_address, whole);
	vec_free(&tracker.stored);
	vec_free(&tracker.pending);
	return understood;
}
