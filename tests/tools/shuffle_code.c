// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * shuffle_code IN OUT SEED [stale]: moves the code of any program about, far more wildly than
 * `optimize` does, and updates its DWARF unless told not to. Functions shrink, grow into their
 * padding, and are split into the symbol `reserved_text`. The result is for reading: branches are
 * not aimed again.
 */
#include "arch/x86/insn.h"
#include "kprof/debug/debug.h"
#include "lib/base/output.h"
#include "lib/elf/symtab.h"
#include "tests/tools/mutants.h"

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
	uint64_t reserved, reserved_end;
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

/* With @split, about half of the chunks go to the reserved text. */
static void lay_out(struct shuffler *shuffler, const struct symbol *function,
		    struct moved_func *moved, bool split)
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
		if (split && chunk->rank > 500 && !moved->cold.addr)
			moved->cold = (struct range){ shuffler->reserved, shuffler->reserved };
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

static void write_code(struct shuffler *shuffler, const struct moved_func *moved)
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

static void shuffle(struct shuffler *shuffler, const struct symbol *function)
{
	for (int attempt = 0; attempt < 8; attempt++) {
		struct moved_func moved = moved_func_at(function->addr, function->size);

		lay_out(shuffler, function, &moved,
			shuffler->reserved && !pick(&shuffler->dice, 3));
		if (range_size(moved.hot) <= function->max_size &&
		    !moved.cold.addr == !range_size(moved.cold) &&
		    range_size(moved.cold) <= shuffler->reserved_end - shuffler->reserved) {
			shuffler->reserved += range_size(moved.cold);
			write_code(shuffler, &moved);
			vec_push(&shuffler->map.funcs, moved);
			return;
		}
		vec_free(&moved.moves);
	}
}

static void shuffle_all(struct shuffler *shuffler)
{
	CLEANUP(symtab_deinit) struct symtab symtab = { 0 };
	const struct symbol *reserved = image_symbol(&shuffler->image, "reserved_text");

	if (reserved) {
		shuffler->reserved = reserved->addr;
		shuffler->reserved_end = reserved->addr + reserved->size;
	}
	symtab_init(&symtab, &shuffler->image);
	vec_for_each(function, &symtab.functions) {
		const uint8_t *code = image_bytes(&shuffler->image, function->addr, function->size);

		if (code && function->sized && (!reserved || function->addr < reserved->addr) &&
		    !function_is_fragment(function) && pick(&shuffler->dice, 8) &&
		    insns_decode(code, function->size, function->addr, &shuffler->insns))
			shuffle(shuffler, function);
	}
	vec_free(&shuffler->insns);
}

static struct error *run(int argc, char **argv, struct shuffler *shuffler)
{
	CLEANUP(findings_deinit) findings stale = { 0 };
	AUTO_VEC byte_vec stored = { 0 };
	struct editor *editor = &shuffler->editor;

	if (argc != 4 && argc != 5)
		return error_failed("usage: shuffle_code IN OUT SEED [stale]");
	shuffler->dice.random = strtoull(argv[3], NULL, 0);
	TRY(image_open(&shuffler->image, argv[1]));
	TRY(editor_init(editor, &shuffler->image));
	shuffle_all(shuffler);
	addr_map_index(&shuffler->map);
	addr_map_encode(&shuffler->map, &stored);
	editor_add_section(editor, CODE_MAP_SECTION, stored.at, stored.len);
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
