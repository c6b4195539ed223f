/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Instructions that are newer than Zydis 4: APX, AVX10, FRED, wrmsrns and the like. Their opcode
 * tells which fields follow, so Zydis can measure an older instruction that has the same fields.
 */
#pragma once

#include "arch/x86/insn.h"

struct legacy_form {
	uint8_t bytes[2 * INSN_MAX_LENGTH];
	size_t size;
	size_t shorter_by; /* than the real instruction; it wraps round if this is the longer one */
};

/*
 * @opcode follows the legacy prefixes, and has at most INSN_MAX_LENGTH bytes. @is_16bit says that
 * 0x66 was among those prefixes. False if the opcode is in no group whose fields are known.
 */
bool legacy_form_of(struct legacy_form *form, const uint8_t *opcode, size_t size, bool is_16bit);
