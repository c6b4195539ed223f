// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * moved_instructions BEFORE AFTER: prints OLD NEW OLD_LENGTH NEW_LENGTH for each instruction of the
 * rewritten functions. A new jump has its target for OLD, and an OLD_LENGTH of 0.
 *
 * The stored code map proposes the pairs, and both files are disassembled to confirm each one.
 * Nothing of kprof/debug/ is used.
 *
 * For relocatable files, both columns use the addresses that module_place() gives to the sections
 * of AFTER. A section has the same index in both files.
 */
#include "arch/x86/insn.h"
#include "kprof/object/object.h"
#include "kprof/object/placement.h"
#include "tests/tools/mutants.h"

static struct insn decode(const struct image *image, uint64_t addr)
{
	const struct section *section = image_section_at(image, addr);
	struct insn insn = { 0 };

	if (!section || !insn_decode(image_bytes(image, addr, 1),
				     section->addr + section->size - addr, addr, &insn))
		must(error_failed("%s: no instruction at 0x%" PRIx64, image->path, addr));
	return insn;
}

/* How many bytes must match: not a displacement of 32 bits, nor an immediate that is an address. */
static size_t stable_length(const struct image *before, const struct insn *old)
{
	size_t opcode = old->len - sizeof(int32_t);

	if (old->imm_at - old->disp_at == sizeof(int32_t))
		return old->disp_at;
	if (old->len - old->imm_at == sizeof(uint64_t) &&
	    image_section_at(before, load_u64(old->bytes + old->imm_at)))
		return old->imm_at;
	if (old->len > sizeof(int32_t) && (image_is_code(before, load_s32(old->bytes + opcode)) ||
					   load_s32(old->bytes + opcode) >= KERNEL_BASE))
		return opcode;
	return old->len;
}

static bool is_same(const struct image *before, const struct insn *old, const struct insn *new,
		    enum move_kind kind)
{
	if (kind != MOVE_COPY || insn_is_direct_branch(old))
		return old->kind == new->kind;
	return old->bytes && new->bytes && old->len == new->len &&
	       !memcmp(old->bytes, new->bytes, stable_length(before, old));
}

static void print_move(const struct image *before, const struct image *after,
		       const struct move *move)
{
	for (uint32_t at = 0; at < move->new_length;) {
		struct insn old = decode(before, move->old_addr + at);
		struct insn new = decode(after, move->new_addr + at);
		bool added = move->kind == MOVE_ADDED;

		if (added ? new.kind != INSN_JUMP : !is_same(before, &old, &new, move->kind))
			must(error_failed("0x%" PRIx64 " is not the instruction from 0x%" PRIx64,
					  new.addr, old.addr));
		printf("0x%" PRIx64 " 0x%" PRIx64 " %d %d\n", old.addr, new.addr,
		       added ? 0 : old.len, new.len);
		at += new.len;
	}
}

/* The code is not relocated, so its relocated fields are zero in both files. */
static void place_like(struct image *image, const struct image *placed)
{
	for (size_t i = 0; i < MIN(image->sections.len, placed->sections.len); i++)
		image->sections.at[i].addr = placed->sections.at[i].addr;
	image_index_sections(image);
}

int main(int argc, char **argv)
{
	CLEANUP(image_close) struct image before = { 0 };
	CLEANUP(image_close) struct image after = { 0 };
	CLEANUP(image_close) struct image placed = { 0 };
	CLEANUP(addr_map_deinit) struct addr_map map = { 0 };

	if (argc != 3)
		must(error_failed("usage: moved_instructions BEFORE AFTER"));
	must(image_open(&before, argv[1]));
	must(image_open(&after, argv[2]));
	must(image_open(&placed, argv[2]));
	if (placed.type == ET_REL) {
		must(module_place(&placed, PLACE_APART));
		place_like(&before, &placed);
		place_like(&after, &placed);
	}

	const struct section *section = code_map_section(&placed);

	must(section ? addr_map_decode(&map, section->data, section->size) :
		       error_failed("%s: no code map", argv[2]));
	addr_map_rebase(&map, &before, &after);
	vec_for_each(function, &map.funcs)
		vec_for_each(move, &function->moves)
			print_move(&before, &after, move);
	return 0;
}
