/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes the few x86-64 instructions that kprof makes itself. */
#pragma once

#include "arch/x86/insn.h"

/* The lengths of a jmp or jcc with an 8-bit displacement, and of each with a 32-bit one. */
#define SHORT_BRANCH 2
#define NEAR_JUMP 5
#define NEAR_COND_JUMP 6

/* In place of a jcc's condition, for a jmp. */
#define UNCONDITIONAL (-1)
#define CONDITION_EQUAL 4

/* Writes a jump that goes @distance bytes from its end. False if no jump has this @length. */
bool encode_jump(uint8_t *code, size_t length, int condition, uint64_t distance);
/* Writes one NOP of any length. Two and five bytes give the forms that static keys require. */
void encode_nop(uint8_t *code, size_t length);
/* Whether @insn is a NOP or a jump in one of the encodings that the kernel's static keys accept. */
bool is_static_key_form(const struct insn *insn);

/*
 * Writes @size bytes of code that hold @number and that BOLT will not remove, as it would NOPs.
 * filler_number() reads the number back, and is false for all but the first instruction.
 */
#define NUMBERED_FILLER_MIN 5
void encode_numbered_filler(uint8_t *code, size_t size, uint32_t number);
bool filler_number(const struct insn *insn, uint32_t *number);

/* Where the five-byte jmp in @code leads if it is at @addr; 0 if @code is NULL or no such jump. */
uint64_t near_jump_target(const uint8_t *code, uint64_t addr);
