// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds code addresses that are computed at run time. The assembler works out the distance between
 * two labels by itself, so no field names the instruction that such a sum leads to.
 *
 * The search goes both ways. From every code address that the kernel takes, it looks for sums that
 * would miss their instruction now. And in a rewritten function, no jump may go to any sum at all.
 */
#include "kprof/verify/taint.h"
#include "lib/base/cursor.h"

#define LONGEST_TABLE 4096
/* How many instructions before a sum may load the amount that it adds. */
#define LOOK_BACK 8

/* A code address that some instruction takes. */
struct taken_address {
	const struct instr *instr;
	uint64_t addr, new_addr;
	/* A bound or a return address, which the kernel computes with for many harmless ends. */
	bool only_branches_count;
};

/* What a function does with its return address. It is all zero until that has been traced. */
struct callee_summary {
	bool only_returns;    /* it branches to no address that it computes from it */
	uint16_t handed_back; /* a bit for each register that may hold it, or a sum, on return */
};

struct sum_search {
	struct verifier *verifier;
	struct callee_summary *callees; /* for each old instruction */
	u64_vec starts;			/* every address with a name or a reference, sorted */
	range_vec variables;		/* the symbols of data that have a size, by address */
	struct taint taint;
	struct taken_address base;
	bool refused;
};

static void refuse_computed(struct sum_search *search, uint64_t addr, const struct instr *user)
{
	if (search->refused)
		return;

	AUTO_FREE char *place = describe_old(search->verifier, user->addr);

	refuse(search->verifier, "code.computed", addr,
	       "changed, though %s uses a code address that is computed from the old layout",
	       place);
	search->refused = true;
}

/* The base plus @offset must still be the same instruction. */
static void check_distance(struct sum_search *search, uint64_t offset, const struct instr *user)
{
	uint64_t target = search->base.addr + offset;
	const struct text_chunk *chunk = chunk_at(search->verifier, target);

	if (chunk && chunk->state != CHUNK_FAILED &&
	    counterpart(search->verifier, target) != search->base.new_addr + offset)
		refuse_computed(search, target, user);
}

static void index_data(struct sum_search *search)
{
	vec_for_each(symbol, &search->verifier->old.image->symbols) {
		vec_push(&search->starts, symbol->addr);
		if (symbol->type == STT_OBJECT && symbol->size)
			vec_push(&search->variables,
				 (struct range){ symbol->addr, symbol->addr + symbol->size });
	}
	vec_for_each(ref, &search->verifier->references)
		if (!ref->instr || !instr_is_direct_branch(ref->instr))
			vec_push(&search->starts, ref->target);
	vec_sort_by_key(&search->starts);
	vec_sort_by_key(&search->variables);
}

/* A table ends with its symbol, or else where the next thing starts that has a name or a reference.
 */
static uint64_t table_end(const struct sum_search *search, uint64_t addr)
{
	const struct range *variable = vec_floor(&search->variables, addr);
	size_t next = vec_lower_bound(&search->starts, addr + 1);
	uint64_t size = LONGEST_TABLE;

	if (variable && addr < variable->end)
		size = variable->end - addr;
	else if (next < search->starts.len)
		size = search->starts.at[next] - addr;
	return addr + MIN(size, LONGEST_TABLE);
}

static void check_offset(struct sum_search *search, uint64_t offset, const struct instr *user)
{
	if (vec_find(&search->verifier->old.code, search->base.addr + offset))
		check_distance(search, offset, user);
}

/* An entry may count from the base or from itself, and a short one may have a sign or none. */
static void check_table(struct sum_search *search, uint64_t table, size_t width,
			const struct instr *user)
{
	uint64_t end = table_end(search, table);

	if (!width || width > sizeof(uint64_t))
		return;
	for (uint64_t addr = table; addr < end && end - addr >= width; addr += width) {
		const uint8_t *bytes = image_bytes(search->verifier->old.image, addr, width);
		uint64_t entry = 0, sign = 1ULL << (8 * width - 1);

		if (!bytes)
			return;
		memcpy(&entry, bytes, width);
		check_offset(search, entry, user);
		entry = (entry ^ sign) - sign;
		check_offset(search, entry, user);
		if (table == search->base.addr)
			check_offset(search, addr - table + entry, user);
	}
}

/* The instruction shortly before @instr that sets @reg, or NULL. */
static const struct instr *find_setter(struct sum_search *search, const struct instr *instr,
				       uint8_t reg)
{
	for (int i = 0; i < LOOK_BACK && instr > search->verifier->old.code.at; i++) {
		const struct data_flow *flow = taint_flow(&search->taint, --instr);

		if (flow->operation != FLOW_NONE && flow->dst.kind == OPERAND_REGISTER &&
		    flow->dst.reg == reg)
			return instr;
	}
	return NULL;
}

/* @operand of @instr is added to the base. It may be a constant, or come from a table. */
static void check_amount(struct sum_search *search, const struct instr *instr,
			 struct instr_operand operand, const struct value_use *sum)
{
	if (operand.kind == OPERAND_REGISTER) {
		instr = find_setter(search, instr, operand.reg);
		if (!instr || taint_flow(&search->taint, instr)->operation != FLOW_COPY)
			return;
		operand = taint_flow(&search->taint, instr)->src;
	}
	if (operand.kind == OPERAND_IMMEDIATE)
		check_offset(search, sum->addend.constant + operand.value, sum->instr);
	if (operand.kind != OPERAND_MEMORY)
		return;

	const struct instr *setter = find_setter(search, instr, operand.reg);

	if (setter)
		operand.value += taint_flow(&search->taint, setter)->src.value;
	check_table(search, operand.value, operand.size, sum->instr);
}

/* Some branch goes to the base plus an unknown amount. Tries each amount that the file shows. */
static void check_amounts(struct sum_search *search)
{
	vec_for_each(use, &search->taint.uses) {
		const struct data_flow *flow = taint_flow(&search->taint, use->instr);

		if (!use->addend.unknown)
			continue;
		if (use->kind == USE_READ) {
			check_table(search, search->base.addr + use->addend.constant,
				    flow->src.size, use->instr);
		} else if (use->kind == USE_SUM && flow->operation == FLOW_ADDRESS) {
			check_amount(search, use->instr, holder_register(flow->src.reg), use);
			check_amount(search, use->instr, holder_register(flow->src.index), use);
		} else if (use->kind == USE_SUM) {
			check_amount(search, use->instr, flow->src, use);
			check_amount(search, use->instr, flow->dst, use);
		}
	}
}

static bool is_branch(const struct value_use *use)
{
	return use->kind == USE_CALL || use->kind == USE_JUMP;
}

/* An unknown amount is taken to stay within the code at the base, or the code that took it. */
static void check_unknown_sum(struct sum_search *search, const struct value_use *use)
{
	const struct text_chunk *base = chunk_at(search->verifier, search->base.addr);
	const struct text_chunk *taker = chunk_at(search->verifier, search->base.instr->addr);
	/* Assembly may hold an array of stubs to call, as hypercall_page does. */
	bool is_biased = !base || (base->kind != CHUNK_OTHER && base->addr != search->base.addr);

	if (base && base->state == CHUNK_REWRITTEN)
		refuse_computed(search, base->addr, use->instr);
	if (!taker || !is_branch(use))
		return;
	if (taker->state == CHUNK_REWRITTEN && (use->kind == USE_JUMP || is_biased))
		refuse_computed(search, taker->addr, use->instr);
	/* Code that moved whole must have taken the base along. */
	if (taker->state == CHUNK_KEPT && is_biased && chunk_moved(search->verifier, taker) &&
	    search->base.new_addr - taker->new.addr != search->base.addr - taker->addr)
		refuse_computed(search, taker->addr, use->instr);
}

/*
 * A sum counts even if nothing is seen to branch to it, since it may be stored for later. But a
 * callee may hash or look up any address that it is given, and the kernel measures and copies its
 * assembly by the labels in it. There only a branch counts.
 */
static bool counts_without_branch(const struct sum_search *search, const struct value_use *use)
{
	const struct verifier *verifier = search->verifier;
	const struct text_chunk *base = chunk_at(verifier, search->base.addr);
	uint64_t target = search->base.addr + use->addend.constant;

	if (search->base.only_branches_count || !base || base->kind != CHUNK_FUNCTION ||
	    chunk_at(verifier, use->instr->addr) != chunk_at(verifier, search->base.instr->addr))
		return false;
	return chunk_at(verifier, target) == base ||
	       (use->kind == USE_SUM && vec_find(&verifier->old.code, target) &&
		(search->base.addr == base->addr || instr_is_this_ip(search->base.instr)));
}

static void check_uses(struct sum_search *search)
{
	bool branches_to_unknown = false;

	taint_run(&search->taint);
	search->refused = false;
	vec_for_each(use, &search->taint.uses) {
		if (!is_branch(use) && !counts_without_branch(search, use))
			continue;
		if (use->addend.unknown)
			check_unknown_sum(search, use);
		else if (use->addend.constant)
			check_distance(search, use->addend.constant, use->instr);
		branches_to_unknown |= is_branch(use) && use->addend.unknown;
	}
	if (branches_to_unknown)
		check_amounts(search);
}

static bool names_code(const struct verifier *verifier, const struct reference *ref)
{
	const struct version *old = &verifier->old;

	if (ref->new_target == NOWHERE)
		return false;
	return ref->reloc ? version_text_of(old, &old->image->symbols.at[ref->reloc->symbol]) :
			    version_text_at(old, ref->target);
}

/* Starts a trace of the code address in @ref, which @instr takes. */
static void start_trace(struct sum_search *search, const struct instr *instr,
			const struct reference *ref)
{
	const struct symbol *symbols = search->verifier->old.image->symbols.at;

	search->base = (struct taken_address){
		.instr = instr,
		.addr = ref->target,
		.new_addr = ref->new_target,
		.only_branches_count = ref->reloc && symbol_is_bound(&symbols[ref->reloc->symbol]),
	};
	taint_reset(&search->taint, true);
}

static bool is_immediate(const struct reference *ref)
{
	return ref->addr >= ref->instr->addr + ref->instr->imm_at;
}

static void trace_operand(struct sum_search *search, const struct reference *ref)
{
	start_trace(search, ref->instr, ref);
	taint_add_before(&search->taint, ref->instr,
			 is_immediate(ref) ? (struct instr_operand){ .kind = OPERAND_IMMEDIATE } :
					     HOLDER_DISPLACEMENT);
	check_uses(search);
}

/* The operand may name data that holds code addresses: one, or a whole array of them. */
static void trace_pointers(struct sum_search *search, const struct reference *ref)
{
	for (uint64_t offset = 0; offset < LONGEST_TABLE; offset += sizeof(uint64_t)) {
		const struct reference *pointer =
			vec_find(&search->verifier->references, ref->target + offset);

		if (!pointer || pointer->width != sizeof(uint64_t) ||
		    !names_code(search->verifier, pointer) ||
		    pointer->addr >= table_end(search, ref->target))
			return;

		const struct data_flow *flow = taint_flow(&search->taint, ref->instr);
		bool takes_address = is_immediate(ref) || flow->operation == FLOW_ADDRESS;

		start_trace(search, ref->instr, pointer);
		if (takes_address && flow->operation != FLOW_NONE &&
		    flow->dst.kind == OPERAND_REGISTER)
			taint_add_after(&search->taint, ref->instr,
					holder_memory(flow->dst.reg, offset), false);
		else if (!takes_address && (!offset || flow->src.index != GPR_NONE))
			taint_add_before(&search->taint, ref->instr, flow->src);
		else
			return;
		check_uses(search);
	}
}

/* Traces the return address through the callee, and notes what later calls need to know of that. */
static void trace_callee(struct sum_search *search, const struct instr *call,
			 struct callee_summary *summary)
{
	taint_add_return_address(&search->taint, call);
	check_uses(search);
	summary->only_returns = true;
	vec_for_each(use, &search->taint.uses)
		if (is_branch(use) && (use->addend.constant || use->addend.unknown))
			summary->only_returns = false;
	vec_for_each(fact, &search->taint.facts)
		if (fact->calls[0] == call && fact->holder.kind == OPERAND_REGISTER &&
		    paths_is_return(&search->taint.paths, fact->instr))
			summary->handed_back |= 1U << fact->holder.reg;
}

/* A call takes a code address too. The callee may add to it, or hand it back in a register. */
static void trace_return_address(struct sum_search *search, const struct instr *call)
{
	const struct version *old = &search->verifier->old;
	const struct instr *callee = vec_find(&old->code, call->target);

	if (!callee || !call->partner || version_known_target(old, call))
		return;

	struct callee_summary *summary = &search->callees[callee - old->code.at];

	search->base =
		(struct taken_address){ call, instr_end(call), instr_end(call->partner), true };
	taint_reset(&search->taint, true);
	if (!summary->only_returns)
		return trace_callee(search, call, summary);
	for (int reg = 0; reg < GPR_COUNT; reg++)
		if (summary->handed_back >> reg & 1)
			taint_add_after(&search->taint, call, holder_register(reg), true);
	check_uses(search);
}

static bool computes(const struct data_flow *flow)
{
	if (flow->operation == FLOW_ADDRESS)
		return flow->src.reg != GPR_NONE || flow->src.index != GPR_NONE;
	return flow->operation == FLOW_ADD || flow->operation == FLOW_SUBTRACT ||
	       flow->operation == FLOW_COMPUTE || flow->operation == FLOW_DERIVE;
}

static void add_sums(struct sum_search *search, const struct text_chunk *chunk)
{
	vec_for_range(instr, &search->verifier->old.code, chunk->addr, chunk->end) {
		const struct data_flow *flow = taint_flow(&search->taint, instr);

		if (computes(flow))
			taint_add_after(&search->taint, instr, flow->dst, true);
	}
}

/*
 * A tail call jumps to a pointer just as the function received or loaded it. Any other target may
 * lie within the function, unless a kCFI check has shown it to be the entry of one.
 */
static void check_indirect_jumps(struct sum_search *search, const struct text_chunk *function)
{
	struct verifier *verifier = search->verifier;

	taint_reset(&search->taint, false);
	add_sums(search, function);
	vec_for_range(ref, &verifier->references, function->addr, function->end) {
		const struct text_chunk *part = ref->bias ? chunk_at(verifier, ref->target) : NULL;

		if (part && part->symbol && symbol_is_cold_part(part->symbol))
			add_sums(search, part);
	}
	taint_run(&search->taint);
	vec_for_each(use, &search->taint.uses) {
		if (use->kind != USE_JUMP ||
		    version_site(&verifier->old, TABLE_CFI_TRAPS, use->instr->addr - 2))
			continue;

		AUTO_FREE char *place = describe_old(verifier, use->instr->addr);

		refuse(verifier, "code.indirect", function->addr,
		       "changed, though it computes the target of the jump or return at %s", place);
		return;
	}
}

void verify_computed_addresses(struct verifier *verifier)
{
	if (!verifier->result->functions)
		return;

	struct sum_search search = { .verifier = verifier };

	search.callees = xcalloc(verifier->old.code.len, sizeof(*search.callees));
	index_data(&search);
	taint_init(&search.taint, verifier);
	vec_for_each(ref, &verifier->references) {
		if (!ref->instr || instr_is_direct_branch(ref->instr))
			continue;
		if (names_code(verifier, ref))
			trace_operand(&search, ref);
		trace_pointers(&search, ref);
	}
	for_each_rewritten(function, verifier) {
		check_indirect_jumps(&search, function);
		vec_for_range(instr, &verifier->old.code, function->addr, function->end)
			if (instr->kind == INSTR_CALL)
				trace_return_address(&search, instr);
	}
	taint_deinit(&search.taint);
	free(search.callees);
	vec_free(&search.starts);
	vec_free(&search.variables);
}
