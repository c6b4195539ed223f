/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fingerprint of a function that survives relinking. */
#pragma once

#include "arch/x86/insn.h"

/*
 * Hashes a function of @size bytes from its linear sweep, whole or not. Fields that a link can
 * change count as zero: the displacement of a branch that leaves the function, and any other
 * displacement or immediate of four bytes or more. Equal hashes therefore mean equal instruction
 * offsets and equal control flow. Profiles store this value, so it must never change.
 */
uint64_t code_hash(const insn_vec *insns, uint64_t size);
