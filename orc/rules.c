// SPDX-License-Identifier: GPL-2.0-or-later
#include "orc/rules.h"

/* These are the states that unwind_next_frame() in arch/x86/kernel/unwind_orc.c cannot follow. */
static const char *state_problem(const struct orc_state *state)
{
	if (state->type == ORC_BAD_TYPE)
		return "its type is unknown";
	if (state->sp_reg == ORC_BAD_REGISTER || state->bp_reg == ORC_BAD_REGISTER)
		return "it names an unknown register";
	if (state->type < ORC_CALL)
		return NULL;
	if (state->sp_reg == ORC_REG_UNDEFINED || state->sp_reg == ORC_REG_PREV_SP)
		return "it has a frame but no register to find it from";
	if (state->bp_reg != ORC_REG_UNDEFINED && state->bp_reg != ORC_REG_PREV_SP &&
	    state->bp_reg != ORC_REG_BP)
		return "the unwinder cannot find BP from that register";
	if (state->type == ORC_CALL && state->sp_reg == ORC_REG_SP && state->sp_offset < 0)
		return "its frame lies below the stack pointer";
	return NULL;
}

void check_orc_entries(struct checker *checker, const struct orc_table *table,
		       enum orc_format format, bool is_guessed)
{
	for (size_t index = 0; index < table->entries.len; index++) {
		const struct orc_entry *entry = &table->entries.at[index];
		struct orc_state state = orc_decode(format, entry->state);
		const char *problem = state_problem(&state);

		checker_start_entry(checker, index, entry->addr);
		if (index && entry->addr < entry[-1].addr)
			entry_error(checker, "order", "it lies below the entry before it");
		if (problem && !is_guessed)
			entry_error(checker, "state", "%s", problem);
		/* A terminator may stand at a section's end, and a replacement has boundaries of
		 * its own. */
		if (!image_is_code(checker->image, entry->addr) &&
		    !image_is_code(checker->image, entry->addr - 1))
			entry_error(checker, "range", "it points outside the code");
		else if (!checker_in_alternative(checker, entry->addr))
			check_boundary(checker, entry->addr, "address");
	}
}

static bool is_plain_frame(const struct orc_state *state)
{
	return state->type == ORC_CALL && state->sp_reg == ORC_REG_SP;
}

/* By how much the instruction at @code grows the frame if it pushes or pops a register. */
static int push_or_pop(const uint8_t *code, uint64_t left, size_t *length)
{
	*length = code[0] == 0x41 && left > 1 ? 2 : 1;
	if ((code[*length - 1] & 0xf0) != 0x50 || code[0] == 0x5c)
		return 0;
	return code[*length - 1] & 8 ? -8 : 8;
}

void check_orc_function(struct checker *checker, const struct orc_table *table,
			enum orc_format format, const struct symbol *function)
{
	const uint8_t *code = image_bytes(checker->image, function->addr, function->size);
	const uint8_t *marks = sweep_marks(&checker->sweep, function->addr);
	struct orc_state first = orc_decode(format, orc_state_at(&table->entries, function->addr));

	/* objtool skips the functions that are marked STACK_FRAME_NON_STANDARD. */
	if (first.type == ORC_UNDEFINED)
		findings_warn(checker->findings, "orc.coverage", function->addr,
			      "the function has no unwind information");
	else if (!is_plain_frame(&first) || first.sp_offset != 8)
		findings_error(checker->findings, "orc.frame", function->addr,
			       "the state at the entry is not that of a function just called");
	for (uint64_t at = 0; code && marks && at < function->size; at++) {
		size_t length;
		int growth = marks[at] >= MARK_START ?
				     push_or_pop(code + at, function->size - at, &length) :
				     0;
		uint64_t addr = function->addr + at;

		if (!growth || checker_in_alternative(checker, addr))
			continue;

		struct orc_state before = orc_decode(format, orc_state_at(&table->entries, addr));
		struct orc_state after =
			orc_decode(format, orc_state_at(&table->entries, addr + length));

		if (is_plain_frame(&before) && is_plain_frame(&after) &&
		    after.sp_offset - before.sp_offset != growth)
			findings_error(checker->findings, "orc.frame", addr,
				       "the state does not follow this %s",
				       growth > 0 ? "push" : "pop");
	}
}
