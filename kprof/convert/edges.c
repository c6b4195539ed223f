// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * BOLT drops a function's whole profile if one edge is not in its control-flow graph. So an edge
 * starts only at an instruction that branches in the file, and within a function it ends only where
 * that instruction can go. Returns get no edge, because BOLT has no use for them.
 */
#include "kprof/convert/edges.h"

#include "arch/x86/entry.h"
#include "arch/x86/thunks.h"

static void emit(struct edge_maker *maker, uint64_t from, uint64_t to, const struct branch *branch)
{
	vec_push(&maker->edges, (struct edge){ from, to, branch->count, branch->mispredicts });
}

static const struct symbol *function_of(const struct edge_maker *maker, uint64_t location)
{
	return function_at(&maker->binary->symtab, location);
}

/* Whether the processor goes to @addr, which is in @function or in none, on an interrupt. */
static bool is_interrupt_vector(const struct edge_maker *maker, const struct symbol *function,
				uint64_t addr)
{
	enum entry_kind kind =
		function && maker->binary->is_kernel ? entry_named(function->name) : ENTRY_NONE;

	return kind == ENTRY_STUBS || (kind == ENTRY_HANDLER && addr == function->addr);
}

/* The instruction that ran at @addr: one that starts there, or a patched one that covers it. */
static const struct insn *executed_insn(const struct func *func, uint64_t addr)
{
	const struct insn *insn = insn_covering(&func->insns, addr);

	return insn && (insn->addr == addr || func_patches(func, insn) & ~PATCH_STATIC_KEY) ? insn :
											      NULL;
}

/* The `je` over the trap, if @insn is part of a kCFI check up to there; or NULL. */
static const struct insn *cfi_check_branch(const struct func *func, const struct insn *insn)
{
	for (; insn <= vec_last(&func->insns) && (func_patches(func, insn) & PATCH_CFI); insn++)
		if (insn->kind == INSN_COND_JUMP)
			return insn->target == insn_end(insn) + KCFI_TRAP_SIZE ? insn : NULL;
	return NULL;
}

/*
 * A jump that arrives elsewhere than the file or its site says was patched into a return, as
 * apply_returns() in arch/x86/kernel/alternative.c does.
 */
bool returned_to(const struct object *binary, uint64_t source, uint64_t target)
{
	struct insn insn;

	if (!object_insn_at(binary, source, &insn))
		return false;
	return insn.kind == INSN_RETURN || (insn.kind == INSN_JUMP && insn.target != target &&
					    patched_jump_target(binary, &insn) != target);
}

/* A function's entry count includes the calls whose source cannot be named. */
static void emit_entry(struct edge_maker *maker, const struct branch *branch)
{
	const struct symbol *target = function_of(maker, branch->to);

	if (target && target->addr == branch->to && branch->from != LOCATION_KERNEL &&
	    !is_interrupt_vector(maker, target, branch->to))
		emit(maker, LOCATION_UNKNOWN, branch->to, branch);
}

void edges_add_outsider(struct edge_maker *maker, const struct branch *branch)
{
	if (!branch->repeated && !branch->not_taken)
		emit_entry(maker, branch);
	maker->stats.classes[class_of_location(branch->from)] += branch->count;
}

void edges_begin(struct edge_maker *maker, const struct symbol *function)
{
	func_load_blocks(&maker->func, maker->binary, function);
	maker->in_prefix = maker->binary->is_kernel && function_is_prefix(function);
	maker->fall_throughs.len = 0;
	for (size_t i = 0; i < maker->func.blocks.len; i++)
		vec_push(&maker->fall_throughs, 0);
}

static size_t block_index(const struct func *func, uint64_t addr)
{
	return vec_floor(&func->blocks, addr) - func->blocks.at;
}

/* Counts the fall-throughs from @start to @end, if the code can run straight through. */
static bool walk(struct edge_maker *maker, uint64_t start, uint64_t end, uint64_t count)
{
	const struct func *func = &maker->func;
	const struct basic_block *blocks = func->blocks.at;

	if (start > end || !executed_insn(func, start) || !executed_insn(func, end))
		return false;

	size_t first = block_index(func, start), last = block_index(func, end);

	for (size_t i = first; i < last; i++)
		if (!blocks[i].falls_through &&
		    !(func_patches(func, blocks[i].last) & PATCH_ANYTHING))
			return false;
	for (size_t i = first; i < last; i++)
		if (blocks[i].falls_through)
			maker->fall_throughs.at[i] += count;
	if (maker->keeps_runs)
		vec_push(&maker->runs, (struct code_run){ start, end, count });
	return true;
}

/* When a block ends with a call, the return to the next one stands for the edge between them. */
static void continue_after_call(struct edge_maker *maker, const struct exec_range *range)
{
	const struct func *func = &maker->func;
	const struct basic_block *block = vec_find(&func->blocks, range->start);

	if (!block || block == func->blocks.at || !insn_is_call(block[-1].last))
		return;
	if (location_is_code(range->source) ?
		    returned_to(maker->binary, range->source, range->start) :
		    range->source != LOCATION_KERNEL && range->source != LOCATION_SAME_FUNCTION)
		maker->fall_throughs.at[block - func->blocks.at - 1] += range->count;
}

void edges_add_range(struct edge_maker *maker, const struct exec_range *range)
{
	uint64_t recorded = range->implied ? 0 : range->count;

	if (range->end == LOCATION_NONE)
		return;
	maker->stats.ranges += recorded;
	if (maker->func.decoded && walk(maker, range->start, range->end, range->count)) {
		continue_after_call(maker, range);
		maker->stats.ranges_used += recorded;
	}
}

/*
 * cfi_rewrite_callers() in arch/x86/kernel/alternative.c makes FineIBT code that runs straight
 * through where the file's kCFI check jumps over its trap.
 */
void edges_end(struct edge_maker *maker)
{
	const struct basic_block *blocks = maker->func.blocks.at;

	for (size_t i = 0; i + 1 < maker->fall_throughs.len; i++) {
		const struct insn *last = blocks[i].last;
		bool is_check = cfi_check_branch(&maker->func, last);

		if (maker->fall_throughs.at[i])
			vec_push(&maker->edges,
				 (struct edge){ last->addr,
						is_check ? last->target : blocks[i + 1].addr,
						maker->fall_throughs.at[i], 0 });
		i += is_check;
	}
}

/* One branch that is being classified. */
struct branch_step {
	const struct branch *branch;
	const struct insn *insn;
	unsigned int patches;
	const struct symbol *target; /* NULL outside every function */
	bool to_entry;
};

static enum branch_class used(const struct branch_step *step)
{
	return location_is_code(step->branch->to) ? CLASS_USED :
						    class_of_location(step->branch->to);
}

/* Whether a module's direct branch to an import left the module, as it should. */
static bool reaches_import(const struct edge_maker *maker, const struct branch_step *step)
{
	uint64_t to = step->branch->to;

	return (to == LOCATION_VMLINUX || to == LOCATION_MODULE) &&
	       insn_is_direct_branch(step->insn) && step->insn->addr == step->branch->from &&
	       !(step->patches & (PATCH_TARGET | PATCH_ANYTHING)) &&
	       object_import_at(maker->binary, step->insn->target);
}

static enum branch_class follow(struct edge_maker *maker, const struct branch_step *step)
{
	const struct func *func = &maker->func;
	uint64_t to = step->branch->to;
	bool within = step->target && step->target == func->symbol && !step->to_entry;

	if (within && func_holds(func, to) && !vec_find(&func->insns, to))
		return CLASS_MISMATCHED;
	/* A call to a label, as in a retpoline, is no edge. Nor is a jump to the function's end. */
	if (!within || (!insn_is_call(step->insn) && func_holds(func, to)))
		emit(maker, step->insn->addr, to, step->branch);
	return used(step);
}

/* A retpoline ends by returning to the function that was called. */
static enum branch_class take_return(struct edge_maker *maker, const struct branch_step *step)
{
	if (step->insn->kind == INSN_COND_JUMP)
		emit(maker, step->insn->addr, step->insn->target, step->branch);
	else if (step->to_entry && thunk_named(step->target->name) != THUNK_RETURN)
		emit(maker, step->insn->addr, step->branch->to, step->branch);
	return used(step);
}

/* The file has a call or jump here, and the kernel has rewritten it. */
static enum branch_class take_redirected(struct edge_maker *maker, const struct branch_step *step)
{
	const struct insn *insn = step->insn;
	uint64_t to = step->branch->to;

	/*
	 * patch_retpoline() in arch/x86/kernel/alternative.c turns a conditional retpoline into the
	 * opposite condition around an indirect jump.
	 */
	if (insn->kind == INSN_COND_JUMP && to == insn_end(insn))
		return walk(maker, insn->addr, to, step->branch->count) ? CLASS_USED :
									  CLASS_PATCHED;
	if (step->to_entry || !location_is_code(to))
		return follow(maker, step);
	/*
	 * __static_call_transform() in arch/x86/kernel/static_call.c turns a tail call to no
	 * function into a return.
	 */
	if (!insn_is_call(insn) && (step->patches & PATCH_TARGET) &&
	    step->target != maker->func.symbol)
		return take_return(maker, step);
	return CLASS_PATCHED;
}

/*
 * With cfi=off, cfi_disable_callers() in arch/x86/kernel/alternative.c jumps from the start of a
 * kCFI check to its call.
 */
static enum branch_class skip_cfi_check(struct edge_maker *maker, const struct branch_step *step)
{
	const struct insn *check = cfi_check_branch(&maker->func, step->insn);

	if (!check || check->target != step->branch->to)
		return CLASS_PATCHED;
	emit(maker, check->addr, check->target, step->branch);
	return CLASS_USED;
}

static bool goes_as_in_file(const struct branch_step *step)
{
	const struct insn *insn = step->insn;

	if (insn->addr != step->branch->from)
		return false;
	if (insn_is_direct_branch(insn))
		return insn->target == step->branch->to;
	return insn->kind == INSN_INDIRECT_CALL || insn->kind == INSN_INDIRECT_JUMP;
}

static enum branch_class classify_step(struct edge_maker *maker, const struct branch_step *step)
{
	const struct insn *insn = step->insn;
	uint64_t to = step->branch->to;

	if (insn->kind == INSN_FAR)
		return CLASS_INTERRUPT;
	/* An emulator may show an instruction that it had to start again as a branch to itself. */
	if (to == step->branch->from && !(insn_is_direct_branch(insn) && insn->target == to))
		return CLASS_INVALID;
	if (insn->kind == INSN_RETURN ||
	    (insn_is_direct_branch(insn) && (step->patches & PATCH_RETURN)))
		return take_return(maker, step);
	if (goes_as_in_file(step) || ((step->patches & (PATCH_STATIC_KEY | PATCH_FEATURE)) &&
				      patched_jump_target(maker->binary, insn) == to))
		return follow(maker, step);
	if (reaches_import(maker, step)) {
		emit(maker, insn->addr, insn->target, step->branch);
		return used(step);
	}
	/* Where a module has no branch that could lead to vmlinux, only an interrupt gets there. */
	if (to == LOCATION_VMLINUX && !(step->patches & (PATCH_TARGET | PATCH_ANYTHING)))
		return CLASS_INTERRUPT;
	if (step->patches & PATCH_CFI)
		return skip_cfi_check(maker, step);
	if (!(step->patches & (PATCH_TARGET | PATCH_ANYTHING)))
		return to == LOCATION_TRAMPOLINE ? CLASS_PATCHED : CLASS_MISMATCHED;
	if (insn_is_branch(insn))
		return take_redirected(maker, step);
	emit_entry(maker, step->branch);
	return CLASS_PATCHED;
}

static enum branch_class classify_branch(struct edge_maker *maker, const struct branch *branch)
{
	const struct func *func = &maker->func;
	struct branch_step step = { .branch = branch, .target = function_of(maker, branch->to) };

	if (branch->to == LOCATION_USER || branch->to == LOCATION_KERNEL)
		return class_of_location(branch->to);
	if (maker->in_prefix)
		return CLASS_PATCHED;
	if (branch->repeated &&
	    !(func->decoded && walk(maker, branch->to, branch->from, branch->count)))
		return CLASS_INVALID;
	step.insn = func->decoded ? executed_insn(func, branch->from) : NULL;
	if (is_interrupt_vector(maker, step.target, branch->to) &&
	    !(step.insn && insn_is_direct_branch(step.insn) && goes_as_in_file(&step)))
		return CLASS_INTERRUPT;
	if (!func->decoded) {
		emit_entry(maker, branch);
		return CLASS_UNDECODED;
	}
	if (!step.insn)
		return CLASS_MISMATCHED;
	step.patches = func_patches(func, step.insn);
	step.to_entry = step.target && step.target->addr == branch->to;
	return classify_step(maker, &step);
}

/* A sample needs no CFG, but one between two instructions shows that the code is not the same. */
static enum branch_class classify_sample(struct edge_maker *maker,
					 const struct sample_count *sample)
{
	const struct func *func = &maker->func;
	const struct insn *insn = func->decoded ? executed_insn(func, sample->addr) : NULL;

	if (maker->in_prefix)
		return CLASS_PATCHED;
	if (func->decoded ? !insn : !func_holds(func, sample->addr))
		return CLASS_MISMATCHED;
	vec_push(&maker->edges,
		 (struct edge){ .from = insn ? insn->addr : sample->addr, .count = sample->count });
	return CLASS_USED;
}

/*
 * The ranges before and after a not-taken entry both leave out its fall-through, so we count it
 * here.
 */
static enum branch_class classify_not_taken(struct edge_maker *maker, const struct branch *branch)
{
	const struct func *func = &maker->func;
	const struct insn *insn = func->decoded ? executed_insn(func, branch->from) : NULL;

	if (branch->repeated)
		return CLASS_INVALID;
	if (maker->in_prefix)
		return CLASS_PATCHED;
	if (!insn)
		return func->decoded ? CLASS_MISMATCHED : CLASS_UNDECODED;
	/* The kernel may have put another branch there, or the opposite condition. */
	if (func_patches(func, insn) & (PATCH_TARGET | PATCH_ANYTHING | PATCH_CFI))
		return CLASS_PATCHED;
	if (insn->kind != INSN_COND_JUMP)
		return CLASS_MISMATCHED;
	if (func_holds(func, insn_end(insn)))
		emit(maker, insn->addr, insn_end(insn), branch);
	return CLASS_USED;
}

void edges_add_sample(struct edge_maker *maker, const struct sample_count *sample)
{
	maker->stats.classes[classify_sample(maker, sample)] += sample->count;
}

void edges_add_branch(struct edge_maker *maker, const struct branch *branch)
{
	enum branch_class class = branch->not_taken ? classify_not_taken(maker, branch) :
						      classify_branch(maker, branch);

	maker->stats.classes[class] += branch->implied ? 0 : branch->count;
	if (branch->repeated && class == CLASS_USED) {
		maker->stats.ranges += branch->count;
		maker->stats.ranges_used += branch->count;
	}
}
