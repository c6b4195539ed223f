// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/block_hashes.h"

#include "lib/base/cursor.h"
#include "lib/base/lines.h"

/* Larger numbers may be addresses. */
#define CONSTANT_LIMIT 0x10000
#define INDIRECT_THUNK "__x86_indirect_"
#define OPCODE_MOV 0x89
#define PREFIX_GS 0x65
#define REGISTER_SP 4
#define REGISTER_BP 5
#define FORK 0x7f0f /* stands for the operation of a static key or a feature test */

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 29;
}

/* Whichever clone of a function it is, and whichever register a thunk takes. */
static uint64_t hash_callee(const struct code *code, uint64_t addr)
{
	const struct function *callee = binary_function_at(code->binary, addr);
	const char *name = callee ? callee->symbol->name : "";
	uint64_t hash = 1;

	if (starts_with(name, INDIRECT_THUNK))
		name = INDIRECT_THUNK;
	for (; *name && *name != '.'; name++)
		hash = mix(hash, (unsigned char)*name);
	return hash;
}

/* The same as a push or a pop, to a compiler. */
static bool adjusts_stack(const struct insn *insn)
{
	return insn->bytes[0] == 0x48 &&
	       (insn->bytes[insn->modrm_at] & 0xc7) == (0xc0 | REGISTER_SP);
}

/* The opcode without registers, conditions' sense, or the choice among equal encodings. */
static uint64_t operation_of(const struct insn *insn)
{
	unsigned int first = insn->bytes[insn->opcode_at];
	unsigned int group = insn->modrm_at ? insn->bytes[insn->modrm_at] >> 3 & 7 : 0;
	unsigned int last = insn->bytes[(insn->modrm_at ? insn->modrm_at : insn->disp_at) - 1];

	if (insn->kind == INSN_COND_JUMP)
		return 0x70 | (insn->condition & ~1);
	if (insn->kind == INSN_JUMP)
		return 0xe9;
	switch (first) {
	case 0x00 ... 0x0e:
	case 0x10 ... 0x3f:
		return first & 0x38;
	case 0x80 ... 0x83:
		return adjusts_stack(insn) ? OPCODE_MOV : group << 3;
	case 0x50 ... 0x5f:
	case 0x63:
	case 0x88 ... 0x8d:
	case 0xb0 ... 0xbf:
	case 0xc6 ... 0xc7:
		return OPCODE_MOV;
	case 0x84 ... 0x85:
	case 0xa8 ... 0xa9:
		return 0x84;
	case 0xf6 ... 0xf7:
		return group ? 0xf6 | group << 8 : 0x84;
	case 0xc0 ... 0xc1:
	case 0xd0 ... 0xd3:
	case 0xfe ... 0xff:
		return (first & ~1) | group << 8;
	case 0x0f:
		if ((last & 0xf6) == 0xb6)
			return OPCODE_MOV;
		return 0x0f00 | ((last & 0xf8) == 0xc8 ? 0xc8 : last);
	default:
		return first << 16 | last;
	}
}

static uint64_t small_constant(const uint8_t *bytes, size_t size)
{
	uint64_t value = size == 1 ? (uint64_t)(int8_t)*bytes : size == 4 ? load_s32(bytes) : 0;

	return value + CONSTANT_LIMIT < 2 * (uint64_t)CONSTANT_LIMIT ? value : 0;
}

/* The offset of a structure's member, as against a stack slot or a variable's address. */
static uint64_t member_offset(const struct insn *insn)
{
	if (insn->disp_at == insn->imm_at || insn->bytes[insn->modrm_at] >> 6 == 0 ||
	    memchr(insn->bytes, PREFIX_GS, insn->opcode_at))
		return 0;

	bool extended = insn->opcode_at && (insn->bytes[insn->opcode_at - 1] & 0xf1) == 0x41;
	unsigned int base = insn->bytes[insn->disp_at - 1] & 7;

	if (!extended && (base == REGISTER_SP || base == REGISTER_BP))
		return 0;
	return small_constant(insn->bytes + insn->disp_at, insn->imm_at - insn->disp_at);
}

static bool is_fork(const struct code *code, const struct insn *insn)
{
	return code_patches(code, insn) & (PATCH_STATIC_KEY | PATCH_FEATURE);
}

/* Sums, so that the order in which the compiler scheduled the instructions does not matter. */
static void hash_block(struct shape_block *block, const struct code *code, const struct insn *first,
		       const struct insn *last)
{
	uint64_t strict = 0, loose = 0;

	for (const struct insn *insn = first; insn <= last; insn++) {
		bool direct = insn_is_direct_branch(insn), fork = is_fork(code, insn);
		bool leaves = direct && !fork && !code_holds(code, insn->target);

		block->traps |= insn->kind == INSN_UD;
		block->switches |= insn->kind == INSN_INDIRECT_JUMP;
		block->calls |= insn->kind == INSN_CALL || insn->kind == INSN_INDIRECT_CALL;
		if (!fork && (insn->kind == INSN_NOP || insn->kind == INSN_INT3 ||
			      (insn->kind == INSN_JUMP && !leaves) ||
			      (insn->len == 1 && insn->bytes[0] == OPCODE_LOCK) || !insn->disp_at))
			continue;

		uint64_t operation = fork ? FORK : operation_of(insn);
		uint64_t hash = mix(operation + 1, leaves ? hash_callee(code, insn->target) : 0);

		loose += operation == OPCODE_MOV ? 0 : hash;
		if (!direct && !fork)
			hash = mix(mix(hash, member_offset(insn)),
				   small_constant(insn->bytes + insn->imm_at,
						  insn->len - insn->imm_at));
		strict += hash;
	}
	block->strict = strict ? mix(strict, 0) % UINT16_MAX + 1 : 0;
	block->loose = mix(loose, 0);
}

static void add_way(struct shape_block *block, const struct code *code, const struct insn *from,
		    uint64_t to)
{
	const struct cfg_block *next = vec_find(&code->cfg.blocks, to);

	block->source[block->ways] = from->addr - code->function->addr;
	block->next[block->ways++] = next ? (uint32_t)(next - code->cfg.blocks.at) : NO_BLOCK;
}

static bool is_two_way(const struct code *code, const struct insn *insn)
{
	return insn->kind == INSN_COND_JUMP || insn->kind == INSN_LOOP || is_fork(code, insn);
}

static void find_ways(struct shape_block *block, const struct code *code, const struct insn *first,
		      const struct insn *last)
{
	const struct insn *branch = last > first && is_two_way(code, last - 1) ? last - 1 : last;
	bool two_way = is_two_way(code, branch);
	bool inverse = (branch->condition & 1) || (branch->kind == INSN_JUMP &&
						   (code_patches(code, branch) & PATCH_STATIC_KEY));

	if (two_way && !inverse)
		add_way(block, code, branch, code_jump_target(code, branch));
	if (last->kind == INSN_JUMP && !is_fork(code, last))
		add_way(block, code, last, last->target);
	else if (two_way || insn_falls_through(last))
		add_way(block, code, last, insn_end(last));
	if (two_way && inverse)
		add_way(block, code, branch, code_jump_target(code, branch));
}

void shape_of(struct shape *shape, const struct code *code)
{
	const struct insn *first = code->cfg.insns.at;

	shape->blocks.len = 0;
	shape->size = code->function->size;
	vec_for_each(cut, &code->cfg.blocks) {
		struct shape_block block = { .offset = cut->addr - code->function->addr };

		hash_block(&block, code, first, cut->last);
		find_ways(&block, code, first, cut->last);
		vec_push(&shape->blocks, block);
		first = cut->last + 1;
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

char *shape_text(const struct code *code)
{
	CLEANUP(shape_deinit) struct shape shape = { 0 };
	char_vec text = { 0 };

	if (!code->decoded)
		return NULL;
	shape_of(&shape, code);
	for (size_t i = 0; i < shape.blocks.len; i++) {
		const struct shape_block *block = &shape.blocks.at[i];
		uint64_t end = i + 1 < shape.blocks.len ? block[1].offset : shape.size;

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

static bool take_block(const char **text, struct shape *shape)
{
	struct shape_block block = { .offset = shape->size };
	uint32_t size, hashes = 0, index = shape->blocks.len;

	if (!take_hex(text, &size) || !size)
		return false;
	if (**text == ':' && (++*text, !take_hex(text, &hashes)))
		return false;
	block.strict = hashes >> 16;
	block.loose = hashes;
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
	shape->size += size;
	vec_push(&shape->blocks, block);
	return true;
}

bool shape_parse(struct shape *shape, const char *text, uint64_t size)
{
	shape->blocks.len = shape->size = 0;
	do {
		if (!take_block(&text, shape))
			return false;
	} while (*text++);
	vec_for_each(block, &shape->blocks)
		for (int way = 0; way < block->ways; way++)
			if (block->next[way] != NO_BLOCK && block->next[way] >= shape->blocks.len)
				return false;
	return shape->size == size;
}

void shape_deinit(struct shape *shape)
{
	vec_free(&shape->blocks);
}

uint32_t shape_block_at(const struct shape *shape, uint64_t offset)
{
	if (offset >= shape->size)
		return NO_BLOCK;
	return vec_floor(&shape->blocks, offset) - shape->blocks.at;
}

/* Some compilers give a whole path, which would tie the profile to a build folder. */
const char *symbol_source(const struct symbol *symbol)
{
	return symbol->file && *symbol->file ? basename(symbol->file) : NULL;
}

void meta_add_function(struct meta *meta, const struct function *function, uint64_t hash,
		       const char *blocks)
{
	AUTO_FREE char *name = function_name(function);

	meta_describe(meta_add(meta, name, function->size, hash), symbol_source(function->symbol),
		      blocks);
}

void meta_add_code(struct meta *meta, const struct code *code)
{
	AUTO_FREE char *blocks = shape_text(code);

	meta_add_function(meta, code->function, code->hash, blocks);
}
