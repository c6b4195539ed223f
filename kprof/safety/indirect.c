// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Shows that a function's indirect jumps are tail calls. A jump to a place within the function
 * would go astray once the blocks have moved, and no relocation need show that there is one.
 *
 * A jump is a tail call if its target is a pointer exactly as the function received or loaded it,
 * and the function takes no address of its own code. So we track which registers may hold anything
 * else. The stack pointer's bit says instead that the function wrote the word on top of the stack,
 * which would turn a return into an indirect jump.
 */
#include "arch/x86/effects.h"
#include "kprof/safety/safety.h"
#include "sections/sites.h"

#define REGS_VALUES (REGS_ALL & ~REGS_RSP)

struct insn_state {
	struct effects effects;
	reg_set computed; /* before the instruction runs */
	bool reached;
};

struct tracker {
	const struct body *body;
	struct insn_state *states;
	u64_vec stored; /* the displacements at which it may store a computed pointer, in order */
	VEC(size_t) pending;
};

static void arrive(struct tracker *tracker, uint64_t addr, reg_set computed)
{
	const struct insn *insn = vec_find(&tracker->body->insns, addr);

	if (!insn)
		return;

	size_t index = (size_t)(insn - tracker->body->insns.at);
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
	const struct insn *insn = &tracker->body->insns.at[index];
	const struct insn_state *state = &tracker->states[index];
	const struct effects *effects = &state->effects;
	reg_set computed = state->computed & ~effects->writes;
	bool calls = insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;

	if (effects->operation != OP_MOVE || reads_computed(tracker, state))
		computed |= effects->writes & REGS_VALUES;
	if (effects->stores && effects->base & REGS_RSP && !effects->displacement)
		computed |= REGS_RSP;
	if (calls && thunk_target(&tracker->body->kernel->functions, insn) != THUNK_FENTRY)
		computed |= REGS_ALL & ~REGS_CALLEE_SAVED;
	/* The boot may put any code there. */
	return body_patch_at(tracker->body, insn->addr) ? computed | REGS_VALUES : computed;
}

static void track(struct tracker *tracker)
{
	const struct body *body = tracker->body;

	for (size_t i = 0; i < body->insns.len; i++) {
		const struct effects *effects = &tracker->states[i].effects;

		tracker->states[i].effects = insn_effects(&body->insns.at[i]);
		if (effects->stores && effects->is_64bit && !(effects->base & REGS_RSP) &&
		    (effects->reads || effects->operation != OP_MOVE))
			vec_push(&tracker->stored, effects->displacement);
	}
	vec_sort_by_key(&tracker->stored);
	arrive(tracker, body->addr, 0);
	vec_for_range(inroad, &body->kernel->inroads, body->addr, body->end)
		arrive(tracker, inroad->addr, REGS_VALUES);
	vec_for_range(site, &body->kernel->sites, body->addr, body->end) {
		const struct table *table = site_table(body->kernel, site);

		if (site->field == FIELD_TARGET &&
		    (table->id == TABLE_EXCEPTIONS ||
		     !body_holds(body, table_get(table, site->index, FIELD_SITE))))
			arrive(tracker, site->addr, REGS_VALUES);
	}
	while (tracker->pending.len) {
		size_t index = tracker->pending.at[--tracker->pending.len];
		const struct insn *insn = &body->insns.at[index];
		reg_set computed = computed_after(tracker, index);

		if (body_continues(body, insn))
			arrive(tracker, insn_end(insn), computed);
		arrive(tracker, body_target(body, insn), computed);
	}
}

/* The register whose value a retpoline thunk jumps to; all of them if its name does not say. */
static reg_set thunk_register(const struct kernel *kernel, const struct insn *insn)
{
	reg_set reg = 0;

	if (!insn_is_direct_branch(insn))
		return 0;
	vec_for_range(placed, &kernel->functions.symbols, insn->target, insn->target + 1) {
		const char *name = placed->symbol->name;

		if (!is_retpoline_name(name))
			continue;
		reg = reg_named(strrchr(name, '_') + 1);
		if (reg)
			return reg;
		reg = REGS_ALL;
	}
	return reg;
}

static bool takes_own_address(const struct body *body)
{
	vec_for_each(insn, &body->insns)
		if (insn->rip_relative && insn->target >= body->addr && insn->target <= body->end)
			return true;
	vec_for_range(reloc, &body->kernel->relocs, body->addr, body->end)
		if (!reloc_is_relative(reloc) && reloc->value >= body->addr &&
		    reloc->value <= body->end)
			return true;
	return false;
}

/* Whether it goes to the address on top of the stack, at once or when the callee returns. */
static bool returns(const struct body *body, const struct insn *insn)
{
	uint64_t target = body_target(body, insn);
	const struct function *callee = vec_find(&body->kernel->functions.list, target);

	return insn->kind == INSN_RETURN || (callee && !function_is_fragment(callee) &&
					     section_holds(body->kernel->text, target));
}

static bool is_understood(const struct tracker *tracker, size_t index, bool has_own_address)
{
	const struct body *body = tracker->body;
	const struct insn *insn = &body->insns.at[index];
	const struct insn_state *state = &tracker->states[index];
	bool direct = insn->kind != INSN_INDIRECT_JUMP && insn->kind != INSN_INDIRECT_CALL;
	reg_set thunk = thunk_register(body->kernel, insn);

	if (insn->kind == INSN_FAR || (state->computed & REGS_RSP && returns(body, insn)))
		return false;
	/* A kCFI check lets through only the entry of a function. */
	if ((direct && !thunk) || kernel_site(body->kernel, TABLE_CFI_TRAPS, insn->addr - 2))
		return true;

	bool computed =
		direct ? thunk & (state->computed | REGS_RSP) : reads_computed(tracker, state);

	if (insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL)
		return !computed || !has_own_address;
	return state->reached && !computed && !has_own_address;
}

bool indirect_jumps_leave(const struct body *body)
{
	AUTO_FREE struct insn_state *states = xcalloc(body->insns.len, sizeof(*states));
	struct tracker tracker = { .body = body, .states = states };
	bool has_own_address = takes_own_address(body), understood = true;

	track(&tracker);
	for (size_t i = 0; understood && i < body->insns.len; i++)
		understood = is_understood(&tracker, i, has_own_address);
	vec_free(&tracker.stored);
	vec_free(&tracker.pending);
	return understood;
}
