/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The programs of .debug_frame, as rows: how to find the caller's registers at each address. */
#pragma once

#include "lib/dwarf/sections.h"

/* A CIE has this value in the field where an FDE points to its CIE. */
#define FRAME_CIE_ID UINT32_MAX
/* The general registers, the return address, and xmm0 to xmm15. */
#define FRAME_REGISTERS 33

/*
 * A rule, as the bytes of the instruction that set it. If there are none, the CIE's rule applies.
 */
struct frame_rule {
	const uint8_t *bytes;
	size_t size;
};

struct frame_row {
	uint64_t addr;
	uint64_t cfa_register, cfa_offset;
	struct frame_rule cfa_expression; /* if set, it overrides the register and the offset */
	struct frame_rule registers[FRAME_REGISTERS];
};

typedef VEC(struct frame_row) frame_rows;

struct frame_cie {
	uint64_t data_alignment;
	struct frame_row initial;
};

/*
 * @body starts after the length field. Both readers return false for damaged or unsupported input.
 */
bool frame_cie_read(struct frame_cie *cie, struct cursor body);
/* Replaces @rows with those of an FDE's @program. The first is at @start. */
bool frame_rows_read(frame_rows *rows, const struct frame_cie *cie, uint64_t start,
		     struct cursor program);
/* Writes the program of an FDE that starts at the first of @rows. */
void frame_rows_encode(const frame_rows *rows, const struct frame_cie *cie,
		       struct dwarf_section *section);
