// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns one function's old edges into new ones. */
#include "kprof/retarget/context.h"
#include "kprof/retarget/flow.h"

/* Percentages of a function's weight, below which a partial profile would mislead the layout. */
#define KEPT_BY_BLOCKS_MIN 50
#define KEPT_BY_OFFSETS_MIN 90

static bool has_branches(const struct retarget_ctx *ctx)
{
	return ctx->old->fdata.kind == FDATA_BRANCHES;
}

static bool is_internal(const struct fdata_record *record)
{
	return record->to.symbol && record->to.name == record->from.name && record->to.offset;
}

static const struct symbol *new_function(const struct retarget_ctx *ctx,
					 struct fdata_location location)
{
	return location.symbol ? ctx->funcs.at[location.name].symbol : NULL;
}

static uint64_t new_entry(const struct retarget_ctx *ctx, struct fdata_location location)
{
	const struct symbol *function = new_function(ctx, location);

	return function && !location.offset ? function->addr : 0;
}

/* Where @insn goes in the file, or 0 if that is decided at run time. */
static uint64_t fixed_target(const struct func *func, const struct insn *insn)
{
	unsigned int patches = func_patches(func, insn);

	if (patches & (PATCH_STATIC_KEY | PATCH_FEATURE))
		return patched_jump_target(func->object, insn);
	if ((patches & (PATCH_TARGET | PATCH_ANYTHING)) ||
	    ((patches & PATCH_RETURN) && insn->kind == INSN_JUMP))
		return 0;
	return insn_is_direct_branch(insn) ? insn->target : 0;
}

/* Where an edge out of the function ends, now that it starts at @insn, which may be NULL. */
static uint64_t new_target(const struct retarget_ctx *ctx, const struct insn *insn,
			   struct fdata_location to)
{
	const struct symbol *function = new_function(ctx, to);
	uint64_t fixed = insn ? fixed_target(&ctx->func, insn) : 0;

	if (fixed)
		return fixed;
	if (function && ctx->funcs.at[to.name].match == CODE_SAME && to.offset < function->max_size)
		return function->addr + to.offset;
	return new_entry(ctx, to);
}

static const struct insn *insn_at(const struct func *func, uint64_t offset)
{
	return func->decoded ? vec_find(&func->insns, func->addr + offset) : NULL;
}

static void add_edge(edge_vec *edges, uint64_t from, uint64_t to, const struct fdata_record *record)
{
	vec_push(edges, (struct edge){ from, to, record->count, record->mispredicts });
}

static void copy_edge(const struct retarget_ctx *ctx, const struct fdata_record *record,
		      edge_vec *edges)
{
	const struct func *func = &ctx->func;
	uint64_t start = func->addr, to = 0;

	if (has_branches(ctx))
		to = is_internal(record) ?
			     start + record->to.offset :
			     new_target(ctx, insn_at(func, record->from.offset), record->to);
	add_edge(edges, start + record->from.offset, to, record);
}

void remap_entry(const struct retarget_ctx *ctx, const struct fdata_record *record, edge_vec *edges)
{
	if (has_branches(ctx) && new_entry(ctx, record->to))
		add_edge(edges, 0, new_entry(ctx, record->to), record);
}

uint64_t remap_exactly(const struct retarget_ctx *ctx, const struct func_profile *old_func,
		       edge_vec *edges)
{
	uint64_t limit = ctx->func.symbol->max_size, kept = 0;

	vec_for_each(record, &old_func->edges) {
		if ((*record)->from.offset >= limit ||
		    (is_internal(*record) && (*record)->to.offset >= limit))
			continue;
		copy_edge(ctx, *record, edges);
		kept += (*record)->count;
	}
	return kept;
}

/* Whether @insn leaves the function directly for the one that @to names. */
static bool leads_to(const struct retarget_ctx *ctx, const struct insn *insn,
		     struct fdata_location to)
{
	const struct func *func = &ctx->func;
	uint64_t target = fixed_target(func, insn);
	const struct symbol *callee = object_callee_at(func->object, target);

	if (!target || (callee == func->symbol && target != callee->addr))
		return false;
	if (!callee || !to.symbol)
		return !callee && !to.symbol;
	if (callee == new_function(ctx, to))
		return true;

	AUTO_FREE char *is = base_name(callee->name);

	return strcmp(ctx->names[to.name].base, is) == 0;
}

static bool is_indirect(const struct func *func, const struct insn *insn)
{
	return insn_is_branch(insn) && !fixed_target(func, insn);
}

static bool is_edge(const struct retarget_ctx *ctx, const struct insn *insn, uint64_t to)
{
	const struct block_hashes *hashes = &ctx->hashes;
	uint64_t from = insn->addr - ctx->func.addr;
	const struct hashed_block *block = &hashes->blocks.at[block_hashes_find(hashes, from)];

	for (int way = 0; way < block->ways; way++)
		if (block->source[way] == from && block->next[way] != NO_BLOCK &&
		    hashes->blocks.at[block->next[way]].offset == to)
			return true;
	return insn->kind == INSN_INDIRECT_JUMP && vec_find(&hashes->blocks, to);
}

static bool edge_matches(const struct retarget_ctx *ctx, const struct fdata_record *record)
{
	const struct insn *insn = insn_at(&ctx->func, record->from.offset);

	if (!insn || !has_branches(ctx))
		return insn;
	if (is_internal(record))
		return is_edge(ctx, insn, record->to.offset);
	return is_indirect(&ctx->func, insn) || leads_to(ctx, insn, record->to);
}

static uint64_t keep_if_enough(const struct func_profile *old_func, uint64_t kept,
			       unsigned int least, edge_vec *edges, size_t before)
{
	if (percent(kept, old_func->weight) >= least)
		return kept;
	edges->len = before;
	return 0;
}

/* A plain sample often lands on some instruction by chance, so we require that all of them do. */
uint64_t remap_by_offsets(const struct retarget_ctx *ctx, const struct func_profile *old_func,
			  edge_vec *edges)
{
	size_t before = edges->len;
	uint64_t kept = 0;

	vec_for_each(record, &old_func->edges) {
		if (edge_matches(ctx, *record)) {
			copy_edge(ctx, *record, edges);
			kept += (*record)->count;
		} else {
			remap_entry(ctx, *record, edges);
		}
	}
	return keep_if_enough(old_func, kept, has_branches(ctx) ? KEPT_BY_OFFSETS_MIN : 100, edges,
			      before);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/*
 * The new instruction for an old call, tail call or sample. It is the matching one that is nearest
 * to its old offset in the paired block. A call that is the only one to its callee may be in any
 * block.
 */
static const struct insn *find_source(const struct retarget_ctx *ctx,
				      const struct block_match *match,
				      const struct fdata_record *record, uint32_t block)
{
	const struct func *func = &ctx->func;
	const struct hashed_block *old = &match->old->blocks.at[block];
	uint32_t partner = match->new_of[block];
	const struct insn *best = NULL;

	if (partner != NO_BLOCK) {
		const struct basic_block *new = &func->blocks.at[partner];
		uint64_t expected = new->addr + record->from.offset - old->offset;
		bool alike = old->loose == match->new->blocks.at[partner].loose;
		uint64_t least = UINT64_MAX;

		for (const struct insn *insn = vec_find(&func->insns, new->addr); insn <= new->last;
		     insn++) {
			bool direct = !has_branches(ctx) || leads_to(ctx, insn, record->to);
			uint64_t rank = distance(insn->addr, expected) + (direct ? 0 : UINT32_MAX);

			if ((direct || (alike && is_indirect(func, insn))) && rank < least) {
				best = insn;
				least = rank;
			}
		}
	}
	if (best || !has_branches(ctx))
		return best;
	vec_for_each(insn, &func->insns) {
		if (!leads_to(ctx, insn, record->to))
			continue;
		if (best)
			return NULL;
		best = insn;
	}
	return best;
}

static void add_flow(const struct retarget_ctx *ctx, const flow_edges *flow, edge_vec *edges)
{
	const struct basic_block *blocks = ctx->func.blocks.at;

	vec_for_each(edge, flow) {
		uint64_t from = blocks[edge->addr].last->addr;

		if (edge->way != WAY_SWITCH)
			from = blocks->addr + ctx->hashes.blocks.at[edge->addr].source[edge->way];
		vec_push(edges, (struct edge){ from, blocks[edge->to].addr, edge->count,
					       edge->mispredicts });
	}
}

uint64_t remap_by_blocks(const struct retarget_ctx *ctx, const struct func_profile *old_func,
			 const struct block_hashes *old, edge_vec *edges)
{
	CLEANUP(match_deinit) struct block_match match;
	AUTO_VEC flow_edges old_edges = { 0 };
	AUTO_VEC flow_edges new_edges = { 0 };
	size_t before = edges->len;
	uint64_t kept = 0;

	match_init(&match, old, &ctx->hashes);
	vec_for_each(each, &old_func->edges) {
		const struct fdata_record *record = *each;
		uint32_t from = block_hashes_find(old, record->from.offset);
		uint32_t to = block_hashes_find(old, record->to.offset);

		if (from == NO_BLOCK || (is_internal(record) && to == NO_BLOCK))
			continue;
		if (is_internal(record)) {
			vec_push(&old_edges, (struct flow_edge){ from, to, 0, record->count,
								 record->mispredicts });
			continue;
		}

		const struct insn *insn = find_source(ctx, &match, record, from);

		if (!insn) {
			remap_entry(ctx, record, edges);
			continue;
		}
		add_edge(edges, insn->addr,
			 has_branches(ctx) ? new_target(ctx, insn, record->to) : 0, record);
		match_add(&match, from,
			  block_hashes_find(&ctx->hashes, insn->addr - ctx->func.addr));
		kept += record->count;
	}
	kept += flow_remap(&match, &old_edges, &new_edges);
	add_flow(ctx, &new_edges, edges);
	return keep_if_enough(old_func, kept, KEPT_BY_BLOCKS_MIN, edges, before);
}
