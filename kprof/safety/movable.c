// SPDX-License-Identifier: GPL-2.0-or-later
/* Shows that every instruction, table entry and relocation of a function can follow a new order. */
#include "arch/x86/encode.h"
#include "kprof/safety/flow.h"

static bool has_unmovable_site(const struct func *func, uint64_t end)
{
	vec_for_range(site, &func->object->sites, func->addr, end) {
		const struct table_type *type = site_table(func->object, site)->type;

		if (!type->follows_code && !(type->names_symbols && site->addr == func->addr))
			return true;
	}
	return false;
}

static bool is_in_fragment(const struct object *kernel, uint64_t addr)
{
	const struct symbol *function = function_at(&kernel->symtab, addr);

	return function && function_is_fragment(function);
}

/* An entry's other address must be in this function too, or in a .cold part, which never moves. */
static bool ends_are_known(const struct func *func, const struct site *site)
{
	return func_holds(func, site->other) || is_in_fragment(func->object, site->other);
}

/*
 * __jump_label_patch() in arch/x86/kernel/jump_label.c calls BUG() unless a site is the NOP or the
 * jump that it expects. A short site can be kept in reach only of a target in this function.
 */
static bool key_can_move(const struct func *func, const struct site *site)
{
	uint64_t addr = site_source(site), target = site_target(site);
	const struct insn *own = vec_find(&func->insns, addr);
	struct insn insn;

	if (!object_insn_at(func->object, addr, &insn) || target == func->addr ||
	    (!own && insn_covering(&func->insns, addr)))
		return false;
	return func_key_target(func, &insn) == target &&
	       (insn.len == NEAR_JUMP ||
		(insn.len == SHORT_BRANCH && own && func_is_internal(func, target))) &&
	       (insn.kind == INSN_NOP || insn.target == target);
}

/* Such a branch may be encoded anew, so nothing else may describe its bytes. */
static bool branches_within(const struct func *func, const struct insn *insn)
{
	return func_is_internal(func, func_jump_target(func, insn));
}

static bool site_can_move(const struct func *func, const struct site *site)
{
	const struct table *table = site_table(func->object, site);
	const struct insn *insn = insn_covering(&func->insns, site->addr);

	if (!insn)
		return false;
	if (table->id == TABLE_STATIC_KEYS)
		return ends_are_known(func, site) && key_can_move(func, site);
	if (table->id == TABLE_EXCEPTIONS && !ends_are_known(func, site))
		return false;
	if (table->type->names_symbols || site->field == FIELD_TARGET ||
	    func_window_at(func, site->addr))
		return true;
	if (func_key_target(func, insn) || branches_within(func, insn))
		return false;
	if (table->id == TABLE_RUNTIME_CONSTANTS)
		return site->addr == insn->addr + insn->imm_at && !insn_is_branch(insn);
	if (table->id == TABLE_SMP_LOCKS)
		return site->addr < insn->addr + insn->opcode_at;
	return site->addr == insn->addr;
}

static bool reloc_can_move(const struct func *func, const struct reloc *reloc)
{
	const struct insn *insn = insn_covering(&func->insns, reloc->addr);

	if (!insn || branches_within(func, insn))
		return false;
	/* objtool's annotate_call_site() leaves these where it made a call into a NOP. */
	if (reloc->type == R_X86_64_NONE)
		return !insn_is_direct_branch(insn);

	size_t at = reloc->addr - insn->addr, width = reloc_width(reloc);

	if (width && at == insn->disp_at && at + width == insn->imm_at)
		return reloc_is_relative(reloc) == insn->rip_relative;
	return width && at == insn->imm_at && at + width == insn->len &&
	       reloc_is_relative(reloc) == insn_is_direct_branch(insn);
}

static bool branch_can_move(const struct func *func, const struct insn *insn)
{
	if (insn->kind == INSN_LOOP)
		return false;
	if (!func_is_internal(func, insn->target))
		return !insn->opcode_at || insn->len - insn->imm_at == 4;
	return insn->kind != INSN_CALL && !insn->opcode_at;
}

static bool metadata_can_move(const struct safety *safety, const struct func *func, uint64_t end)
{
	const struct object *kernel = func->object;

	vec_for_range(site, &kernel->sites, func->addr, end)
		if (!site_can_move(func, site))
			return false;
	vec_for_range(reloc, &kernel->relocs, func->addr, end)
		if (!reloc_can_move(func, reloc))
			return false;
	vec_for_range(entry, &kernel->orc.entries, func->addr, func->end)
		if (!vec_find(&func->insns, entry->addr) && !func_window_at(func, entry->addr))
			return false;
	vec_for_range(side_entry, &safety->side_entries, func->addr, end)
		if (!vec_find(&func->insns, side_entry->addr))
			return false;
	return true;
}

/*
 * `ud2; .ascii "xen"` or "kvm" asks a hypervisor to emulate the next instruction, as in
 * insn_get_emulate_prefix() in arch/x86/lib/insn.c. The three letters are not code.
 */
static bool has_emulate_prefix(const struct func *func)
{
	vec_for_each(insn, &func->insns)
		if (insn->kind == INSN_UD && insn_end(insn) + 3 <= func->end &&
		    (!memcmp(insn->bytes + insn->len, "xen", 3) ||
		     !memcmp(insn->bytes + insn->len, "kvm", 3)))
			return true;
	return false;
}

static enum skip_reason insns_skip_reason(const struct safety *safety, const struct func *func,
					  uint64_t end)
{
	vec_for_each(insn, &func->insns) {
		bool branch = insn_is_direct_branch(insn);

		if (insn->target > func->addr && insn->target < end &&
		    ((!branch && !insn_takes_own_address(insn)) || insn->target >= func->end))
			return SKIP_REFERENCED;
		if (branch && !branch_can_move(func, insn))
			return SKIP_IRREGULAR;
	}
	if (has_emulate_prefix(func))
		return SKIP_IRREGULAR;
	return stops_at_end(func) && metadata_can_move(safety, func, end) ? SKIP_NONE :
									    SKIP_IRREGULAR;
}

enum skip_reason code_skip_reason(const struct safety *safety, const struct func *func,
				  uint64_t capacity_end)
{
	if (!func->decoded)
		return SKIP_UNDECODABLE;

	if (function_is_fragment(func->symbol))
		return SKIP_COLD_PART;

	enum skip_reason reason = patching_skip_reason(func);

	if (reason)
		return reason;
	if (has_unmovable_site(func, capacity_end) || func->symbol->has_inner_symbol)
		return SKIP_REFERENCED;
	return insns_skip_reason(safety, func, capacity_end);
}

/* A distance within the function stays as it is. One that leads out of it needs 32 bits. */
static bool insn_can_move_whole(const struct func *func, const struct insn *insn, uint64_t end)
{
	if ((!insn->rip_relative && !insn_is_direct_branch(insn)) || func_holds(func, insn->target))
		return true;
	return insn_relative_field(insn) &&
	       !range_holds((struct range){ func->end, end }, insn->target);
}

bool code_can_move_whole(const struct func *func, uint64_t capacity_end)
{
	const struct symbol *symbol = func->symbol;

	if (symbol->type != STT_FUNC || !symbol->sized || symbol->has_inner_symbol ||
	    !func->decoded || patching_skip_reason(func) ||
	    has_unmovable_site(func, capacity_end) || !stops_at_end(func))
		return false;
	vec_for_each(insn, &func->insns)
		if (!insn_can_move_whole(func, insn, capacity_end))
			return false;
	vec_for_range(site, &func->object->sites, func->addr, capacity_end) {
		if (site->addr >= func->end || site->addr + site->window > func->end)
			return false;
		/* A static key's NOP has no field, so its target must stay within two bytes' reach.
		 */
		if (site->table == TABLE_STATIC_KEYS && !key_can_move(func, site))
			return false;
	}
	vec_for_range(reloc, &func->object->relocs, func->end, capacity_end)
		return false;
	return true;
}
