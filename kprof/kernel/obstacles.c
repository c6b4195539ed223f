// SPDX-License-Identifier: GPL-2.0-or-later
/* What within a function keeps its code from being moved. */
#include "kprof/kernel/room.h"

static bool is_fragment_at(const struct kernel *kernel, uint64_t addr)
{
	const struct function *function = function_at(&kernel->functions, addr);

	return function && function_is_fragment(function);
}

static enum reason fixed_table_reason(enum table_id id)
{
	switch (id) {
	case TABLE_ALTERNATIVES:
	case TABLE_PARAVIRT:
		return REASON_ALTERNATIVES;
	case TABLE_EXCEPTIONS:
		return REASON_EXCEPTIONS;
	case TABLE_CFI_TRAPS:
		return REASON_KCFI;
	default:
		return REASON_REFERENCED;
	}
}

static enum reason fixed_table_obstacle(const struct body *body, uint64_t end)
{
	vec_for_range(site, &body->kernel->sites, body->addr, end) {
		const struct table *table = site_table(body->kernel, site);

		if (!table->type->follows_code &&
		    !(table->type->names_symbols && site->addr == body->addr))
			return fixed_table_reason(table->id);
	}
	return REASON_NONE;
}

static bool has_cold_part(const struct body *body)
{
	vec_for_each(insn, &body->insns) {
		uint64_t target = body_key_target(body, insn);

		if (!target && insn_is_direct_branch(insn))
			target = insn->target;
		if (target && !body_holds(body, target) && is_fragment_at(body->kernel, target))
			return true;
	}
	return is_fragment_at(body->kernel, body->addr);
}

static bool key_can_move(const struct body *body, const struct site *site)
{
	const struct table *keys = site_table(body->kernel, site);
	const struct insn *insn = vec_find(&body->insns, table_get(keys, site->index, FIELD_SITE));
	uint64_t target = table_get(keys, site->index, FIELD_TARGET);

	return insn && body_key_target(body, insn) == target && body_holds(body, target) &&
	       (insn->len == 2 || insn->len == 5) &&
	       (insn->kind == INSN_NOP || insn->target == target);
}

static bool site_can_move(const struct body *body, const struct site *site)
{
	const struct table *table = site_table(body->kernel, site);
	const struct insn *insn = insn_covering(&body->insns, site->addr);

	if (!insn)
		return false;
	if (table->id == TABLE_STATIC_KEYS)
		return key_can_move(body, site);
	if (table->type->names_symbols)
		return true;
	/* These may be encoded anew. */
	if (body_key_target(body, insn) ||
	    (insn_is_direct_branch(insn) && body_holds(body, insn->target)))
		return false;
	if (table->id == TABLE_RUNTIME_CONSTANTS)
		return site->addr == insn->addr + insn->imm_at && !insn_is_branch(insn);
	if (table->id == TABLE_SMP_LOCKS)
		return site->addr < insn->addr + insn->opcode_at;
	return site->addr == insn->addr;
}

static bool reloc_can_move(const struct body *body, const struct reloc *reloc)
{
	const struct insn *insn = insn_covering(&body->insns, reloc->addr);

	if (!insn || body_key_target(body, insn) || body_is_glue(body, insn))
		return false;
	/* objtool leaves these where it has turned a call into a NOP. */
	if (reloc->type == R_X86_64_NONE)
		return !insn_is_direct_branch(insn);

	size_t at = reloc->addr - insn->addr, width = reloc_width(reloc);

	if (width && at == insn->disp_at && at + width == insn->imm_at)
		return reloc_is_relative(reloc) == insn->rip_relative;
	return width && at == insn->imm_at && at + width == insn->len &&
	       reloc_is_relative(reloc) == insn_is_direct_branch(insn);
}

static bool branch_can_move(const struct body *body, const struct insn *insn)
{
	if (insn->kind == INSN_LOOP)
		return false;
	if (!body_holds(body, insn->target))
		return !insn->opcode_at || insn->len - insn->imm_at == 4;
	return insn->kind != INSN_CALL && !insn->opcode_at;
}

static bool metadata_can_move(const struct body *body, uint64_t end)
{
	const struct kernel *kernel = body->kernel;

	vec_for_range(site, &kernel->sites, body->addr, end)
		if (!site_can_move(body, site))
			return false;
	vec_for_range(reloc, &kernel->relocs, body->addr, end)
		if (!reloc_can_move(body, reloc))
			return false;
	vec_for_range(entry, &kernel->orc.entries, body->addr, body->end)
		if (!vec_find(&body->insns, entry->addr))
			return false;
	return true;
}

/* Only a call that never returns, or a BUG, can be trusted not to run on into the neighbour. */
static bool ends_properly(const struct body *body)
{
	size_t last = body->insns.len - 1;

	while (last && body->insns.at[last].kind == INSN_INT3)
		last--;

	const struct insn *insn = &body->insns.at[last];

	return !body_continues(body, insn) || insn->kind == INSN_CALL || insn->kind == INSN_UD;
}

static enum reason code_obstacle(const struct body *body, uint64_t end)
{
	vec_for_each(insn, &body->insns) {
		bool branch = insn_is_direct_branch(insn);

		if (insn->target > body->addr && insn->target < end &&
		    (!branch || insn->target >= body->end))
			return REASON_REFERENCED;
		if (branch && !branch_can_move(body, insn))
			return REASON_IRREGULAR;
	}
	if (body_has_emulate_prefix(body))
		return REASON_IRREGULAR;
	return ends_properly(body) && metadata_can_move(body, end) ? REASON_NONE : REASON_IRREGULAR;
}

enum reason body_obstacle(const struct body *body, uint64_t room_end)
{
	enum reason reason = fixed_table_obstacle(body, room_end);

	if (reason)
		return reason;
	if (!body->whole)
		return REASON_UNDECODABLE;
	if (has_cold_part(body))
		return REASON_COLD_PART;
	if (function_at(&body->kernel->functions, body->addr)->has_inner_symbol)
		return REASON_REFERENCED;
	return code_obstacle(body, room_end);
}
