/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an ORC state means, in each format that kernels have used. */
#pragma once

#include "orc/orc.h"

enum orc_format {
	ORC_FORMAT_4_14, /* up to Linux 6.2 */
	ORC_FORMAT_6_3,
	ORC_FORMAT_6_4,
	ORC_FORMAT_7_1, /* the registers renumbered */
};

/* Both in the numbering of Linux 6.4. */
enum orc_type {
	ORC_UNDEFINED,
	ORC_END_OF_STACK,
	ORC_CALL,
	ORC_REGS,
	ORC_REGS_PARTIAL,
	ORC_BAD_TYPE
};
enum orc_register {
	ORC_REG_UNDEFINED,
	ORC_REG_PREV_SP,
	ORC_REG_DX,
	ORC_REG_DI,
	ORC_REG_BP,
	ORC_REG_SP,
	ORC_REG_R10,
	ORC_REG_R13,
	ORC_REG_BP_INDIRECT,
	ORC_REG_SP_INDIRECT,
	ORC_REG_AX,
	ORC_BAD_REGISTER,
};

struct orc_state {
	enum orc_type type; /* ORC_BAD_TYPE too if an unused bit is set */
	enum orc_register sp_reg, bp_reg;
	int sp_offset, bp_offset;
	bool signal;
};

/*
 * The format that .orc_header names. If there is none the entries decide, and so they do if the
 * header is one that kprof does not know, which sets @unknown_header.
 */
enum orc_format orc_detect(const struct orc_table *table, const struct image *image,
			   bool *unknown_header);
const char *orc_format_name(enum orc_format format);
struct orc_state orc_decode(enum orc_format format, uint64_t state);
/* As objtool prints it. The caller frees it. */
char *orc_describe(const struct orc_state *state);
