/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The parts of an instruction that tend to stay the same when its source is compiled again. The
 * block hashes in meta files are made from these, so their values must never change.
 */
#pragma once

#include "arch/x86/insn.h"

/* The operation of every mov, lea, push and pop. */
#define OPERATION_MOVE 0x89

/* The opcode, without registers, the sense of a condition, or the choice among equal encodings. */
uint64_t insn_operation(const struct insn *insn);
/* The offset of the structure member that it accesses. 0 for a stack slot or a variable. */
uint64_t insn_member_offset(const struct insn *insn);
/* Its immediate operand, or 0 if that is large enough to be an address. */
uint64_t insn_small_immediate(const struct insn *insn);
