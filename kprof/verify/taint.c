// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/verify/taint.h"

#define WORD_SIZE 8
/* A slot that is further above the stack pointer is forgotten, so that a loop of pushes ends. */
#define DEEPEST_SLOT 4096
/* rbx, rbp and r12 to r15. */
#define CALLEE_SAVED 0xf028

static const struct version *old_of(const struct taint *taint)
{
	return &taint->paths.verifier->old;
}

void taint_init(struct taint *taint, const struct verifier *verifier)
{
	size_t count = verifier->old.code.len;

	*taint = (struct taint){ .first_fact = xcalloc(count, sizeof(uint32_t)),
				 .flows = xcalloc(count, sizeof(struct data_flow)),
				 .has_flow = xcalloc(count, sizeof(bool)) };
	paths_init(&taint->paths, verifier);
}

void taint_deinit(struct taint *taint)
{
	paths_deinit(&taint->paths);
	vec_free(&taint->facts);
	vec_free(&taint->uses);
	vec_free(&taint->successors);
	free(taint->first_fact);
	free(taint->flows);
	free(taint->has_flow);
}

const struct data_flow *taint_flow(struct taint *taint, const struct instr *instr)
{
	size_t index = instr - old_of(taint)->code.at;

	if (!taint->has_flow[index])
		taint->flows[index] = instr_data_flow(taint->paths.verifier->disassembler, instr);
	taint->has_flow[index] = true;
	return &taint->flows[index];
}

void taint_reset(struct taint *taint, bool enters_calls)
{
	vec_for_each(fact, &taint->facts)
		taint->first_fact[fact->instr - old_of(taint)->code.at] = 0;
	taint->facts.len = taint->uses.len = 0;
	taint->enters_calls = enters_calls;
}

/* Two memory operands are taken for the same place only if they are written alike. */
static bool same_place(struct instr_operand a, struct instr_operand b)
{
	if (a.kind != b.kind || a.kind == OPERAND_NONE)
		return false;
	return a.kind == OPERAND_IMMEDIATE ||
	       (a.reg == b.reg && a.index == b.index && a.value == b.value);
}

static bool is_stack_slot(struct instr_operand holder)
{
	return holder.kind == OPERAND_MEMORY && holder.reg == GPR_RSP;
}

static bool is_top_of_stack(struct instr_operand holder)
{
	return same_place(holder, holder_memory(GPR_RSP, 0));
}

/* A value that arrives with two different constants, as in a loop, has an unknown addend. */
static void add_fact(struct taint *taint, struct held_value fact)
{
	uint32_t *first = &taint->first_fact[fact.instr - old_of(taint)->code.at];

	for (uint32_t link = *first; link; link = taint->facts.at[link - 1].next) {
		const struct held_value *known = &taint->facts.at[link - 1];

		if (!same_place(known->holder, fact.holder) ||
		    memcmp(known->calls, fact.calls, sizeof(fact.calls)) != 0)
			continue;
		if (known->addend.unknown ||
		    (!fact.addend.unknown && known->addend.constant == fact.addend.constant))
			return;
		fact.addend.unknown = true;
	}
	fact.next = *first;
	vec_push(&taint->facts, fact);
	*first = taint->facts.len;
}

static void add_at_successors(struct taint *taint, struct held_value fact)
{
	vec_for_each(instr, &taint->successors) {
		fact.instr = *instr;
		add_fact(taint, fact);
	}
	taint->successors.len = 0;
}

/* After the instruction of @fact has run, @holder holds the value plus @addend. */
static void pass_on(struct taint *taint, struct held_value fact, struct instr_operand holder,
		    struct addend addend)
{
	bool is_stack_pointer = holder.kind == OPERAND_REGISTER && holder.reg == GPR_RSP;

	if ((holder.kind != OPERAND_REGISTER && holder.kind != OPERAND_MEMORY) ||
	    is_stack_pointer || (is_stack_slot(holder) && holder.value > DEEPEST_SLOT) ||
	    paths_end_at(&taint->paths, fact.instr))
		return;
	fact.holder = holder;
	fact.addend = addend;
	paths_after(&taint->paths, fact.instr, &taint->successors);
	add_at_successors(taint, fact);
}

static void enter_call(struct taint *taint, struct held_value fact)
{
	fact.calls[1] = fact.calls[0];
	fact.calls[0] = fact.instr;
	paths_at(&taint->paths, fact.instr->target, &taint->successors);
	add_at_successors(taint, fact);
}

void taint_add_before(struct taint *taint, const struct instr *instr, struct instr_operand holder)
{
	add_fact(taint, (struct held_value){ .instr = instr, .holder = holder });
}

void taint_add_after(struct taint *taint, const struct instr *instr, struct instr_operand holder,
		     bool is_sum)
{
	pass_on(taint, (struct held_value){ .instr = instr }, holder,
		(struct addend){ .unknown = is_sum });
}

void taint_add_return_address(struct taint *taint, const struct instr *call)
{
	enter_call(taint,
		   (struct held_value){ .instr = call, .holder = holder_memory(GPR_RSP, 0) });
}

static void note_use(struct taint *taint, const struct held_value *fact, int kind,
		     struct addend addend)
{
	vec_push(&taint->uses, (struct value_use){ kind, fact->instr, addend });
}

static void step_return(struct taint *taint, struct held_value fact)
{
	if (is_top_of_stack(fact.holder))
		note_use(taint, &fact, USE_JUMP, fact.addend);
	if (!fact.calls[0] || fact.holder.kind != OPERAND_REGISTER)
		return;
	fact.instr = fact.calls[0];
	fact.calls[0] = fact.calls[1];
	fact.calls[1] = NULL;
	pass_on(taint, fact, fact.holder, fact.addend);
}

/* A trace that steps over a call assumes only that it sets %rax, as assembly may keep the rest. */
static void step_call(struct taint *taint, const struct held_value *fact)
{
	const struct known_target *known = version_known_target(old_of(taint), fact->instr);
	bool is_kept = fact->holder.kind == OPERAND_MEMORY ||
		       (CALLEE_SAVED >> fact->holder.reg & 1) ||
		       (known && known->kind == TARGET_FENTRY);

	if (is_kept || (!taint->enters_calls && fact->holder.reg != GPR_RAX))
		pass_on(taint, *fact, fact->holder, fact->addend);
	else if (taint->enters_calls && fact->instr->kind == INSTR_CALL && !known &&
		 !fact->calls[1])
		enter_call(taint, *fact);
}

/* Whether the instruction branches to the value, by itself or through a retpoline thunk. */
static bool branches_to_value(struct taint *taint, const struct held_value *fact)
{
	const struct known_target *thunk = version_known_target(old_of(taint), fact->instr);

	if (thunk)
		return thunk->kind == TARGET_RETPOLINE &&
		       same_place(fact->holder, holder_register(thunk->reg));
	return (fact->instr->kind == INSTR_INDIRECT_CALL ||
		fact->instr->kind == INSTR_INDIRECT_JUMP) &&
	       same_place(fact->holder, taint_flow(taint, fact->instr)->src);
}

/* The value may be a part of the address of a memory operand. */
static void step_address(struct taint *taint, const struct held_value *fact,
			 const struct data_flow *flow)
{
	struct instr_operand memory = flow->src.kind == OPERAND_MEMORY ? flow->src : flow->dst;
	int registers = (memory.reg != GPR_NONE) + (memory.index != GPR_NONE);
	struct addend addend = fact->addend;

	if (memory.kind != OPERAND_MEMORY)
		return;
	if (fact->holder.kind == OPERAND_NONE) {
		addend.unknown |= registers > 0;
	} else if (fact->holder.kind == OPERAND_REGISTER &&
		   (fact->holder.reg == memory.reg || fact->holder.reg == memory.index)) {
		addend.constant += memory.value;
		addend.unknown |= registers > 1 || memory.scale > 1;
	} else {
		return;
	}
	note_use(taint, fact, flow->operation == FLOW_ADDRESS ? USE_SUM : USE_READ, addend);
	if (flow->operation == FLOW_ADDRESS)
		pass_on(taint, *fact, flow->dst, addend);
}

/* The value is one of the operands of some arithmetic, whose result is passed on. */
static void step_arithmetic(struct taint *taint, const struct held_value *fact,
			    const struct data_flow *flow, bool is_dst)
{
	bool adds = flow->operation == FLOW_ADD, subtracts = flow->operation == FLOW_SUBTRACT;
	bool by_constant = is_dst && flow->src.kind == OPERAND_IMMEDIATE && (adds || subtracts);
	struct addend addend = fact->addend;

	if (by_constant)
		addend.constant += adds ? flow->src.value : -flow->src.value;
	else
		addend.unknown |= flow->operation != FLOW_MASK;
	if (adds || by_constant)
		note_use(taint, fact, USE_SUM, addend);
	pass_on(taint, *fact, flow->dst, addend);
}

static void step_operands(struct taint *taint, const struct held_value *fact,
			  const struct data_flow *flow)
{
	/* One or two bytes of an address are no address. */
	bool is_src = same_place(fact->holder, flow->src) && flow->src.size >= 4;
	bool is_dst = same_place(fact->holder, flow->dst);

	switch (flow->operation) {
	case FLOW_NONE:
	case FLOW_ADDRESS:
		break;
	case FLOW_SWAP:
		if (is_dst)
			pass_on(taint, *fact, flow->src, fact->addend);
		/* fall through */
	case FLOW_COPY:
	case FLOW_MAYBE_COPY:
		if (is_src)
			pass_on(taint, *fact, flow->dst, fact->addend);
		break;
	case FLOW_PUSH:
		if (is_src)
			pass_on(taint, *fact, holder_memory(GPR_RSP, 0), fact->addend);
		break;
	case FLOW_POP:
		if (is_top_of_stack(fact->holder))
			pass_on(taint, *fact, flow->dst, fact->addend);
		break;
	default:
		if (is_src || (is_dst && flow->operation != FLOW_DERIVE))
			step_arithmetic(taint, fact, flow, is_dst);
	}
}

static bool overwrites(const struct data_flow *flow, struct instr_operand place)
{
	if (place.kind == OPERAND_REGISTER && (flow->clobbers >> place.reg & 1))
		return true;
	if (flow->operation == FLOW_SWAP && same_place(place, flow->src))
		return true;
	return flow->operation != FLOW_NONE && flow->operation != FLOW_MAYBE_COPY &&
	       same_place(place, flow->dst);
}

/* Finds by how much the instruction raises the stack pointer, if that is a constant. */
static bool find_stack_change(const struct data_flow *flow, uint64_t *change)
{
	bool sets = overwrites(flow, holder_register(GPR_RSP));

	*change = 0;
	if (flow->operation == FLOW_PUSH || flow->operation == FLOW_POP)
		*change = flow->operation == FLOW_POP ? WORD_SIZE : -WORD_SIZE;
	else if (sets && flow->src.kind == OPERAND_IMMEDIATE && flow->operation == FLOW_ADD)
		*change = flow->src.value;
	else if (sets && flow->src.kind == OPERAND_IMMEDIATE && flow->operation == FLOW_SUBTRACT)
		*change = -flow->src.value;
	return !sets || *change;
}

/* The holder keeps the value unless it, or a register in its address, is overwritten. */
static void step_holder(struct taint *taint, const struct held_value *fact,
			const struct data_flow *flow)
{
	struct instr_operand holder = fact->holder;
	uint64_t change;

	if (overwrites(flow, holder))
		return;
	if (is_stack_slot(holder)) {
		if (!find_stack_change(flow, &change))
			return;
		holder.value -= change;
	} else if (holder.kind == OPERAND_MEMORY &&
		   (overwrites(flow, holder_register(holder.reg)) ||
		    overwrites(flow, holder_register(holder.index)))) {
		return;
	}
	pass_on(taint, *fact, holder, fact->addend);
}

static bool is_tail_call(const struct taint *taint, const struct instr *instr)
{
	const struct text_chunk *callee =
		instr->kind == INSTR_JUMP ?
			vec_find(&taint->paths.verifier->chunks, instr->target) :
			NULL;

	return callee && callee->kind == CHUNK_FUNCTION && !symbol_is_cold_part(callee->symbol) &&
	       !instr->patched;
}

static void step(struct taint *taint, const struct held_value *fact)
{
	const struct instr *instr = fact->instr;
	const struct data_flow *flow = taint_flow(taint, instr);

	if (branches_to_value(taint, fact))
		note_use(taint, fact, instr_is_call(instr) ? USE_CALL : USE_JUMP, fact->addend);
	if (paths_is_return(&taint->paths, instr))
		step_return(taint, *fact);
	/* The callee of a tail call returns to whatever is on top of the stack. */
	if (!taint->enters_calls && !is_top_of_stack(fact->holder) && is_tail_call(taint, instr))
		return;
	step_address(taint, fact, flow);
	step_operands(taint, fact, flow);
	if (instr_is_call(instr))
		step_call(taint, fact);
	else
		step_holder(taint, fact, flow);
}

void taint_run(struct taint *taint)
{
	for (size_t i = 0; i < taint->facts.len; i++) {
		struct held_value fact = taint->facts.at[i];

		step(taint, &fact);
	}
}
