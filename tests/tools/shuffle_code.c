// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * shuffle_code IN OUT SEED [stale]: moves the code of any program about, far more wildly than
 * `optimize` does, and updates its DWARF unless told not to. Functions shrink and grow into their
 * padding. In a linked file they are split into the symbol `reserved_text`. In a relocatable file
 * most move to a new section, and some leave a cold part behind. The result is for reading and
 * linking, not for running: branches are not aimed again.
 */
#include "arch/x86/insn.h"
#include "arch/x86/relocs.h"
#include "kprof/debug/debug.h"
#include "kprof/object/placement.h"
#include "kprof/rewrite/rewrite.h"
#include "lib/base/output.h"
#include "lib/elf/symtab.h"
#include "tests/tools/mutants.h"

/* The new section has this much space for each byte of the file's code. */
#define HOT_CAPACITY 3

struct chunk {
	uint64_t rank;
	size_t first, end;
};

struct shuffler {
	struct mutants dice;
	struct image image;
	struct editor editor;
	struct addr_map map;
	insn_vec insns;
	struct range unused; /* what is still free of the reserved text, or of the new section */
};

static struct move move_for(struct shuffler *shuffler, const struct symbol *function,
			    const struct insn *insn)
{
	struct move move = { .old_addr = insn->addr,
			     .old_length = insn->len,
			     .new_length = insn->len };
	uint64_t target = insn->target - function->addr;

	if (insn->addr == function->addr)
		return move;
	if (insn->kind == INSN_COND_JUMP) {
		move.kind = MOVE_BRANCH;
		move.new_length = pick(&shuffler->dice, 2) ? 2 : 6;
	} else if (insn->kind == INSN_NOP || (insn->kind == INSN_JUMP && target < function->size)) {
		move.kind = MOVE_REMOVED;
		move.new_length = 0;
		move.old_target = insn->kind == INSN_JUMP && target ? insn->target : 0;
	}
	return move;
}

/* Unless @cold is 0, about half of the chunks go there. */
static void lay_out(struct shuffler *shuffler, const struct symbol *function,
		    struct moved_func *moved, uint64_t cold)
{
	const insn_vec *insns = &shuffler->insns;
	AUTO_VEC VEC(struct chunk) chunks = { 0 };
	AUTO_VEC VEC(struct move) removed = { 0 };

	for (size_t i = 0; i < insns->len; i = vec_last(&chunks)->end) {
		size_t end = i + 1 + pick(&shuffler->dice, 6);

		vec_push(&chunks, (struct chunk){ i ? 1 + pick(&shuffler->dice, 1000) : 0, i,
						  MIN(end, insns->len) });
	}
	vec_sort_by_key(&chunks);
	vec_for_each(chunk, &chunks) {
		if (cold && chunk->rank > 500 && !moved->cold.addr)
			moved->cold = (struct range){ cold, cold };
		for (size_t i = chunk->first; i < chunk->end; i++) {
			struct move move = move_for(shuffler, function, &insns->at[i]);

			if (move.kind == MOVE_REMOVED)
				vec_push(&removed, move);
			else
				moved_func_add(moved, move);
		}
		if (chunk->end < insns->len && !pick(&shuffler->dice, 4))
			moved_func_add(moved, (struct move){ .kind = MOVE_ADDED,
							     .old_addr = insns->at[chunk->end].addr,
							     .new_length = 2 });
	}
	vec_for_each(move, &removed)
		moved_func_add(moved, *move);
}

static void copy_code(struct shuffler *shuffler, const struct moved_func *moved)
{
	memset(editor_at(&shuffler->editor, moved->addr), OPCODE_INT3, moved->old_size);
	vec_for_each(move, &moved->moves) {
		const void *bytes = image_bytes(&shuffler->image, move->old_addr, 1);

		if (move->kind == MOVE_ADDED)
			bytes = "\xeb\0";
		else if (move->kind == MOVE_BRANCH)
			bytes = move->new_length == 2 ? "\x74\0" : "\x0f\x84\0\0\0\0";
		if (move->new_length)
			memcpy(editor_at(&shuffler->editor, move->new_addr), bytes,
			       move->new_length);
	}
}

static bool is_relocatable(const struct shuffler *shuffler)
{
	return shuffler->image.type == ET_REL;
}

/* Tries one layout. One part of the function may take the old place, and one the free space. */
static bool try_layout(struct shuffler *shuffler, const struct symbol *function,
		       struct moved_func *moved)
{
	bool leaves = is_relocatable(shuffler) && pick(&shuffler->dice, 4);
	uint64_t cold = 0;

	if (leaves) {
		moved->hot.addr = moved->hot.end = shuffler->unused.addr;
		cold = pick(&shuffler->dice, 2) ? function->addr : 0;
	} else if (!is_relocatable(shuffler) && shuffler->unused.addr &&
		   !pick(&shuffler->dice, 3)) {
		cold = shuffler->unused.addr;
	}
	lay_out(shuffler, function, moved, cold);

	uint64_t stays = range_size(leaves ? moved->cold : moved->hot);
	uint64_t goes = range_size(leaves ? moved->hot : moved->cold);

	if (stays > function->max_size || goes > range_size(shuffler->unused) ||
	    (moved->cold.addr && !range_size(moved->cold)))
		return false;
	shuffler->unused.addr += goes;
	return true;
}

static void move_symbol(struct shuffler *shuffler, const struct symbol *function,
			const struct moved_func *moved)
{
	AUTO_FREE char *cold_name = xasprintf("%s.cold", function->name);
	struct symbol changed = *function;

	changed.addr = moved->hot.addr;
	changed.size = range_size(moved->hot);
	editor_set_symbol(&shuffler->editor, &shuffler->image.symbols.at[function->index],
			  &changed);
	if (moved->cold.addr)
		editor_add_function(&shuffler->editor, cold_name, moved->cold);
}

static void shuffle(struct shuffler *shuffler, const struct symbol *function)
{
	for (int attempt = 0; attempt < 8; attempt++) {
		struct moved_func moved = moved_func_at(function->addr, function->size);

		if (try_layout(shuffler, function, &moved)) {
			copy_code(shuffler, &moved);
			if (is_relocatable(shuffler))
				move_symbol(shuffler, function, &moved);
			vec_push(&shuffler->map.funcs, moved);
			return;
		}
		vec_free(&moved.moves);
	}
}

static void add_hot_section(struct shuffler *shuffler)
{
	uint64_t addr = image_free_address(&shuffler->image), size = 0;

	vec_for_each(section, &shuffler->image.sections)
		size += section_is_code(section) ? HOT_CAPACITY * section->size : 0;

	AUTO_FREE uint8_t *traps = memset(xcalloc(size, 1), OPCODE_INT3, size);

	editor_add_code(&shuffler->editor, HOT_TEXT_SECTION, addr, 16, traps, size);
	shuffler->unused = (struct range){ addr, addr + size };
}

static void shuffle_all(struct shuffler *shuffler)
{
	CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
	const struct symbol *reserved = image_symbol(&shuffler->image, "reserved_text");

	if (is_relocatable(shuffler))
		add_hot_section(shuffler);
	else if (reserved)
		shuffler->unused = symbol_range(reserved);
	symtab_init(&symtab, &shuffler->image);
	vec_for_each(function, &symtab.functions) {
		const uint8_t *code = image_bytes(&shuffler->image, function->addr, function->size);

		if (code && function->sized && (!reserved || function->addr < reserved->addr) &&
		    !function_is_fragment(function) && !function_is_prefix(function) &&
		    pick(&shuffler->dice, 8) &&
		    insns_decode(code, function->size, function->addr, &shuffler->insns))
			shuffle(shuffler, function);
	}
	vec_free(&shuffler->insns);
	addr_map_index(&shuffler->map);
}

/* The relocations of copied instructions go with them. Those of rewritten branches are dropped. */
static struct error *move_relocs(struct shuffler *shuffler)
{
	struct editor *editor = &shuffler->editor;
	AUTO_VEC reloc_vec all = { 0 };
	reloc_vec *list;

	vec_for_each(section, &shuffler->image.sections) {
		if (!section_is_code(section))
			continue;
		TRY(editor_relocs(editor, section - shuffler->image.sections.at, &list));
		vec_for_each(reloc, list)
			vec_push(&all, *reloc);
		list->len = 0;
	}
	vec_for_each(reloc, &all) {
		const struct move_ref *ref = addr_map_find_old(&shuffler->map, reloc->addr);

		if (ref && ref->move->kind != MOVE_COPY)
			continue;
		reloc->addr = addr_map_to_new(&shuffler->map, reloc->addr);
		memset(editor_at(editor, reloc->addr), 0, reloc_width(reloc));
		TRY(editor_relocs(editor, editor_section_at(editor, reloc->addr), &list));
		vec_push(list, *reloc);
	}
	return NULL;
}

static struct error *store_moves(struct shuffler *shuffler)
{
	AUTO_VEC byte_vec stored = { 0 };
	AUTO_VEC u64_vec fields = { 0 };

	if (is_relocatable(shuffler)) {
		TRY(move_relocs(shuffler));
		return relink_store_map(&shuffler->editor, &shuffler->map);
	}
	addr_map_encode_relocatable(&shuffler->map, &stored, &fields);
	editor_add_section(&shuffler->editor, CODE_MAP_SECTION, stored.at, stored.len);
	return NULL;
}

static struct error *run(int argc, char **argv, struct shuffler *shuffler)
{
	CLEANUP(findings_deinit) findings stale = { 0 };
	struct editor *editor = &shuffler->editor;

	if (argc != 4 && argc != 5)
		return error_failed("usage: shuffle_code IN OUT SEED [stale]");
	shuffler->dice.random = strtoull(argv[3], NULL, 0);
	TRY(image_open(&shuffler->image, argv[1]));
	if (is_relocatable(shuffler))
		TRY(module_place(&shuffler->image, PLACE_APART));
	TRY(editor_init(editor, &shuffler->image));
	shuffle_all(shuffler);
	TRY(store_moves(shuffler));
	if (argc == 4)
		TRY(debug_update(editor, &shuffler->map, &stale));
	vec_for_each(finding, &stale)
		fprintf(stderr, "%s: %s\n", finding->rule, finding->message);
	TRY(editor_finish(editor));
	return file_write(argv[2], 0777, editor->bytes.at, editor->bytes.len);
}

int main(int argc, char **argv)
{
	struct shuffler shuffler = { 0 };
	struct error *error = run(argc, argv, &shuffler);
	int status = error ? error->kind : 0;

	if (error)
		fprintf(stderr, "%s\n%s\n", error->message, error->remedy ? error->remedy : "");
	error_free(error);
	addr_map_deinit(&shuffler.map);
	editor_deinit(&shuffler.editor);
	image_close(&shuffler.image);
	return status;
}
