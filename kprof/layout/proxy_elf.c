// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/proxy_elf.h"

#include "lib/base/cursor.h"
#include "lib/elf/program.h"

/* `mov $NUMBER, %eax` */
#define OPCODE_MARK 0xb8
#define MARK_SIZE 5

/* A prefix keeps a name from meaning anything to BOLT. */
static char *symbol_name(const struct rewrite *rewrite)
{
	return xasprintf("model:%s", rewrite->candidate->name);
}

static uint32_t body_size(const struct block *block)
{
	return MAX(block->size, MARK_SIZE);
}

/* Only a conditional jump can be turned round, but BOLT has to know where the others lead. */
static bool forks(const struct block *block)
{
	return block->taken != NO_BLOCK && block->next != NO_BLOCK && block->taken != block->next;
}

static void put_operation(byte_vec *code, const char *opcode, uint32_t operand)
{
	vec_append(code, opcode, strlen(opcode));
	vec_append(code, &operand, sizeof(operand));
}

/* BOLT removes NOPs, so it is made of moves and `cld`. */
static void put_filler(byte_vec *code, uint32_t size)
{
	static const uint8_t movabs[10] = { 0x48, 0xb9, 1, 1, 1, 1, 1, 1, 1, 1 };

	for (; size >= sizeof(movabs); size -= sizeof(movabs))
		vec_append(code, movabs, sizeof(movabs));
	for (; size; size--)
		vec_push(code, 0xfc);
}

struct function_model {
	const struct graph *graph;
	const char *name;
	uint32_t *offsets; /* of each block, and of the end */
	byte_vec *code;
	size_t start;
	struct fdata *fdata;
};

static void put_edge(struct function_model *model, const char *opcode, uint32_t from, uint32_t to,
		     uint64_t count)
{
	size_t end = model->code->len - model->start + strlen(opcode) + 4;
	struct fdata_record record = {
		.from = fdata_place(model->fdata, model->name, from),
		.to = fdata_place(model->fdata, model->name, model->offsets[to]),
		.count = count,
	};

	put_operation(model->code, opcode, model->offsets[to] - end);
	if (count)
		vec_push(&model->fdata->records, record);
}

static void put_block(struct function_model *model, uint32_t index)
{
	const struct block *block = &model->graph->blocks.at[index];
	uint32_t at = model->offsets[index] + body_size(block);

	put_operation(model->code, (const char[]){ (char)OPCODE_MARK, 0 }, index);
	put_filler(model->code, body_size(block) - MARK_SIZE);
	if (forks(block)) {
		put_edge(model, "\x0f\x84", at, block->taken, block->taken_count);
		at += NEAR_COND_JUMP;
	}
	if (block->next == NO_BLOCK)
		vec_push(model->code, 0xc3);
	else
		put_edge(model, "\xe9", at, block->next, block->next_count);
}

static void put_function(struct program *program, struct fdata *fdata,
			 const struct rewrite *rewrite)
{
	const struct graph *graph = &rewrite->graph;
	AUTO_FREE char *name = symbol_name(rewrite);
	AUTO_FREE uint32_t *offsets = xcalloc(graph->blocks.len + 1, sizeof(*offsets));
	struct function_model model = { graph, name, offsets, &program->code, program->code.len,
					fdata };
	struct fdata_record entry = { .from = fdata_unknown(fdata),
				      .to = fdata_place(fdata, name, 0),
				      .count = MAX(graph->blocks.at[0].count, 1) };

	for (uint32_t i = 0; i < graph->blocks.len; i++) {
		const struct block *block = &graph->blocks.at[i];

		offsets[i + 1] = offsets[i] + body_size(block) +
				 (forks(block) ? NEAR_COND_JUMP : 0) +
				 (block->next == NO_BLOCK ? 1 : NEAR_JUMP);
	}
	vec_push(&fdata->records, entry);
	/* Every block ends in all the jumps that it can need, so no order is larger than this. */
	for (uint32_t i = 0; i < graph->blocks.len; i++)
		put_block(&model, i);
	program_end_function(program, name, model.start);
}

struct error *model_write(const rewrite_vec *rewrites, const char *program_path,
			  const char *profile_path)
{
	CLEANUP(program_deinit) struct program program = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	for_each_open(rewrite, rewrites)
		put_function(&program, &profile.fdata, rewrite);
	TRY(program_write(&program, program_path));
	TRY(fdata_sort(&profile.fdata));
	return profile_write(&profile, profile_path);
}

/* Whether the marks in @insns name each block once, and the entry first. */
static bool read_marks(struct layout *layout, const insn_vec *insns)
{
	size_t count = layout->graph->blocks.len, seen = 0;
	AUTO_FREE bool *known = xcalloc(count, sizeof(*known));
	bool dead_end = layout->graph->dead_end;

	layout->order.len = 0;
	vec_for_each(insn, insns) {
		if (insn->bytes[0] != OPCODE_MARK)
			continue;

		uint32_t index = load_u32(insn->bytes + 1);

		if (index >= count || known[index] || !index != !seen++)
			return false;
		known[index] = true;
		if (!dead_end || index != count - 1)
			vec_push(&layout->order, index);
	}
	/* BOLT puts it anywhere. It stays last, so that it still has nothing to fall into. */
	if (dead_end)
		vec_push(&layout->order, count - 1);
	return seen == count;
}

struct error *model_read_orders(rewrite_vec *rewrites, const char *path)
{
	CLEANUP(image_close) struct image image = { 0 };
	AUTO_VEC insn_vec insns = { 0 };

	TRY(image_open(&image, path));
	for_each_open(rewrite, rewrites) {
		AUTO_FREE char *name = symbol_name(rewrite);
		const struct symbol *symbol = image_symbol(&image, name);
		const uint8_t *bytes =
			symbol ? image_bytes(&image, symbol->addr, symbol->size) : NULL;

		if (!bytes || !insns_decode(bytes, symbol->size, symbol->addr, &insns) ||
		    !read_marks(&rewrite->layout, &insns))
			rewrite->candidate->reason = REASON_UNMAPPED;
	}
	return NULL;
}
