// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/graph.h"

/* What is known of an instruction. */
enum {
	ENTERED = 1, /* other than from the one before */
	ROOT = 2,    /* from outside the function, or by a fault */
	JOINED = 4,  /* nothing may come between it and the one before */
	RIGID = 8,   /* its encoding must stay */
	INWARD = 16, /* a branch within its own window */
	PINNED = 32,
	REACHED = 64,
};

struct builder {
	struct graph *graph;
	const struct body *body;
	uint8_t *marks;
	bool irregular;
};

static uint8_t *marks_of(const struct builder *builder, const struct insn *insn)
{
	return &builder->marks[insn - builder->body->insns.at];
}

static void enter(struct builder *builder, uint64_t addr, uint8_t marks)
{
	struct destination destination = body_fall(builder->body, addr, NULL);

	if (destination.kind == GOES_TO_INSN)
		builder->marks[destination.index] |= ENTERED | marks;
	else
		builder->irregular = true;
}

static void mark_window(struct builder *builder, struct span window)
{
	vec_for_range(insn, &builder->body->insns, window.addr, window.end) {
		uint64_t target = body_target(builder->body, insn);

		*marks_of(builder, insn) |= RIGID | (insn->addr > window.addr ? JOINED : 0);
		if (body_holds(builder->body, target) && target >= window.addr &&
		    target <= window.end)
			*marks_of(builder, insn) |= INWARD;
	}
}

static void mark_site(struct builder *builder, const struct site *site)
{
	const struct body *body = builder->body;
	const struct table *table = site_table(body->kernel, site);
	uint64_t origin = table_get(table, site->index, FIELD_SITE);
	uint8_t *marks = marks_of(builder, insn_covering(&body->insns, site->addr));

	if (table->id == TABLE_CFI_TRAPS)
		mark_window(builder, body_kcfi_window(body, site->addr));
	if (site->field == FIELD_SITE) {
		if (table->type->sorted || kernel_replaces_with_jump(body->kernel, site))
			*marks |= PINNED;
	} else if (table->id == TABLE_EXCEPTIONS) {
		if (!body_fixup_is_adjacent(body, origin, site->addr))
			enter(builder, site->addr, ROOT | PINNED);
	} else if (!insn_covering(&body->insns, origin)) {
		enter(builder, site->addr, ROOT | PINNED);
	}
}

/* An int3 stops speculation only where it is. */
static bool is_guard(const struct builder *builder, const struct insn *insn)
{
	const struct body *body = builder->body;

	if (insn->kind != INSN_INT3 || insn == body->insns.at || body_is_glue(body, insn - 1))
		return false;
	return !body_continues(body, insn - 1) || body_patch_at(body, insn[-1].addr) ||
	       (insn[-1].kind == INSN_INT3 && (*marks_of(builder, insn - 1) & JOINED));
}

static void mark_all(struct builder *builder)
{
	const struct body *body = builder->body;

	builder->marks[0] = ENTERED | ROOT | PINNED;
	vec_for_each(span, &body->patched)
		mark_window(builder, *span);
	vec_for_range(site, &body->kernel->sites, body->addr, body->end)
		mark_site(builder, site);
	vec_for_range(inroad, &body->kernel->inroads, body->addr, body->end)
		enter(builder, inroad->addr, ROOT | PINNED);
	vec_for_each(insn, &body->insns) {
		uint64_t target = body_target(body, insn);

		if (body_holds(body, target) && !(*marks_of(builder, insn) & INWARD))
			enter(builder, target, 0);
		if (is_guard(builder, insn))
			*marks_of(builder, insn) |= JOINED;
		if (body_needs_shadow(body, insn))
			*marks_of(builder, insn + 1) |= JOINED;
	}
}

static bool depends_on_order(const struct builder *builder, const struct insn *insn)
{
	uint64_t target = body_target(builder->body, insn);

	if (!target || (*marks_of(builder, insn) & INWARD))
		return false;
	return body_holds(builder->body, target) || insn->len == SHORT_BRANCH;
}

static void set_branch(struct builder *builder, struct block *block, const struct insn *insn)
{
	const struct body *body = builder->body;
	bool within = body_holds(body, body_target(body, insn));
	bool rigid = *marks_of(builder, insn) & RIGID;

	builder->irregular |= block->branch || (rigid && !within);
	block->branch = insn;
	block->branch_at = block->size;
	block->shortest = SHORT_BRANCH;
	block->longest = insn->kind == INSN_COND_JUMP ? NEAR_COND_JUMP : NEAR_JUMP;
	block->invertible = insn->kind == INSN_COND_JUMP && within && !rigid;
	if (rigid || (body_key_target(body, insn) && !body->kernel->short_static_keys))
		block->shortest = block->longest = insn->len;
}

/* Returns the instruction after the block. */
static uint32_t cut_block(struct builder *builder, uint32_t first)
{
	const struct body *body = builder->body;
	struct block block = { .addr = body->insns.at[first].addr, .first = first, .end = first };
	bool ends = false;

	do {
		const struct insn *insn = &body->insns.at[block.end];
		uint8_t marks = builder->marks[block.end++];

		builder->irregular |=
			body_is_glue(body, insn) || ((marks & JOINED) && (marks & ENTERED));
		block.pinned |= marks & PINNED;
		if (depends_on_order(builder, insn))
			set_branch(builder, &block, insn);
		else
			block.size += insn->len;
		ends |= block.branch || !body_continues(body, insn);
	} while (block.end < body->insns.len &&
		 ((builder->marks[block.end] & JOINED) ||
		  !(ends || (builder->marks[block.end] & ENTERED) ||
		    body_is_glue(body, &body->insns.at[block.end]))));
	vec_push(&builder->graph->blocks, block);
	return block.end;
}

static bool falls_out(const struct body *body, const struct block *block)
{
	for (uint32_t i = block->first; i < block->end; i++)
		if (!body_continues(body, &body->insns.at[i]))
			return false;
	return true;
}

uint32_t graph_block_from(const struct graph *graph, uint64_t addr)
{
	struct destination destination = body_fall(graph->body, addr, NULL);
	const struct block *block = vec_find(&graph->blocks, destination.addr);

	return block && destination.kind == GOES_TO_INSN ? (uint32_t)(block - graph->blocks.at) :
							   NO_BLOCK;
}

static void link_blocks(struct graph *graph)
{
	const struct body *body = graph->body;

	vec_for_each(block, &graph->blocks) {
		uint64_t target = block->branch ? body_target(body, block->branch) : 0;
		uint64_t end = graph_block_end(graph, block);

		block->taken =
			body_holds(body, target) ? graph_block_from(graph, target) : NO_BLOCK;
		block->next = falls_out(body, block) ? graph_block_from(graph, end) : NO_BLOCK;
		graph->dead_end = falls_out(body, block) && end == body->end;
	}
}

static void mark_reached(struct builder *builder)
{
	const struct graph *graph = builder->graph;
	AUTO_VEC VEC(uint32_t) pending = { 0 };

	vec_for_each(block, &graph->blocks)
		if (builder->marks[block->first] & ROOT)
			vec_push(&pending, (uint32_t)(block - graph->blocks.at));
	while (pending.len) {
		uint32_t index = pending.at[--pending.len];

		if (index == NO_BLOCK || (builder->marks[graph->blocks.at[index].first] & REACHED))
			continue;

		const struct block *block = &graph->blocks.at[index];

		for (uint32_t i = block->first; i < block->end; i++)
			builder->marks[i] |= REACHED;
		vec_push(&pending, block->next);
		vec_push(&pending, block->taken);
	}
}

/* Code that nothing reaches may go only if it does nothing, and nothing describes it. */
static bool can_go(const struct body *body, const struct insn *insn)
{
	bool glue = body_is_glue(body, insn);

	if (!glue && insn->kind != INSN_INT3 && insn->kind != INSN_NOP)
		return false;
	vec_for_range(site, &body->kernel->sites, insn->addr, insn_end(insn))
		if (site->field == FIELD_SITE || !glue)
			return false;
	vec_for_range(reloc, &body->kernel->relocs, insn->addr, insn_end(insn))
		return false;
	return true;
}

static void drop_unreached(struct builder *builder)
{
	struct graph *graph = builder->graph;
	size_t kept = 0;

	mark_reached(builder);
	vec_for_each(insn, &builder->body->insns)
		if (!(*marks_of(builder, insn) & REACHED) && !can_go(builder->body, insn))
			builder->irregular = true;
	vec_for_each(block, &graph->blocks)
		if (builder->marks[block->first] & REACHED)
			graph->blocks.at[kept++] = *block;
	graph->blocks.len = kept;
}

enum reason graph_build(struct graph *graph, const struct body *body)
{
	AUTO_FREE uint8_t *marks = xcalloc(body->insns.len, 1);
	struct builder builder = { graph, body, marks, false };

	*graph = (struct graph){ .body = body };
	mark_all(&builder);
	for (uint32_t i = 0; i < body->insns.len;) {
		if (i && body_is_glue(body, &body->insns.at[i]))
			i++;
		else
			i = cut_block(&builder, i);
	}
	link_blocks(graph);
	drop_unreached(&builder);
	link_blocks(graph);
	if (builder.irregular)
		return REASON_IRREGULAR;
	return graph->blocks.len > 2U + graph->dead_end ? REASON_NONE : REASON_UNCHANGED;
}

void graph_deinit(struct graph *graph)
{
	vec_free(&graph->blocks);
}
