// SPDX-License-Identifier: GPL-2.0-or-later
#include "orc/format.h"

#include "lib/base/text.h"

/* .orc_header is a SHA-1 of the format's definition. */
static const struct {
	const char *name, *hash;
} formats[] = {
	[ORC_FORMAT_4_14] = { "4.14", "" },
	[ORC_FORMAT_6_3] = { "6.3", "db84aed4103b31dd51e017f8f79783ca985c2c51" },
	[ORC_FORMAT_6_4] = { "6.4", "fe5d32bf581bd63b2ca9a5c65ba5a625eab3fe24" },
	[ORC_FORMAT_7_1] = { "7.1", "137c36ad7627c4dd55932176bb0ecdbd5041fc82" },
};

const char *orc_format_name(enum orc_format format)
{
	return formats[format].name;
}

static enum orc_register decode_register(enum orc_format format, unsigned int number)
{
	static const enum orc_register renumbered[ORC_BAD_REGISTER] = {
		ORC_REG_UNDEFINED, ORC_REG_AX,		ORC_REG_DX,	     ORC_REG_SP,
		ORC_REG_BP,	   ORC_REG_DI,		ORC_REG_R10,	     ORC_REG_R13,
		ORC_REG_PREV_SP,   ORC_REG_SP_INDIRECT, ORC_REG_BP_INDIRECT,
	};

	if (number >= ORC_BAD_REGISTER)
		return ORC_BAD_REGISTER;
	return format == ORC_FORMAT_7_1 ? renumbered[number] : number;
}

struct orc_state orc_decode(enum orc_format format, uint64_t state)
{
	unsigned int flags = state >> 32, high = flags >> 8;
	struct orc_state decoded = {
		.sp_offset = (int16_t)state,
		.bp_offset = (int16_t)(state >> 16),
		.sp_reg = decode_register(format, flags & 15),
		.bp_reg = decode_register(format, flags >> 4 & 15),
	};

	if (format >= ORC_FORMAT_6_4) {
		decoded.type = MIN(high & 7, ORC_BAD_TYPE);
		decoded.signal = high & 8;
	} else if (decoded.sp_reg == ORC_REG_UNDEFINED) {
		decoded.type = high & (format == ORC_FORMAT_6_3 ? 8 : 4) ? ORC_END_OF_STACK :
									   ORC_UNDEFINED;
	} else {
		decoded.type = ORC_CALL + (high & 3);
		decoded.signal = format == ORC_FORMAT_6_3 && (high & 4);
	}
	if (high >> (format == ORC_FORMAT_4_14 ? 3 : 4))
		decoded.type = ORC_BAD_TYPE;
	return decoded;
}

/*
 * Most states are ordinary call frames, and the formats write those differently. The two oldest do
 * not, and then either will do.
 */
static enum orc_format format_that_fits(const struct orc_table *table)
{
	enum orc_format best = ORC_FORMAT_6_4;
	int64_t best_score = INT64_MIN;

	for (enum orc_format format = 0; format < ARRAY_SIZE(formats); format++) {
		int64_t score = 0;

		vec_for_each(entry, &table->entries) {
			struct orc_state state = orc_decode(format, entry->state);

			score += (state.type == ORC_CALL && state.sp_reg == ORC_REG_SP) -
				 (state.type == ORC_BAD_TYPE);
		}
		if (score > best_score) {
			best = format;
			best_score = score;
		}
	}
	return best;
}

enum orc_format orc_detect(const struct orc_table *table, const struct image *image,
			   bool *unknown_header)
{
	const struct section *header = image_section(image, ".orc_header");

	*unknown_header = header && header->data && header->size;
	if (!*unknown_header)
		return format_that_fits(table);

	AUTO_FREE char *hash = text_hex(header->data, MIN(header->size, 64));

	for (enum orc_format format = 0; format < ARRAY_SIZE(formats); format++) {
		if (strcmp(hash, formats[format].hash) == 0) {
			*unknown_header = false;
			return format;
		}
	}
	return format_that_fits(table);
}

static char *describe_register(enum orc_register reg, int offset)
{
	static const char *const names[] = { "",    "prevsp", "dx", "di", "bp", "sp",
					     "r10", "r13",    "",   "",	  "ax", "?" };

	switch (reg) {
	case ORC_REG_UNDEFINED:
		return xstrdup("(und)");
	case ORC_REG_BP_INDIRECT:
		return xasprintf("(bp%+d)", offset);
	case ORC_REG_SP_INDIRECT:
		return xasprintf("(sp)%+d", offset);
	default:
		return xasprintf("%s%+d", names[reg], offset);
	}
}

char *orc_describe(const struct orc_state *state)
{
	static const char *const types[] = {
		"(und)", "end", "call", "regs", "regs (partial)", "?"
	};
	AUTO_FREE char *sp = describe_register(state->sp_reg, state->sp_offset);
	AUTO_FREE char *bp = describe_register(state->bp_reg, state->bp_offset);

	return xasprintf("type:%s sp:%s bp:%s signal:%d", types[state->type], sp, bp,
			 state->signal);
}
