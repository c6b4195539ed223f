// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/layout/graph.h"

#include "kprof/safety/flow.h"

/* What is known of an instruction. */
enum {
	ENTERED = 1, /* from elsewhere than the instruction before it */
	ROOT = 2,    /* from outside the function, or by a fault */
	JOINED = 4,  /* nothing may come between it and the one before */
	RIGID = 8,   /* its encoding must stay */
	INWARD = 16, /* a branch that stays within one patched window */
	STAYS_HOT = 32,
	REACHED = 64,
	SIDE_ENTRY = 128,
};

struct graph_builder {
	struct graph *graph;
	const struct safety *safety;
	const struct func *func;
	uint8_t *marks;
	bool irregular;
};

static uint8_t *marks_of(const struct graph_builder *builder, const struct insn *insn)
{
	return &builder->marks[insn - builder->func->insns.at];
}

static void enter(struct graph_builder *builder, uint64_t addr, uint8_t marks)
{
	const struct insn *insn = skip_internal_jumps(builder->func, addr);

	if (insn)
		*marks_of(builder, insn) |= ENTERED | marks;
	else
		builder->irregular = true;
}

static void mark_window(struct graph_builder *builder, struct range window)
{
	vec_for_range(insn, &builder->func->insns, window.addr, window.end) {
		uint64_t target = func_jump_target(builder->func, insn);

		*marks_of(builder, insn) |= RIGID | (insn->addr > window.addr ? JOINED : 0);
		if (func_is_internal(builder->func, target) && target >= window.addr &&
		    target <= window.end)
			*marks_of(builder, insn) |= INWARD;
	}
}

/*
 * Sites of sorted tables stay in the hot part, so that the tables need no entries in another place.
 * So do fixups, and the blocks that a static key outside the function leads to.
 */
static void mark_site(struct graph_builder *builder, const struct site *site)
{
	const struct func *func = builder->func;
	const struct table *table = site_table(func->object, site);
	uint64_t origin = site_source(site);
	uint8_t *marks = marks_of(builder, insn_covering(&func->insns, site->addr));

	if (table->id == TABLE_CFI_TRAPS)
		mark_window(builder, kcfi_window(func, site->addr));
	if (site->field == FIELD_SITE) {
		if (table->type->sorted || is_replaced_by_jump(func->object, site))
			*marks |= STAYS_HOT;
	} else if (table->id == TABLE_EXCEPTIONS) {
		if (!fixup_is_adjacent(func, origin, site->addr))
			enter(builder, site->addr, ROOT | STAYS_HOT);
	} else if (!insn_covering(&func->insns, origin)) {
		enter(builder, site->addr, ROOT | STAYS_HOT);
	}
}

/* An int3 after a return or jump stops straight-line speculation, so it has to stay there. */
static bool is_sls_int3(const struct graph_builder *builder, const struct insn *insn)
{
	const struct func *func = builder->func;

	if (insn->kind != INSN_INT3 || insn == func->insns.at || is_internal_jump(func, insn - 1))
		return false;
	return !func_continues(func, insn - 1) || func_window_at(func, insn[-1].addr) ||
	       (insn[-1].kind == INSN_INT3 && (*marks_of(builder, insn - 1) & JOINED));
}

static void mark_all(struct graph_builder *builder)
{
	const struct func *func = builder->func;

	builder->marks[0] = ENTERED | ROOT | STAYS_HOT;
	vec_for_each(window, &func->windows)
		mark_window(builder, *window);
	vec_for_range(site, &func->object->sites, func->addr, func->end)
		mark_site(builder, site);
	vec_for_range(side_entry, &builder->safety->side_entries, func->addr, func->end)
		enter(builder, side_entry->addr, ROOT | SIDE_ENTRY);
	vec_for_each(insn, &func->insns) {
		uint64_t target = func_jump_target(func, insn);

		if (func_is_internal(func, target) && !(*marks_of(builder, insn) & INWARD))
			enter(builder, target, 0);
		/* can_optimize() sees that jump, and then optimises no kprobe in its symbol. */
		if (is_switch_jump(builder->safety, insn))
			*marks_of(builder, insn) |= STAYS_HOT;
		if (is_sls_int3(builder, insn))
			*marks_of(builder, insn) |= JOINED;
		if (needs_interrupt_shadow(builder->safety, func, insn))
			*marks_of(builder, insn + 1) |= JOINED;
	}
}

static bool depends_on_order(const struct graph_builder *builder, const struct insn *insn)
{
	uint64_t target = func_jump_target(builder->func, insn);

	if (!target || (*marks_of(builder, insn) & INWARD))
		return false;
	return func_is_internal(builder->func, target) || insn->len == SHORT_BRANCH;
}

static void set_branch(struct graph_builder *builder, struct block *block, const struct insn *insn)
{
	const struct func *func = builder->func;
	bool within = func_is_internal(func, func_jump_target(func, insn));
	bool rigid = *marks_of(builder, insn) & RIGID;

	builder->irregular |= block->branch || (rigid && !within);
	block->branch = insn;
	block->branch_at = block->size;
	block->shortest = SHORT_BRANCH;
	block->longest = insn->kind == INSN_COND_JUMP ? NEAR_COND_JUMP : NEAR_JUMP;
	block->invertible = insn->kind == INSN_COND_JUMP && within && !rigid;
	if (rigid || (func_key_target(func, insn) && !builder->safety->short_static_keys))
		block->shortest = block->longest = insn->len;
	else if (!within && builder->graph->moves)
		block->shortest = block->longest;
}

static bool is_long_for_good(const struct func *func, const struct block *block,
			     const struct insn *insn)
{
	vec_for_range(site, &func->object->sites, insn->addr, insn_end(insn))
		return false;
	return insn->len >= NEAR_JUMP && insn != block->branch && !func_window_at(func, insn->addr);
}

/* Returns the instruction after the block. */
static uint32_t cut_block(struct graph_builder *builder, uint32_t first)
{
	const struct func *func = builder->func;
	struct block block = { .addr = func->insns.at[first].addr, .first = first, .end = first };
	bool ends = false;

	do {
		const struct insn *insn = &func->insns.at[block.end];
		uint8_t marks = builder->marks[block.end++];

		builder->irregular |=
			is_internal_jump(func, insn) || ((marks & JOINED) && (marks & ENTERED));
		block.stays_hot |= marks & STAYS_HOT;
		block.is_side_entry |= marks & SIDE_ENTRY;
		if (depends_on_order(builder, insn))
			set_branch(builder, &block, insn);
		else
			block.size += insn->len;
		ends |= block.branch || !func_continues(func, insn);
	} while (block.end < func->insns.len &&
		 ((builder->marks[block.end] & JOINED) ||
		  !(ends || (builder->marks[block.end] & ENTERED) ||
		    is_internal_jump(func, &func->insns.at[block.end]))));
	block.ends_in_long_insn = is_long_for_good(func, &block, &func->insns.at[block.end - 1]);
	vec_push(&builder->graph->blocks, block);
	return block.end;
}

static bool falls_out(const struct func *func, const struct block *block)
{
	for (uint32_t i = block->first; i < block->end; i++)
		if (!func_continues(func, &func->insns.at[i]))
			return false;
	return true;
}

uint32_t graph_block_from(const struct graph *graph, uint64_t addr)
{
	const struct insn *insn = skip_internal_jumps(graph->func, addr);
	const struct block *block = insn ? vec_find(&graph->blocks, insn->addr) : NULL;

	return block ? (uint32_t)(block - graph->blocks.at) : NO_BLOCK;
}

static void link_blocks(struct graph *graph)
{
	const struct func *func = graph->func;

	vec_for_each(block, &graph->blocks) {
		uint64_t target = block->branch ? func_jump_target(func, block->branch) : 0;
		uint64_t end = graph_block_end(graph, block);

		block->taken =
			func_is_internal(func, target) ? graph_block_from(graph, target) : NO_BLOCK;
		block->next = falls_out(func, block) ? graph_block_from(graph, end) : NO_BLOCK;
		graph->ends_in_noreturn = falls_out(func, block) && end == func->end;
	}
}

static void mark_reached(struct graph_builder *builder)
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
static bool can_go(const struct func *func, const struct insn *insn)
{
	bool internal_jump = is_internal_jump(func, insn);

	if (!internal_jump && insn->kind != INSN_INT3 && insn->kind != INSN_NOP)
		return false;
	vec_for_range(site, &func->object->sites, insn->addr, insn_end(insn))
		if (site->field == FIELD_SITE || !internal_jump)
			return false;
	vec_for_range(reloc, &func->object->relocs, insn->addr, insn_end(insn))
		return false;
	return true;
}

static void drop_unreached(struct graph_builder *builder)
{
	struct graph *graph = builder->graph;
	size_t kept = 0;

	mark_reached(builder);
	vec_for_each(insn, &builder->func->insns)
		if (!(*marks_of(builder, insn) & REACHED) && !can_go(builder->func, insn))
			builder->irregular = true;
	vec_for_each(block, &graph->blocks)
		if (builder->marks[block->first] & REACHED)
			graph->blocks.at[kept++] = *block;
	graph->blocks.len = kept;
}

/* Only arch/x86/kernel/kprobes/opt.c has this symbol. A module does not show its kernel's options.
 */
static bool may_optimize_kprobes(const struct object *kernel)
{
	return object_is_module(kernel) || image_symbol(&kernel->image, "optprobe_template_entry");
}

enum skip_reason graph_build(struct graph *graph, const struct safety *safety,
			     const struct func *func, bool moves)
{
	AUTO_FREE uint8_t *marks = xcalloc(func->insns.len, 1);
	struct graph_builder builder = { graph, safety, func, marks, false };

	*graph = (struct graph){ .func = func,
				 .moves = moves,
				 .needs_kprobe_guards = may_optimize_kprobes(func->object) };
	mark_all(&builder);
	for (uint32_t i = 0; i < func->insns.len;) {
		if (i && is_internal_jump(func, &func->insns.at[i]))
			i++;
		else
			i = cut_block(&builder, i);
	}
	link_blocks(graph);
	drop_unreached(&builder);
	link_blocks(graph);
	if (builder.irregular)
		return SKIP_IRREGULAR;
	return moves || graph->blocks.len > 2U + graph->ends_in_noreturn ? SKIP_NONE :
									   SKIP_UNCHANGED;
}

void graph_build_whole(struct graph *graph, const struct func *func)
{
	graph->blocks.len = 0;
	*graph = (struct graph){ .func = func,
				 .blocks = graph->blocks,
				 .moves = true,
				 .ends_in_noreturn = func_continues(func, vec_last(&func->insns)) };
	vec_push(&graph->blocks, (struct block){ .addr = func->addr,
						 .end = func->insns.len,
						 .size = func->end - func->addr,
						 .next = NO_BLOCK,
						 .taken = NO_BLOCK });
}

void graph_deinit(struct graph *graph)
{
	vec_free(&graph->blocks);
}
