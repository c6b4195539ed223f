// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/func.h"

#include "arch/x86/hash.h"

/* Nested alternatives overlap, and become one window. */
static void find_windows(struct func *func, struct range range)
{
	vec_for_range(site, &func->object->sites, range.addr, range.end) {
		struct range *last = func->windows.len ? vec_last(&func->windows) : NULL;
		uint64_t end = site->addr + site->window;

		if (last && site->addr < last->end)
			last->end = MAX(last->end, end);
		else if (site->window)
			vec_push(&func->windows, (struct range){ site->addr, end });
	}
}

void func_load(struct func *func, const struct object *object, const struct symbol *symbol)
{
	struct range range = symbol_range(symbol);

	func->object = object;
	func->symbol = symbol;
	func->addr = range.addr;
	func->end = range.end;
	func->ranges.len = func->windows.len = func->blocks.len = func->patches.len = 0;
	vec_push(&func->ranges, range);
	func->decoded = object_decode(object, range, &func->insns);
	find_windows(func, range);
}

void func_add_range(struct func *func, struct range range)
{
	AUTO_VEC insn_vec insns = { 0 };

	vec_push(&func->ranges, range);
	func->decoded &= object_decode(func->object, range, &insns);
	vec_for_each(insn, &insns)
		vec_push(&func->insns, *insn);
	func->windows.len = 0;
	vec_sort_by_key(&func->ranges);
	vec_sort_by_key(&func->insns);
	vec_for_each(part, &func->ranges)
		find_windows(func, *part);
}

void func_deinit(struct func *func)
{
	vec_free(&func->ranges);
	vec_free(&func->insns);
	vec_free(&func->windows);
	vec_free(&func->blocks);
	vec_free(&func->patches);
}

/* Restored code has other padding than the original, so its hash comes from the code map. */
uint64_t func_hash(const struct func *func)
{
	const struct object *object = func->object;
	const struct moved_func *moved =
		object->is_restored ? addr_map_func(&object->map, func->addr) : NULL;

	return moved ? moved->old_hash : code_hash(&func->insns, func->end - func->addr);
}

const struct insn *func_next(const struct func *func, const struct insn *insn)
{
	return insn != vec_last(&func->insns) && insn[1].addr == insn_end(insn) ? insn + 1 : NULL;
}

const struct range *func_window_at(const struct func *func, uint64_t addr)
{
	const struct range *window = vec_floor(&func->windows, addr);

	return window && addr < window->end ? window : NULL;
}

uint64_t func_key_target(const struct func *func, const struct insn *insn)
{
	if (insn->kind != INSN_NOP && insn->kind != INSN_JUMP)
		return 0;

	const struct site *site = object_site(func->object, TABLE_STATIC_KEYS, insn->addr);

	return site ? site_target(site) : 0;
}

uint64_t func_jump_target(const struct func *func, const struct insn *insn)
{
	uint64_t key_target = func_key_target(func, insn);

	return key_target ? key_target : insn_jump_target(insn);
}

bool func_continues(const struct func *func, const struct insn *insn)
{
	return insn_falls_through(insn) || func_key_target(func, insn) ||
	       func_window_at(func, insn->addr);
}
