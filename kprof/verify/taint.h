/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows a value through the old code, along every path, and lists what is done with it. The value
 * may be copied between registers, the stack and other memory, and have amounts added to it.
 */
#pragma once

#include "kprof/verify/paths.h"

/* How a value differs from the one that the trace began with. */
struct addend {
	uint64_t constant;
	bool unknown; /* some amount that is not in the instruction has been added too */
};

struct value_use {
	enum {
		USE_SUM,  /* an add or a lea makes this value */
		USE_READ, /* memory is accessed at this address */
		USE_CALL,
		USE_JUMP, /* a return counts too, if it takes the value from the stack */
	} kind;
	const struct instr *instr;
	struct addend addend;
};

/* "When control reaches @instr, @holder holds the value plus @addend." */
struct held_value {
	const struct instr *instr;
	struct instr_operand holder;
	struct addend addend;
	const struct instr *calls[2]; /* the calls that the trace has gone into, innermost first */
	uint32_t next;		      /* another fact at this instruction, as an index plus one */
};

struct taint {
	struct paths paths;
	bool enters_calls;
	VEC(struct held_value) facts;
	VEC(struct value_use) uses;
	instr_list successors;
	/* For each old instruction. */
	uint32_t *first_fact;
	struct data_flow *flows; /* decoded on first use */
	bool *has_flow;
};

/* Stands for the displacement in an instruction's own memory operand. */
#define HOLDER_DISPLACEMENT ((struct instr_operand){ .kind = OPERAND_NONE })

static inline struct instr_operand holder_register(uint8_t reg)
{
	return (struct instr_operand){ .kind = OPERAND_REGISTER, .reg = reg, .index = GPR_NONE };
}

static inline struct instr_operand holder_memory(uint8_t base, uint64_t displacement)
{
	return (struct instr_operand){
		.kind = OPERAND_MEMORY, .reg = base, .index = GPR_NONE, .value = displacement
	};
}

void taint_init(struct taint *taint, const struct verifier *verifier);
void taint_deinit(struct taint *taint);
const struct data_flow *taint_flow(struct taint *taint, const struct instr *instr);

/* Forgets the last trace. If @enters_calls is false, the next one stays within a function. */
void taint_reset(struct taint *taint, bool enters_calls);
/* The value is in @holder just before @instr runs. */
void taint_add_before(struct taint *taint, const struct instr *instr, struct instr_operand holder);
/* The same just after it, and perhaps with an unknown amount added. */
void taint_add_after(struct taint *taint, const struct instr *instr, struct instr_operand holder,
		     bool is_sum);
/* The value is the return address that this direct call pushes. */
void taint_add_return_address(struct taint *taint, const struct instr *call);
/* Fills @taint->uses. */
void taint_run(struct taint *taint);
