// SPDX-License-Identifier: GPL-2.0-or-later
/* Turning one function's old lines into new ones. */
#include "kprof/retarget/context.h"
#include "kprof/retarget/flow.h"

/* Percentages of a function's weight, below which a partial profile would mislead the layout. */
#define KEPT_BY_BLOCKS_MIN 50
#define KEPT_BY_OFFSETS_MIN 90

static bool has_branches(const struct carrier *carrier)
{
	return carrier->old->fdata.kind == FDATA_BRANCHES;
}

static bool is_internal(const struct fdata_record *line)
{
	return line->to.symbol && line->to.name == line->from.name && line->to.offset;
}

static const struct function *new_function(const struct carrier *carrier, struct fdata_place place)
{
	return place.symbol ? carrier->subjects[place.name].function : NULL;
}

static uint64_t new_entry(const struct carrier *carrier, struct fdata_place place)
{
	const struct function *function = new_function(carrier, place);

	return function && !place.offset ? function->addr : 0;
}

/* Where @insn goes in the file, or 0 if that is decided at run time. */
static uint64_t fixed_target(const struct code *code, const struct insn *insn)
{
	unsigned int patches = code_patches(code, insn);

	if (patches & (PATCH_STATIC_KEY | PATCH_FEATURE))
		return code_jump_target(code, insn);
	if ((patches & (PATCH_TARGET | PATCH_ANYTHING)) ||
	    ((patches & PATCH_RETURN) && insn->kind == INSN_JUMP))
		return 0;
	return insn_is_direct_branch(insn) ? insn->target : 0;
}

/* Where a line out of the function ends, now that it starts at @insn, which may be NULL. */
static uint64_t new_target(const struct carrier *carrier, const struct insn *insn,
			   struct fdata_place to)
{
	const struct function *function = new_function(carrier, to);
	uint64_t fixed = insn ? fixed_target(&carrier->code, insn) : 0;

	if (fixed)
		return fixed;
	if (function && carrier->subjects[to.name].same_code && to.offset < function->max_size)
		return function->addr + to.offset;
	return new_entry(carrier, to);
}

static const struct insn *insn_at(const struct code *code, uint64_t offset)
{
	return code->decoded ? vec_find(&code->cfg.insns, code->function->addr + offset) : NULL;
}

static void add_line(new_lines *lines, uint64_t from, uint64_t to, const struct fdata_record *line)
{
	vec_push(lines, (struct new_line){ from, to, line->count, line->mispredicts });
}

static void copy_line(const struct carrier *carrier, const struct fdata_record *line,
		      new_lines *lines)
{
	const struct code *code = &carrier->code;
	uint64_t start = code->function->addr, to = 0;

	if (has_branches(carrier))
		to = is_internal(line) ?
			     start + line->to.offset :
			     new_target(carrier, insn_at(code, line->from.offset), line->to);
	add_line(lines, start + line->from.offset, to, line);
}

void carry_entry(const struct carrier *carrier, const struct fdata_record *line, new_lines *lines)
{
	if (has_branches(carrier) && new_entry(carrier, line->to))
		add_line(lines, 0, new_entry(carrier, line->to), line);
}

uint64_t carry_exactly(const struct carrier *carrier, const struct subject *subject,
		       new_lines *lines)
{
	uint64_t room = carrier->code.function->max_size, kept = 0;

	vec_for_each(line, &subject->lines) {
		if ((*line)->from.offset >= room ||
		    (is_internal(*line) && (*line)->to.offset >= room))
			continue;
		copy_line(carrier, *line, lines);
		kept += (*line)->count;
	}
	return kept;
}

/* Whether @insn leaves the function directly for the one that @to names. */
static bool leads_to(const struct carrier *carrier, const struct insn *insn, struct fdata_place to)
{
	const struct code *code = &carrier->code;
	uint64_t target = fixed_target(code, insn);
	const struct function *callee = binary_function_at(code->binary, target);

	if (!target || (callee == code->function && target != callee->addr))
		return false;
	if (!callee || !to.symbol)
		return !callee && !to.symbol;
	if (callee == new_function(carrier, to))
		return true;

	AUTO_FREE char *is = name_stem(callee->symbol->name);

	return strcmp(carrier->subjects[to.name].stem, is) == 0;
}

static bool is_indirect(const struct code *code, const struct insn *insn)
{
	return insn_is_branch(insn) && !fixed_target(code, insn);
}

static bool is_edge(const struct carrier *carrier, const struct insn *insn, uint64_t to)
{
	const struct shape *shape = &carrier->shape;
	uint64_t from = insn->addr - carrier->code.function->addr;
	const struct shape_block *block = &shape->blocks.at[shape_block_at(shape, from)];

	for (int way = 0; way < block->ways; way++)
		if (block->source[way] == from && block->next[way] != NO_BLOCK &&
		    shape->blocks.at[block->next[way]].offset == to)
			return true;
	return insn->kind == INSN_INDIRECT_JUMP && vec_find(&shape->blocks, to);
}

static bool line_fits(const struct carrier *carrier, const struct fdata_record *line)
{
	const struct insn *insn = insn_at(&carrier->code, line->from.offset);

	if (!insn || !has_branches(carrier))
		return insn;
	if (is_internal(line))
		return is_edge(carrier, insn, line->to.offset);
	return is_indirect(&carrier->code, insn) || leads_to(carrier, insn, line->to);
}

static uint64_t keep_if_enough(const struct subject *subject, uint64_t kept, unsigned int least,
			       new_lines *lines, size_t before)
{
	if (percent(kept, subject->weight) >= least)
		return kept;
	lines->len = before;
	return 0;
}

/* A plain sample lands on some instruction often enough by chance, so all of them must. */
uint64_t carry_by_offsets(const struct carrier *carrier, const struct subject *subject,
			  new_lines *lines)
{
	size_t before = lines->len;
	uint64_t kept = 0;

	vec_for_each(line, &subject->lines) {
		if (line_fits(carrier, *line)) {
			copy_line(carrier, *line, lines);
			kept += (*line)->count;
		} else {
			carry_entry(carrier, *line, lines);
		}
	}
	return keep_if_enough(subject, kept, has_branches(carrier) ? KEPT_BY_OFFSETS_MIN : 100,
			      lines, before);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/*
 * The instruction that an old call, tail call or sample now is: the fitting one nearest to its old
 * place in the partner block. A call that is the only one to its callee may be in any block.
 */
static const struct insn *find_source(const struct carrier *carrier, const struct match *match,
				      const struct fdata_record *line, uint32_t block)
{
	const struct code *code = &carrier->code;
	const struct shape_block *old = &match->old->blocks.at[block];
	uint32_t partner = match->new_of[block];
	const struct insn *best = NULL;

	if (partner != NO_BLOCK) {
		const struct cfg_block *new = &code->cfg.blocks.at[partner];
		uint64_t expected = new->addr + line->from.offset - old->offset;
		bool alike = old->loose == match->new->blocks.at[partner].loose;
		uint64_t least = UINT64_MAX;

		for (const struct insn *insn = vec_find(&code->cfg.insns, new->addr);
		     insn <= new->last; insn++) {
			bool direct = !has_branches(carrier) || leads_to(carrier, insn, line->to);
			uint64_t rank = distance(insn->addr, expected) + (direct ? 0 : UINT32_MAX);

			if ((direct || (alike && is_indirect(code, insn))) && rank < least) {
				best = insn;
				least = rank;
			}
		}
	}
	if (best || !has_branches(carrier))
		return best;
	vec_for_each(insn, &code->cfg.insns) {
		if (!leads_to(carrier, insn, line->to))
			continue;
		if (best)
			return NULL;
		best = insn;
	}
	return best;
}

static void add_edges(const struct carrier *carrier, const flow_edges *edges, new_lines *lines)
{
	const struct cfg_block *cuts = carrier->code.cfg.blocks.at;

	vec_for_each(edge, edges) {
		uint64_t from = cuts[edge->addr].last->addr;

		if (edge->way != WAY_SWITCH)
			from = cuts->addr + carrier->shape.blocks.at[edge->addr].source[edge->way];
		vec_push(lines, (struct new_line){ from, cuts[edge->to].addr, edge->count,
						   edge->mispredicts });
	}
}

uint64_t carry_by_blocks(const struct carrier *carrier, const struct subject *subject,
			 const struct shape *old, new_lines *lines)
{
	CLEANUP(match_deinit) struct match match;
	AUTO_VEC flow_edges old_edges = { 0 };
	AUTO_VEC flow_edges new_edges = { 0 };
	size_t before = lines->len;
	uint64_t kept = 0;

	match_init(&match, old, &carrier->shape);
	vec_for_each(each, &subject->lines) {
		const struct fdata_record *line = *each;
		uint32_t from = shape_block_at(old, line->from.offset);
		uint32_t to = shape_block_at(old, line->to.offset);

		if (from == NO_BLOCK || (is_internal(line) && to == NO_BLOCK))
			continue;
		if (is_internal(line)) {
			vec_push(&old_edges,
				 (struct flow_edge){ from, to, 0, line->count, line->mispredicts });
			continue;
		}

		const struct insn *insn = find_source(carrier, &match, line, from);

		if (!insn) {
			carry_entry(carrier, line, lines);
			continue;
		}
		add_line(lines, insn->addr,
			 has_branches(carrier) ? new_target(carrier, insn, line->to) : 0, line);
		match_add(
			&match, from,
			shape_block_at(&carrier->shape, insn->addr - carrier->code.function->addr));
		kept += line->count;
	}
	kept += flow_carry(&match, &old_edges, &new_edges);
	add_edges(carrier, &new_edges, lines);
	return keep_if_enough(subject, kept, KEPT_BY_BLOCKS_MIN, lines, before);
}
