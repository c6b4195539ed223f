// SPDX-License-Identifier: GPL-2.0-or-later
#include "arch/x86/effects.h"

#include <Zydis/Zydis.h>

static reg_set set_of(ZydisRegister reg)
{
	reg = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
	if (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15)
		return 0;
	return 1 << (reg - ZYDIS_REGISTER_RAX);
}

reg_set reg_named(const char *name)
{
	for (ZydisRegister reg = ZYDIS_REGISTER_RAX; reg <= ZYDIS_REGISTER_R15; reg++)
		if (!strcmp(name, ZydisRegisterGetString(reg)))
			return set_of(reg);
	return 0;
}

static void add_register(struct effects *effects, const ZydisDecodedOperand *operand)
{
	reg_set reg = set_of(operand->reg.value);

	if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		effects->writes |= reg;
	if (reg == REGS_RSP && operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
		return;
	/* A cmov may keep the old value. */
	if (operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE))
		effects->reads |= reg;
}

static void add_memory(struct effects *effects, const struct insn *insn,
		       const ZydisDecodedOperand *operand)
{
	if (operand->mem.disp.has_displacement)
		effects->displacement =
			insn->rip_relative ? (int64_t)insn->target : operand->mem.disp.value;
	if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
		effects->reads |= set_of(operand->mem.base) | set_of(operand->mem.index);
		return;
	}
	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && insn_is_branch(insn))
		return;
	effects->base |= set_of(operand->mem.base);
	effects->index |= set_of(operand->mem.index);
	effects->loads |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	effects->stores |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

static enum operation operation_of(const ZydisDecodedInstruction *raw, reg_set reads)
{
	switch (raw->mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
	case ZYDIS_MNEMONIC_MOVSXD:
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_POP:
		return OP_MOVE;
	case ZYDIS_MNEMONIC_LEA:
		return reads ? OP_COMPUTE : OP_MOVE;
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_TEST:
		return OP_COMPARE;
	default:
		return raw->meta.category == ZYDIS_CATEGORY_CMOV ? OP_MOVE : OP_COMPUTE;
	}
}

/* `xor %eax, %eax` and `sbb %eax, %eax` do not depend on the register's old value. */
static bool ignores_operands(const ZydisDecodedInstruction *raw,
			     const ZydisDecodedOperand *operands)
{
	return (raw->mnemonic == ZYDIS_MNEMONIC_XOR || raw->mnemonic == ZYDIS_MNEMONIC_SBB) &&
	       operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       operands[0].reg.value == operands[1].reg.value;
}

struct effects insn_effects(const struct insn *insn)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction raw;
	ZydisDecoder decoder;
	struct effects effects = { 0 };

	if (insn->kind == INSN_NOP || insn->kind == INSN_UD)
		return effects;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, insn->bytes, insn->len, &raw, operands)))
		return (struct effects){ .reads = REGS_ALL, .writes = REGS_ALL };
	for (const ZydisDecodedOperand *operand = operands; operand < operands + raw.operand_count;
	     operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			add_register(&effects, operand);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			add_memory(&effects, insn, operand);
		else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			effects.immediate = operand->imm.value.s;
	}
	if (raw.mnemonic == ZYDIS_MNEMONIC_SUB)
		effects.immediate = -effects.immediate;
	if (ignores_operands(&raw, operands))
		effects.reads = 0;
	effects.operation = insn_is_branch(insn) ? OP_BRANCH : operation_of(&raw, effects.reads);
	effects.is_64bit = raw.operand_width == 64;
	return effects;
}
