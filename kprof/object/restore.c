// SPDX-License-Identifier: GPL-2.0-or-later
/* Rebuilds the code that a kernel had before kprof rewrote it, from its code map. */
#include "arch/x86/encode.h"
#include "kprof/object/note.h"
#include "kprof/object/object.h"
#include "lib/base/cursor.h"

/* A short branch in a copy stays within that copy, so only the long ones need a new distance, as
 * operands that are relative to RIP do. */
static void restore_copy(const struct addr_map *map, const struct move *move, const insn_vec *insns,
			 uint8_t *code)
{
	vec_for_each(insn, insns) {
		uint64_t end = insn_end(insn) - move->new_addr;

		memcpy(code + end - insn->len, insn->bytes, insn->len);
		if (insn_is_direct_branch(insn) && insn->len - insn->imm_at == 4)
			store_u32(code + end - 4,
				  addr_map_to_old(map, insn->target) - (move->old_addr + end));
		if (insn->rip_relative)
			store_u32(code + end - insn->len + insn->disp_at,
				  addr_map_to_old(map, insn_end(insn) + load_s32(insn->bytes +
										 insn->disp_at)) -
					  (move->old_addr + end));
	}
}

static bool restore_branch(const struct addr_map *map, const struct moved_func *func,
			   const struct move *move, const struct insn *insn, uint8_t *code)
{
	const struct move_ref *at_target = addr_map_find_new(map, insn->target);
	bool internal = at_target && at_target->func == func && move->old_target;
	uint64_t target = internal ? move->old_target : addr_map_to_old(map, insn->target);
	int condition = insn->condition ^ (move->kind == MOVE_INVERTED);

	if (insn->kind == INSN_NOP) {
		encode_nop(code, move->old_length);
		return true;
	}
	return encode_jump(code, move->old_length,
			   insn->kind == INSN_COND_JUMP ? condition : UNCONDITIONAL,
			   target - move_old_end(move));
}

/* @insns is scratch space. */
static bool restore_move(const struct object *object, const struct moved_func *func,
			 const struct move *move, insn_vec *insns)
{
	uint8_t *code = func->old_code + (move->old_addr - func->addr);

	if (move->kind == MOVE_ADDED)
		return true;
	if (!move->old_length)
		return false;
	if (move->kind == MOVE_REMOVED && move->old_target)
		return encode_jump(code, move->old_length, UNCONDITIONAL,
				   move->old_target - move_old_end(move));
	if (move->kind == MOVE_REMOVED) {
		encode_nop(code, move->old_length);
		return true;
	}
	if (!move->new_length ||
	    !object_decode(object, (struct range){ move->new_addr, move_new_end(move) }, insns))
		return false;
	if (move->kind != MOVE_COPY)
		return restore_branch(&object->map, func, move, insns->at, code);
	restore_copy(&object->map, move, insns, code);
	return true;
}

/* Puts the symbols of a function that moved back at its old place, and hides its cold part's. */
static void move_symbols_back(struct object *object, const struct moved_func *func)
{
	struct image *image = &object->image;
	const struct section *home = image_section_at(image, func->addr);
	uint64_t end = func->is_prefix ? func->hot.end : func->hot.addr + 1;

	vec_for_range(ref, &object->symtab.by_addr, func->cold.addr, func->cold.end)
		image->symbols.at[ref->symbol->index].name = "";
	vec_for_range(ref, &object->symtab.by_addr, func->hot.addr, end) {
		struct symbol *symbol = &image->symbols.at[ref->symbol->index];

		symbol->addr = func->addr + (ref->addr - func->hot.addr);
		symbol->section = home ? home - image->sections.at : SHN_UNDEF;
		if (!func->is_prefix && symbol->size == range_size(func->hot))
			symbol->size = func->old_size;
	}
}

static void restore_symbols(struct object *object)
{
	if (!addr_map_has_moved_funcs(&object->map))
		return;
	vec_for_each(func, &object->map.funcs)
		if (func->hot.addr != func->addr)
			move_symbols_back(object, func);
	symtab_deinit(&object->symtab);
	object_load_symtab(object);
}

static bool restore_func(struct object *object, struct moved_func *func, insn_vec *insns)
{
	struct symbol *symbol = vec_find(&object->symtab.functions, func->addr);

	if (!func->old_size || !image_bytes(&object->image, func->addr, func->old_size))
		return false;
	if (!func->is_prefix) {
		if (!symbol || func->old_size > symbol->max_size)
			return false;
		symbol->size = func->old_size;
		vec_for_range(alias, &object->symtab.by_addr, func->addr, func->addr + 1)
			if (alias->symbol->size)
				object->image.symbols.at[alias->symbol->index].size =
					func->old_size;
	}
	func->old_code = xcalloc(func->old_size, 1);
	vec_for_each(move, &func->moves)
		if (!restore_move(object, func, move, insns))
			return false;
	return true;
}

/* A static key may have led to a jump that was removed. Its site's move remembers that jump. */
static void restore_sites(struct object *object)
{
	const struct addr_map *map = &object->map;

	vec_for_each(site, &object->sites) {
		const struct move_ref *ref = addr_map_find_new(map, site->addr);
		bool is_key = site->table == TABLE_STATIC_KEYS && site->field == FIELD_SITE;

		site->addr = addr_map_to_old(map, site->addr);
		if (is_key && ref && ref->move->old_target)
			site->other = ref->move->old_target;
		else if (site->other)
			site->other = addr_map_to_old(map, site->other);
	}
	vec_sort_by_key(&object->sites);
}

/* Without its map, the kernel's new code would pass for the compiler's. */
static struct error *require_unoptimized(const struct image *image)
{
	CLEANUP(note_deinit) struct note note = { 0 };

	TRY(note_from_image(&note, image));
	if (note.state != NOTE_FILLED || !note.functions)
		return NULL;
	return error_remedy(
		error_refused("%s: was optimised, and its code map has been stripped", image->path),
		CODE_MAP_REMEDY);
}

struct error *object_restore(struct object *object)
{
	AUTO_VEC insn_vec insns = { 0 };

	TRY(addr_map_read(&object->map, &object->image));
	if (!object->map.funcs.len)
		return require_unoptimized(&object->image);
	restore_symbols(object);
	vec_for_each(func, &object->map.funcs)
		if (!restore_func(object, func, &insns))
			return error_remedy(
				error_refused("%s: " CODE_MAP_SECTION
					      " does not describe the function at 0x%" PRIx64,
					      object->image.path, func->addr),
				CODE_MAP_REMEDY);
	restore_sites(object);
	object->is_restored = true;
	return NULL;
}
