// SPDX-License-Identifier: GPL-2.0-or-later
/* The rules that come from the way in which the kernel patches and looks up its own code. */
#include "arch/x86/thunks.h"
#include "kprof/safety/flow.h"

static bool on_boundary(const struct func *func, uint64_t addr)
{
	return addr == func->end || vec_find(&func->insns, addr);
}

/*
 * apply_reloc() in arch/x86/kernel/alternative.c does not relocate a short branch out of a
 * replacement. Such a branch counts from the site, so the code around the site must stay.
 */
static bool replacement_can_move(const struct object *kernel, const struct site *site)
{
	struct range code = site_replacement(kernel, site);
	const struct section *home = image_section_at(&kernel->image, code.addr);
	AUTO_VEC insn_vec insns = { 0 };

	if (range_size(code) && !object_decode(kernel, code, &insns))
		return false;
	vec_for_each(insn, &insns) {
		if (insn->kind == INSN_INDIRECT_JUMP ||
		    (insn->kind != INSN_CALL &&
		     thunk_target(&kernel->symtab, insn) == THUNK_RETPOLINE))
			return false;
		if (!insn_is_direct_branch(insn) || insn->target - code.addr <= range_size(code))
			continue;
		if (insn->len - insn->imm_at < 4 ||
		    image_section_at(&kernel->image, insn->target) == home)
			return false;
	}
	return true;
}

/*
 * apply_alternatives() in the same file overwrites a window as a whole, so it must hold whole
 * instructions, and no static key whose site we might encode anew.
 */
static bool alternatives_can_move(const struct func *func)
{
	vec_for_each(window, &func->windows) {
		if (!on_boundary(func, window->addr) || !on_boundary(func, window->end))
			return false;
		vec_for_range(site, &func->object->sites, window->addr, window->end) {
			enum table_id id = site_table(func->object, site)->id;

			if (site->field == FIELD_SITE &&
			    (id == TABLE_STATIC_KEYS ||
			     (id == TABLE_ALTERNATIVES &&
			      !replacement_can_move(func->object, site))))
				return false;
		}
	}
	return true;
}

/*
 * We re-sort __ex_table. That breaks the self-relative handlers of ex_fixup_handler() in
 * arch/x86/mm/extable.c (up to Linux 5.15), and it may swap two entries for one address, of which
 * search_extable() in lib/extable.c finds only one.
 */
static bool exception_can_move(const struct object *kernel, const struct site *site)
{
	const struct table *table = site_table(kernel, site);

	return object_site(kernel, TABLE_EXCEPTIONS, site->addr) == site &&
	       !vec_find(&kernel->symtab.functions, exception_handler(table, site->index));
}

/*
 * With FineIBT, cfi_rewrite_callers() in arch/x86/kernel/alternative.c looks for a kCFI check in
 * the bytes before every retpoline site. Where a site has no check, the bytes that a new order puts
 * there could be mistaken for one.
 */
static bool kcfi_can_move(const struct func *func, const struct site *site)
{
	const struct object *kernel = func->object;
	enum table_id id = site_table(kernel, site)->id;

	if (id == TABLE_CFI_TRAPS)
		return kcfi_window(func, site->addr).addr;
	return id != TABLE_RETPOLINE_SITES || !kernel->tables.at[TABLE_CFI_SITES].count ||
	       object_site(kernel, TABLE_CFI_TRAPS, site->addr - KCFI_TRAP_SIZE);
}

/* `sti; jmp; cli` lets an interrupt in after the jump. Without the jump, none would get in. */
static bool opens_interrupt_window(const struct func *func, const struct insn *insn)
{
	const struct insn *next = func_next(func, insn);

	if (!insn_shadows_next(insn) || !next || !is_internal_jump(func, next))
		return false;

	const struct insn *after = skip_internal_jumps(func, next->addr);

	return after && insn_is_cli(after);
}

enum skip_reason patching_skip_reason(const struct func *func)
{
	const struct object *kernel = func->object;

	if (!alternatives_can_move(func))
		return SKIP_ALTERNATIVES;
	vec_for_range(site, &kernel->sites, func->addr, func->end) {
		if (site_table(kernel, site)->id == TABLE_EXCEPTIONS && site->field == FIELD_SITE &&
		    !exception_can_move(kernel, site))
			return SKIP_EXCEPTIONS;
		if (!kcfi_can_move(func, site))
			return SKIP_KCFI;
	}
	vec_for_each(insn, &func->insns)
		if (opens_interrupt_window(func, insn))
			return SKIP_IRREGULAR;
	return SKIP_NONE;
}
