// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * BOLT drops a function's whole profile for one line that is not an edge of its CFG. So a line is
 * written only from an instruction that branches in the file, and within a function only to where
 * that instruction can go. Returns get no line: BOLT has no use for them.
 */
#include "kprof/convert/edges.h"

static void emit(struct edge_maker *maker, uint64_t from, uint64_t to, const struct taken *taken)
{
	vec_push(&maker->edges, (struct edge){ from, to, taken->count, taken->mispredicts });
}

static const struct function *function_of(const struct edge_maker *maker, uint64_t place)
{
	return binary_function_at(maker->code.binary, place);
}

static bool is_interrupt_vector(const struct edge_maker *maker, const struct function *function,
				uint64_t addr)
{
	enum role role = binary_role(maker->code.binary, function);

	return role == ROLE_STUBS || (role == ROLE_HANDLER && function && addr == function->addr);
}

/* A function's entry count includes the calls whose source cannot be named. */
static void emit_entry(struct edge_maker *maker, const struct taken *taken)
{
	const struct function *target = function_of(maker, taken->to);

	if (target && target->addr == taken->to && taken->from != PLACE_KERNEL &&
	    !is_interrupt_vector(maker, target, taken->to))
		emit(maker, PLACE_UNKNOWN, taken->to, taken);
}

void edges_add_outsider(struct edge_maker *maker, const struct taken *taken)
{
	if (!taken->repeated && !taken->not_taken)
		emit_entry(maker, taken);
	maker->accounts.fates[fate_of_place(taken->from)] += taken->count;
}

void edges_begin(struct edge_maker *maker, const struct function *function)
{
	code_load(&maker->code, function);
	maker->fall_throughs.len = 0;
	for (size_t i = 0; maker->code.decoded && i < maker->code.cfg.blocks.len; i++)
		vec_push(&maker->fall_throughs, 0);
}

static size_t block_index(const struct code *code, uint64_t addr)
{
	return vec_floor(&code->cfg.blocks, addr) - code->cfg.blocks.at;
}

/* Counts the fall-throughs from @start to @end, if the code can run straight through. */
static bool walk(struct edge_maker *maker, uint64_t start, uint64_t end, uint64_t count)
{
	const struct code *code = &maker->code;
	const struct cfg_block *blocks = code->cfg.blocks.at;

	if (start > end || !code_insn_at(code, start) || !code_insn_at(code, end))
		return false;

	size_t first = block_index(code, start), last = block_index(code, end);

	for (size_t i = first; i < last; i++)
		if (!blocks[i].falls_through &&
		    !(code_patches(code, blocks[i].last) & PATCH_ANYTHING))
			return false;
	for (size_t i = first; i < last; i++)
		if (blocks[i].falls_through)
			maker->fall_throughs.at[i] += count;
	return true;
}

static bool is_call(const struct insn *insn)
{
	return insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;
}

/* When a block ends with a call, the return to the next one stands for the edge between them. */
static void continue_after_call(struct edge_maker *maker, const struct run *run)
{
	struct code *code = &maker->code;
	const struct cfg_block *block = vec_find(&code->cfg.blocks, run->start);

	if (!block || block == code->cfg.blocks.at || !is_call(block[-1].last))
		return;
	if (place_is_code(run->source) ?
		    code_returns_to(code, run->source, run->start) :
		    run->source != PLACE_KERNEL && run->source != PLACE_SAME_FUNCTION)
		maker->fall_throughs.at[block - code->cfg.blocks.at - 1] += run->count;
}

void edges_add_run(struct edge_maker *maker, const struct run *run)
{
	uint64_t recorded = run->implied ? 0 : run->count;

	if (run->end == PLACE_NONE)
		return;
	maker->accounts.runs += recorded;
	if (maker->code.decoded && walk(maker, run->start, run->end, run->count)) {
		continue_after_call(maker, run);
		maker->accounts.runs_used += recorded;
	}
}

/* FineIBT runs straight through where the file's kCFI check jumps over its trap. */
void edges_end(struct edge_maker *maker)
{
	const struct cfg_block *blocks = maker->code.cfg.blocks.at;

	for (size_t i = 0; i + 1 < maker->fall_throughs.len; i++) {
		const struct insn *last = blocks[i].last;
		bool is_check = code_cfi_branch(&maker->code, last);

		if (maker->fall_throughs.at[i])
			vec_push(&maker->edges,
				 (struct edge){ last->addr,
						is_check ? last->target : blocks[i + 1].addr,
						maker->fall_throughs.at[i], 0 });
		i += is_check;
	}
}

/* One branch that is being judged. */
struct step {
	const struct taken *taken;
	const struct insn *insn;
	unsigned int patches;
	const struct function *target; /* NULL outside every function */
	bool to_entry;
};

static enum fate used(const struct step *step)
{
	return place_is_code(step->taken->to) ? FATE_USED : fate_of_place(step->taken->to);
}

static enum fate follow(struct edge_maker *maker, const struct step *step)
{
	const struct code *code = &maker->code;
	uint64_t to = step->taken->to;
	bool within = step->target && step->target == code->function && !step->to_entry;

	if (within && code_holds(code, to) && !vec_find(&code->cfg.insns, to))
		return FATE_MISMATCHED;
	/* A call to a label, as in a retpoline, is no edge. Nor is a jump to the function's end. */
	if (!within || (!is_call(step->insn) && code_holds(code, to)))
		emit(maker, step->insn->addr, to, step->taken);
	return used(step);
}

/* A retpoline ends by returning to the function that was called. */
static enum fate take_return(struct edge_maker *maker, const struct step *step)
{
	if (step->insn->kind == INSN_COND_JUMP)
		emit(maker, step->insn->addr, step->insn->target, step->taken);
	else if (step->to_entry && !ends_with(step->target->symbol->name, "return_thunk"))
		emit(maker, step->insn->addr, step->taken->to, step->taken);
	return used(step);
}

/* The file has a call or jump here, and the kernel has rewritten it. */
static enum fate take_redirected(struct edge_maker *maker, const struct step *step)
{
	const struct insn *insn = step->insn;
	uint64_t to = step->taken->to;

	/* A conditional retpoline becomes the opposite condition around an indirect jump. */
	if (insn->kind == INSN_COND_JUMP && to == insn_end(insn))
		return walk(maker, insn->addr, to, step->taken->count) ? FATE_USED : FATE_PATCHED;
	if (step->to_entry || !place_is_code(to))
		return follow(maker, step);
	/* A static call with no function becomes a return, if it is a tail call. */
	if (!is_call(insn) && (step->patches & PATCH_TARGET) &&
	    step->target != maker->code.function)
		return take_return(maker, step);
	return FATE_PATCHED;
}

/* cfi=off jumps from the start of a kCFI check to its call. */
static enum fate skip_cfi_check(struct edge_maker *maker, const struct step *step)
{
	const struct insn *check = code_cfi_branch(&maker->code, step->insn);

	if (!check || check->target != step->taken->to)
		return FATE_PATCHED;
	emit(maker, check->addr, check->target, step->taken);
	return FATE_USED;
}

static bool goes_as_in_file(const struct step *step)
{
	const struct insn *insn = step->insn;

	if (insn->addr != step->taken->from)
		return false;
	if (insn_is_direct_branch(insn))
		return insn->target == step->taken->to;
	return insn->kind == INSN_INDIRECT_CALL || insn->kind == INSN_INDIRECT_JUMP;
}

static enum fate judge_step(struct edge_maker *maker, const struct step *step)
{
	const struct insn *insn = step->insn;
	uint64_t to = step->taken->to;

	if (insn->kind == INSN_FAR)
		return FATE_INTERRUPT;
	/* An emulator may show an instruction that it had to start again as a branch to itself. */
	if (to == step->taken->from && !(insn_is_direct_branch(insn) && insn->target == to))
		return FATE_INVALID;
	if (insn->kind == INSN_RETURN ||
	    (insn_is_direct_branch(insn) && (step->patches & PATCH_RETURN)))
		return take_return(maker, step);
	if (goes_as_in_file(step) || ((step->patches & (PATCH_STATIC_KEY | PATCH_FEATURE)) &&
				      code_jump_target(&maker->code, insn) == to))
		return follow(maker, step);
	if (step->patches & PATCH_CFI)
		return skip_cfi_check(maker, step);
	if (!(step->patches & (PATCH_TARGET | PATCH_ANYTHING)))
		return to == PLACE_TRAMPOLINE ? FATE_PATCHED : FATE_MISMATCHED;
	if (insn_is_branch(insn))
		return take_redirected(maker, step);
	emit_entry(maker, step->taken);
	return FATE_PATCHED;
}

static enum fate judge_branch(struct edge_maker *maker, const struct taken *taken)
{
	const struct code *code = &maker->code;
	struct step step = { .taken = taken, .target = function_of(maker, taken->to) };

	if (taken->to == PLACE_USER || taken->to == PLACE_KERNEL)
		return fate_of_place(taken->to);
	if (binary_role(code->binary, code->function) == ROLE_PADDING)
		return FATE_PATCHED;
	if (taken->repeated &&
	    !(code->decoded && walk(maker, taken->to, taken->from, taken->count)))
		return FATE_INVALID;
	step.insn = code->decoded ? code_insn_at(code, taken->from) : NULL;
	if (is_interrupt_vector(maker, step.target, taken->to) &&
	    !(step.insn && insn_is_direct_branch(step.insn) && goes_as_in_file(&step)))
		return FATE_INTERRUPT;
	if (!code->decoded) {
		emit_entry(maker, taken);
		return FATE_UNDECODED;
	}
	if (!step.insn)
		return FATE_MISMATCHED;
	step.patches = code_patches(code, step.insn);
	step.to_entry = step.target && step.target->addr == taken->to;
	return judge_step(maker, &step);
}

/* A sample needs no CFG, but one between two instructions shows that the code is not the same. */
static enum fate judge_sample(struct edge_maker *maker, const struct taken *sample)
{
	const struct code *code = &maker->code;
	const struct insn *insn = code->decoded ? code_insn_at(code, sample->from) : NULL;

	if (binary_role(code->binary, code->function) == ROLE_PADDING)
		return FATE_PATCHED;
	if (code->decoded ? !insn : !code_holds(code, sample->from))
		return FATE_MISMATCHED;
	emit(maker, insn ? insn->addr : sample->from, PLACE_NONE, sample);
	return FATE_USED;
}

/* The runs before and after it stop short of its fall-through edge, so that is counted here. */
static enum fate judge_not_taken(struct edge_maker *maker, const struct taken *taken)
{
	const struct code *code = &maker->code;
	const struct insn *insn = code->decoded ? code_insn_at(code, taken->from) : NULL;

	if (taken->repeated)
		return FATE_INVALID;
	if (binary_role(code->binary, code->function) == ROLE_PADDING)
		return FATE_PATCHED;
	if (!insn)
		return code->decoded ? FATE_MISMATCHED : FATE_UNDECODED;
	/* The kernel may have put another branch there, or the opposite condition. */
	if (code_patches(code, insn) & (PATCH_TARGET | PATCH_ANYTHING | PATCH_CFI))
		return FATE_PATCHED;
	if (insn->kind != INSN_COND_JUMP)
		return FATE_MISMATCHED;
	if (code_holds(code, insn_end(insn)))
		emit(maker, insn->addr, insn_end(insn), taken);
	return FATE_USED;
}

void edges_add_taken(struct edge_maker *maker, const struct taken *taken)
{
	enum fate fate = taken->to == PLACE_NONE ? judge_sample(maker, taken) :
			 taken->not_taken	 ? judge_not_taken(maker, taken) :
						   judge_branch(maker, taken);

	maker->accounts.fates[fate] += taken->implied ? 0 : taken->count;
	if (taken->repeated && fate == FATE_USED) {
		maker->accounts.runs += taken->count;
		maker->accounts.runs_used += taken->count;
	}
}
