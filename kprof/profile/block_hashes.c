// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/block_hashes.h"

#include "arch/x86/signature.h"
#include "arch/x86/thunks.h"
#include "lib/base/lines.h"

#define FORK 0x7f0f /* stands for the operation of a static key or a feature test */

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* The hash ignores a clone's suffix and a retpoline's register, which change between builds.
 * It does not tell the stubs of a PLT apart. */
static uint64_t hash_callee(const struct func *func, uint64_t addr)
{
	const struct symbol *callee = object_callee_at(func->object, addr);
	const char *name = callee && !ends_with(callee->name, PLT_SUFFIX) ? callee->name : "";
	uint64_t hash = 1;

	if (starts_with(name, INDIRECT_THUNK_PREFIX))
		name = INDIRECT_THUNK_PREFIX;
	for (; *name && *name != '.'; name++)
		hash = mix(hash, (unsigned char)*name);
	return hash;
}

static bool is_fork(const struct func *func, const struct insn *insn)
{
	return func_patches(func, insn) & (PATCH_STATIC_KEY | PATCH_FEATURE);
}

/*
 * We add the instructions' hashes, so that the order in which the compiler put them does not
 * matter. Both halves of a locked instruction are left out.
 */
static void hash_block(struct hashed_block *block, const struct func *func,
		       const struct insn *first, const struct insn *last)
{
	uint64_t strict = 0, loose = 0;

	for (const struct insn *insn = first; insn <= last; insn++) {
		bool direct = insn_is_direct_branch(insn), fork = is_fork(func, insn);
		bool leaves = direct && !fork && !func_holds(func, insn->target);

		block->traps |= insn->kind == INSN_UD;
		block->switches |= insn->kind == INSN_INDIRECT_JUMP;
		block->calls |= insn_is_call(insn);
		if (!fork && (insn->kind == INSN_NOP || insn->kind == INSN_INT3 ||
			      (insn->kind == INSN_JUMP && !leaves) ||
			      (insn->len == 1 && insn->bytes[0] == OPCODE_LOCK) || !insn->disp_at))
			continue;

		uint64_t operation = fork ? FORK : insn_operation(insn);
		uint64_t hash = mix(operation + 1, leaves ? hash_callee(func, insn->target) : 0);

		loose += operation == OPERATION_MOVE ? 0 : hash;
		if (!direct && !fork)
			hash = mix(mix(hash, insn_member_offset(insn)), insn_small_immediate(insn));
		strict += hash;
	}
	block->strict = strict ? mix(strict, 0) % UINT16_MAX + 1 : 0;
	block->loose = mix(loose, 0);
}

static void add_successor(struct hashed_block *block, const struct func *func,
			  const struct insn *from, uint64_t to)
{
	const struct basic_block *next = vec_find(&func->blocks, to);

	block->source[block->ways] = from->addr - func->addr;
	block->next[block->ways++] = next ? (uint32_t)(next - func->blocks.at) : NO_BLOCK;
}

static bool is_two_way(const struct func *func, const struct insn *insn)
{
	return insn_is_conditional(insn) || is_fork(func, insn);
}

static void find_successors(struct hashed_block *block, const struct func *func,
			    const struct insn *first, const struct insn *last)
{
	const struct insn *branch = last > first && is_two_way(func, last - 1) ? last - 1 : last;
	bool two_way = is_two_way(func, branch);
	bool inverse = (branch->condition & 1) || (branch->kind == INSN_JUMP &&
						   (func_patches(func, branch) & PATCH_STATIC_KEY));

	if (two_way && !inverse)
		add_successor(block, func, branch, patched_jump_target(func->object, branch));
	if (last->kind == INSN_JUMP && !is_fork(func, last))
		add_successor(block, func, last, last->target);
	else if (two_way || insn_falls_through(last))
		add_successor(block, func, last, insn_end(last));
	if (two_way && inverse)
		add_successor(block, func, branch, patched_jump_target(func->object, branch));
}

void block_hashes_of(struct block_hashes *hashes, const struct func *func)
{
	const struct insn *first = func->insns.at;

	hashes->blocks.len = 0;
	hashes->size = func->symbol->size;
	vec_for_each(basic, &func->blocks) {
		struct hashed_block block = { .offset = basic->addr - func->addr };

		hash_block(&block, func, first, basic->last);
		find_successors(&block, func, first, basic->last);
		vec_push(&hashes->blocks, block);
		first = basic->last + 1;
	}
}

typedef VEC(char) char_vec;

/* Several times faster than printf(), which would take most of the time. @sign may be NUL. */
static void put_hex(char_vec *text, char sign, uint64_t value, int digits)
{
	while (digits < 16 && value >> 4 * digits)
		digits++;
	vec_reserve(text, 17);
	if (sign)
		text->at[text->len++] = sign;
	while (digits--)
		text->at[text->len++] = "0123456789abcdef"[value >> 4 * digits & 15];
}

char *block_hashes_text(const struct func *func)
{
	CLEANUP(block_hashes_deinit) struct block_hashes hashes = { 0 };
	char_vec text = { 0 };

	if (!func->decoded)
		return NULL;
	block_hashes_of(&hashes, func);
	for (size_t i = 0; i < hashes.blocks.len; i++) {
		const struct hashed_block *block = &hashes.blocks.at[i];
		uint64_t end = i + 1 < hashes.blocks.len ? block[1].offset : hashes.size;

		put_hex(&text, i ? ' ' : '\0', end - block->offset, 1);
		if (block->strict)
			put_hex(&text, ':', (uint32_t)block->strict << 16 | block->loose, 8);
		for (int way = 0; way < block->ways; way++) {
			size_t next = block->next[way];

			if (next == NO_BLOCK)
				vec_push(&text, '.');
			else
				put_hex(&text, next < i ? '-' : '+', next < i ? i - next : next - i,
					1);
		}
	}
	vec_push(&text, '\0');
	return text.at;
}

static bool take_hex(const char **text, uint32_t *value)
{
	const char *start = *text;

	for (*value = 0; digit_values[(unsigned char)**text] - 1U < 16 && *text - start < 8;)
		*value = *value << 4 | (digit_values[(unsigned char)*(*text)++] - 1);
	return *text > start;
}

static bool take_block(const char **text, struct block_hashes *hashes)
{
	struct hashed_block block = { .offset = hashes->size };
	uint32_t size, both = 0, index = hashes->blocks.len;

	if (!take_hex(text, &size) || !size)
		return false;
	if (**text == ':' && (++*text, !take_hex(text, &both)))
		return false;
	block.strict = both >> 16;
	block.loose = both;
	while (**text && **text != ' ') {
		char sign = *(*text)++;
		uint32_t distance = 0;

		if (block.ways == 2 || !strchr("+-.", sign) ||
		    (sign != '.' && !take_hex(text, &distance)))
			return false;
		block.next[block.ways++] = sign == '.' ? NO_BLOCK :
					   sign == '+' ? index + distance :
							 index - distance;
	}
	hashes->size += size;
	vec_push(&hashes->blocks, block);
	return true;
}

bool block_hashes_parse(struct block_hashes *hashes, const char *text, uint64_t size)
{
	hashes->blocks.len = hashes->size = 0;
	do {
		if (!take_block(&text, hashes))
			return false;
	} while (*text++);
	vec_for_each(block, &hashes->blocks)
		for (int way = 0; way < block->ways; way++)
			if (block->next[way] != NO_BLOCK && block->next[way] >= hashes->blocks.len)
				return false;
	return hashes->size == size;
}

void block_hashes_deinit(struct block_hashes *hashes)
{
	vec_free(&hashes->blocks);
}

uint32_t block_hashes_find(const struct block_hashes *hashes, uint64_t offset)
{
	if (offset >= hashes->size)
		return NO_BLOCK;
	return vec_floor(&hashes->blocks, offset) - hashes->blocks.at;
}
