/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Recognises, without decoding, the bytes that could be a relative reference. */
#pragma once

#include "lib/base/cursor.h"

#define POSSIBLE_TARGETS_MAX 2

/*
 * If the byte at @code, which is at @addr, were the last before the displacement of a branch or of
 * a RIP-relative operand, that would name one of @targets. Returns how many there are.
 */
static inline size_t possible_targets(const uint8_t *code, size_t size, uint64_t addr,
				      uint64_t targets[POSSIBLE_TARGETS_MAX])
{
	uint8_t byte = code[0];
	bool is_modrm = (byte & 0xc7) == 0x05;

	/* A short jmp or jcc, loop or jrcxz. */
	if (size >= 2 && (byte == 0xeb || (byte & 0xf0) == 0x70 || (byte & 0xfc) == 0xe0)) {
		targets[0] = addr + 2 + (uint64_t)(int8_t)code[1];
		return 1;
	}
	/* A near call or jmp, xbegin, or a near jcc. */
	if (size < 5 ||
	    !(is_modrm || (byte & 0xfe) == 0xe8 || byte == 0xf8 || (byte & 0xf0) == 0x80))
		return 0;
	targets[0] = addr + 5 + load_s32(code + 1);
	/* An immediate of up to four bytes may follow a RIP-relative displacement. */
	targets[1] = targets[0] + 4;
	return is_modrm ? 2 : 1;
}
