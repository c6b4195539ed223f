// SPDX-License-Identifier: GPL-2.0-or-later
/* What within a function keeps its code from being moved. */
#include "kprof/safety/safety.h"
#include "sections/sites.h"

#define OPCODE_CLI 0xfa

static bool has_fixed_site(const struct body *body, uint64_t end)
{
	vec_for_range(site, &body->kernel->sites, body->addr, end) {
		const struct table_type *type = site_table(body->kernel, site)->type;

		if (!type->follows_code && !(type->names_symbols && site->addr == body->addr))
			return true;
	}
	return false;
}

static bool on_boundary(const struct body *body, uint64_t addr)
{
	return addr == body->end || vec_find(&body->insns, addr);
}

bool replacement_decode(const struct kernel *kernel, const struct site *site, insn_vec *insns)
{
	const struct table *table = site_table(kernel, site);
	uint64_t addr = table_get(table, site->index, FIELD_TARGET);
	size_t length = alternative_replacement_length(table, site->index);
	const uint8_t *bytes = image_bytes(&kernel->image, addr, length);

	return !length || (bytes && insns_decode(bytes, length, addr, insns));
}

/*
 * A short branch out of a replacement is not relocated: it counts from the site, once copied
 * (apply_relocation() in arch/x86/kernel/alternative.c).
 */
static bool replacement_can_move(const struct kernel *kernel, const struct site *site)
{
	const struct table *table = site_table(kernel, site);
	uint64_t addr = table_get(table, site->index, FIELD_TARGET);
	size_t length = alternative_replacement_length(table, site->index);
	const struct section *home = image_section_at(&kernel->image, addr);
	AUTO_VEC insn_vec insns = { 0 };

	if (!replacement_decode(kernel, site, &insns))
		return false;
	vec_for_each(insn, &insns) {
		if (insn->kind == INSN_INDIRECT_JUMP ||
		    (insn->kind != INSN_CALL &&
		     thunk_target(&kernel->functions, insn) == THUNK_RETPOLINE))
			return false;
		if (!insn_is_direct_branch(insn) || insn->target - addr <= length)
			continue;
		if (insn->len - insn->imm_at < 4 ||
		    image_section_at(&kernel->image, insn->target) == home)
			return false;
	}
	return true;
}

static bool alternatives_can_move(const struct body *body)
{
	vec_for_each(span, &body->patched) {
		if (!on_boundary(body, span->addr) || !on_boundary(body, span->end))
			return false;
		vec_for_range(site, &body->kernel->sites, span->addr, span->end) {
			enum table_id id = site_table(body->kernel, site)->id;

			if (site->field == FIELD_SITE &&
			    (id == TABLE_STATIC_KEYS ||
			     (id == TABLE_ALTERNATIVES &&
			      !replacement_can_move(body->kernel, site))))
				return false;
		}
	}
	return true;
}

/* The table is sorted again, which neither a relative handler nor a second entry survives. */
static bool exception_can_move(const struct kernel *kernel, const struct site *site)
{
	const struct table *table = site_table(kernel, site);

	return kernel_site(kernel, TABLE_EXCEPTIONS, site->addr) == site &&
	       !vec_find(&kernel->functions.list, exception_handler(table, site->index));
}

/*
 * With FineIBT the boot looks for a check in the bytes before every retpoline site. Where there is
 * none, other bytes there could pass for one.
 */
static bool kcfi_can_move(const struct body *body, const struct site *site)
{
	const struct kernel *kernel = body->kernel;
	enum table_id id = site_table(kernel, site)->id;

	if (id == TABLE_CFI_TRAPS)
		return body_kcfi_window(body, site->addr).addr;
	return id != TABLE_RETPOLINE_SITES || !kernel->tables.at[TABLE_CFI_SITES].count ||
	       kernel_site(kernel, TABLE_CFI_TRAPS, site->addr - 2);
}

/* `sti; jmp; cli` lets an interrupt in, and would not without the jump. */
static bool opens_interrupt_window(const struct body *body, const struct insn *insn)
{
	const struct insn *next = body_next(body, insn);

	if (!insn_shadows_next(insn) || !next || !body_is_glue(body, next))
		return false;

	struct destination after = body_fall(body, next->addr, NULL);

	return after.kind == GOES_TO_INSN && body->insns.at[after.index].bytes[0] == OPCODE_CLI;
}

enum reason patch_obstacle(const struct body *body)
{
	const struct kernel *kernel = body->kernel;

	if (function_is_fragment(function_at(&kernel->functions, body->addr)))
		return REASON_COLD_PART;
	if (!alternatives_can_move(body))
		return REASON_ALTERNATIVES;
	vec_for_range(site, &kernel->sites, body->addr, body->end) {
		if (site_table(kernel, site)->id == TABLE_EXCEPTIONS && site->field == FIELD_SITE &&
		    !exception_can_move(kernel, site))
			return REASON_EXCEPTIONS;
		if (!kcfi_can_move(body, site))
			return REASON_KCFI;
	}
	vec_for_each(insn, &body->insns)
		if (opens_interrupt_window(body, insn))
			return REASON_IRREGULAR;
	return REASON_NONE;
}

static bool is_in_fragment(const struct kernel *kernel, uint64_t addr)
{
	const struct function *function = function_at(&kernel->functions, addr);

	return function && function_is_fragment(function);
}

/* Of an entry with a site and a target, one may be in a .cold part, which never moves. */
static bool ends_are_known(const struct body *body, const struct site *site)
{
	const struct table *table = site_table(body->kernel, site);
	uint64_t other = table_get(table, site->index, FIELD_SITE + FIELD_TARGET - site->field);

	return span_holds((struct span){ body->addr, body->end }, other) ||
	       is_in_fragment(body->kernel, other);
}

static bool key_can_move(const struct body *body, const struct site *site)
{
	const struct table *keys = site_table(body->kernel, site);
	uint64_t addr = table_get(keys, site->index, FIELD_SITE);
	uint64_t target = table_get(keys, site->index, FIELD_TARGET);
	const struct insn *own = vec_find(&body->insns, addr);
	const uint8_t *bytes = image_bytes(&body->kernel->image, addr, 5);
	struct insn insn;

	if (!bytes || !insn_decode(bytes, 5, addr, &insn) || target == body->addr ||
	    (!own && insn_covering(&body->insns, addr)))
		return false;
	return body_key_target(body, &insn) == target &&
	       (insn.len == 5 || (insn.len == 2 && own && body_holds(body, target))) &&
	       (insn.kind == INSN_NOP || insn.target == target);
}

/* Whether its encoding may change. */
static bool branches_within(const struct body *body, const struct insn *insn)
{
	return body_holds(body, body_target(body, insn));
}

static bool site_can_move(const struct body *body, const struct site *site)
{
	const struct table *table = site_table(body->kernel, site);
	const struct insn *insn = insn_covering(&body->insns, site->addr);

	if (!insn)
		return false;
	if (table->id == TABLE_STATIC_KEYS)
		return ends_are_known(body, site) && key_can_move(body, site);
	if (table->id == TABLE_EXCEPTIONS && !ends_are_known(body, site))
		return false;
	if (table->type->names_symbols || site->field == FIELD_TARGET ||
	    body_patch_at(body, site->addr))
		return true;
	if (body_key_target(body, insn) || branches_within(body, insn))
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

	if (!insn || branches_within(body, insn))
		return false;
	/* objtool leaves these where it has turned a call or a jump into a NOP. */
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
		if (!vec_find(&body->insns, entry->addr) && !body_patch_at(body, entry->addr))
			return false;
	vec_for_range(inroad, &kernel->inroads, body->addr, end)
		if (!vec_find(&body->insns, inroad->addr))
			return false;
	return true;
}

static enum reason code_obstacle(const struct body *body, uint64_t end)
{
	vec_for_each(insn, &body->insns) {
		bool branch = insn_is_direct_branch(insn);

		if (insn->target > body->addr && insn->target < end &&
		    ((!branch && !insn_takes_own_address(insn)) || insn->target >= body->end))
			return REASON_REFERENCED;
		if (branch && !branch_can_move(body, insn))
			return REASON_IRREGULAR;
	}
	if (body_has_emulate_prefix(body))
		return REASON_IRREGULAR;
	return stops_at_end(body) && metadata_can_move(body, end) ? REASON_NONE : REASON_IRREGULAR;
}

enum reason body_obstacle(const struct body *body, uint64_t room_end)
{
	if (!body->whole)
		return REASON_UNDECODABLE;

	enum reason reason = patch_obstacle(body);

	if (reason)
		return reason;
	if (has_fixed_site(body, room_end) ||
	    function_at(&body->kernel->functions, body->addr)->has_inner_symbol)
		return REASON_REFERENCED;
	return code_obstacle(body, room_end);
}
