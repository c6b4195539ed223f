// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/proxy_elf.h"

#include "lib/elf/program.h"

/* BOLT treats some names specially, such as main and NAME.cold. It gets none of those. */
static char *symbol_name(const struct graph *graph)
{
	AUTO_FREE char *name = bolt_name(graph->func->symbol);

	for (char *dot = name; (dot = strchr(dot, '.'));)
		*dot = ':';
	return xasprintf("proxy:%s", name);
}

static uint32_t body_size(const struct block *block)
{
	return MAX(block->size, NUMBERED_FILLER_MIN);
}

/* Only a conditional jump can be turned round, but BOLT has to know where the others lead. */
static bool forks(const struct block *block)
{
	return block->taken != NO_BLOCK && block->next != NO_BLOCK && block->taken != block->next;
}

static uint8_t *append(byte_vec *code, size_t size)
{
	vec_reserve(code, size);
	code->len += size;
	return code->at + code->len - size;
}

struct proxy_func {
	const struct graph *graph;
	const char *name;
	uint32_t *offsets; /* of each block, and of the end */
	byte_vec *code;
	struct fdata *fdata;
};

static void put_edge(struct proxy_func *proxy, int condition, uint32_t from, uint32_t to,
		     uint64_t count)
{
	size_t length = condition == UNCONDITIONAL ? NEAR_JUMP : NEAR_COND_JUMP;
	struct fdata_record record = {
		.from = fdata_location(proxy->fdata, proxy->name, from),
		.to = fdata_location(proxy->fdata, proxy->name, proxy->offsets[to]),
		.count = count,
	};

	encode_jump(append(proxy->code, length), length, condition,
		    proxy->offsets[to] - (from + length));
	if (count)
		vec_push(&proxy->fdata->records, record);
}

static void put_block(struct proxy_func *proxy, uint32_t index)
{
	const struct block *block = &proxy->graph->blocks.at[index];
	uint32_t at = proxy->offsets[index] + body_size(block);

	encode_numbered_filler(append(proxy->code, body_size(block)), body_size(block), index);
	if (forks(block)) {
		put_edge(proxy, CONDITION_EQUAL, at, block->taken, block->taken_count);
		at += NEAR_COND_JUMP;
	}
	if (block->next == NO_BLOCK)
		vec_push(proxy->code, OPCODE_RETURN);
	else
		put_edge(proxy, UNCONDITIONAL, at, block->next, block->next_count);
}

static void put_function(struct program *program, struct fdata *fdata, const struct graph *graph)
{
	AUTO_FREE char *name = symbol_name(graph);
	AUTO_FREE uint32_t *offsets = xcalloc(graph->blocks.len + 1, sizeof(*offsets));
	struct proxy_func proxy = { graph, name, offsets, &program->code, fdata };
	size_t start = program->code.len;
	struct fdata_record entry = { .from = fdata_unknown(fdata),
				      .to = fdata_location(fdata, name, 0),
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
		put_block(&proxy, i);
	program_end_function(program, name, start);
}

struct error *proxy_elf_write(const layout_vec *layouts, const char *program_path,
			      const char *profile_path)
{
	CLEANUP(program_deinit) struct program program = { 0 };
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	vec_for_each(layout, layouts)
		put_function(&program, &profile.fdata, (*layout)->graph);
	TRY(program_write(&program, program_path));
	TRY(fdata_sort(&profile.fdata));
	return profile_write(&profile, profile_path);
}

/* Returns false unless the numbers in @insns name each block once, and the entry first. */
static bool read_order(struct layout *layout, const insn_vec *insns)
{
	size_t count = layout->graph->blocks.len, seen = 0;
	AUTO_FREE bool *known = xcalloc(count, sizeof(*known));
	bool ends_in_noreturn = layout->graph->ends_in_noreturn;

	layout->order.len = 0;
	vec_for_each(insn, insns) {
		uint32_t index;

		if (!filler_number(insn, &index))
			continue;
		if (index >= count || known[index] || !index != !seen++)
			return false;
		known[index] = true;
		if (!ends_in_noreturn || index != count - 1)
			vec_push(&layout->order, index);
	}
	/*
	 * BOLT puts a noreturn block anywhere. We keep it last, where it has nothing to fall into.
	 */
	if (ends_in_noreturn)
		vec_push(&layout->order, count - 1);
	return seen == count;
}

struct error *proxy_elf_read_orders(const layout_vec *layouts, const char *path)
{
	CLEANUP(image_close) struct image image = { 0 };
	AUTO_VEC insn_vec insns = { 0 };

	TRY(image_open(&image, path));
	vec_for_each(layout, layouts) {
		AUTO_FREE char *name = symbol_name((*layout)->graph);
		const struct symbol *symbol = image_symbol(&image, name);
		const uint8_t *bytes =
			symbol ? image_bytes(&image, symbol->addr, symbol->size) : NULL;

		if (!bytes || !insns_decode(bytes, symbol->size, symbol->addr, &insns) ||
		    !read_order(*layout, &insns))
			(*layout)->order.len = 0;
	}
	return NULL;
}
