// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Stands in for the optimiser with a simple one. In each function, the heaviest edges become
 * fall-throughs, as in Pettis and Hansen's algorithm, and the blocks that ran are packed.
 */
#include "kprof/report/forecast.h"

#include "kprof/object/kernel.h"
#include "kprof/report/disasm.h"

/* The padding that aligns a packed function, on average. */
#define MEAN_PADDING 8
#define MOST_JUMPS 8

/* Between two blocks, each known by the index of its first line. */
struct flow_edge {
	uint64_t rank;
	uint32_t from, to;
};

typedef VEC(struct flow_edge) flow_edge_vec;

struct forecaster {
	const struct profile_view *view;
	bool splits;
	struct forecast gain;
	uint64_t saved; /* taken branches */
	hot_range_vec before, after;
	uint64_t packed_end;
};

/* A branch that the kernel patches keeps its direction and its target. */
static const struct disasm_line *movable_target(const disasm *lines, const struct disasm_line *line)
{
	uint32_t patched = TABLE_BIT(TABLE_STATIC_KEYS) | TABLE_BIT(TABLE_ALTERNATIVES);

	if ((line->sites & patched) ||
	    (line->insn.kind != INSN_JUMP && line->insn.kind != INSN_COND_JUMP))
		return NULL;
	return vec_find(lines, line->insn.target);
}

/* A block that holds only a jump disappears. */
static bool only_jumps(const disasm *lines, const struct disasm_line *line)
{
	return line != lines->at && line->insn.kind == INSN_JUMP && movable_target(lines, line);
}

static void add_edge(flow_edge_vec *edges, const disasm *lines, const struct disasm_line *from,
		     const struct disasm_line *to, uint64_t count)
{
	for (int i = 0; i < MOST_JUMPS && only_jumps(lines, to); i++)
		to = movable_target(lines, to);
	if (count)
		vec_push(edges, (struct flow_edge){ ~count, from - lines->at, to - lines->at });
}

/* Lists the edges that another order can make fall through. Returns how often they are taken now.
 */
static uint64_t find_edges(const disasm *lines, flow_edge_vec *edges)
{
	uint64_t taken = 0;

	for (struct disasm_line *first = lines->at, *last; first < lines->at + lines->len;
	     first = last + 1) {
		last = disasm_block_end(lines, first);

		const struct disasm_line *target = movable_target(lines, last);

		taken += target ? last->taken : 0;
		if (only_jumps(lines, first))
			continue;
		if (target)
			add_edge(edges, lines, first, target, last->taken);
		if (last != vec_last(lines) &&
		    (insn_falls_through(&last->insn) || last->key_target))
			add_edge(edges, lines, first, last + 1, last->fell_through);
	}
	return taken;
}

/* Joins blocks into chains. Returns the count of the edges that are left between chains. */
static uint64_t taken_in_chains(flow_edge_vec *edges, size_t line_count)
{
	struct chain_end {
		uint32_t other; /* the block at the chain's other end */
		bool has_before, has_after;
	};
	AUTO_FREE struct chain_end *blocks = xcalloc(line_count, sizeof(*blocks));
	uint64_t taken = 0;

	for (size_t i = 0; i < line_count; i++)
		blocks[i] = (struct chain_end){ .other = i, .has_before = i == 0 };
	vec_sort_by_key(edges);
	vec_for_each(edge, edges) {
		struct chain_end *tail = &blocks[edge->from], *head = &blocks[edge->to];
		uint32_t first = tail->other, last = head->other;

		if (tail->has_after || head->has_before || first == edge->to) {
			taken += ~edge->rank;
			continue;
		}
		tail->has_after = head->has_before = true;
		blocks[first].other = last;
		blocks[last].other = first;
	}
	return taken;
}

/* A profile has no returns, and there is one for each call. */
static uint64_t all_taken(const struct profile_view *view, const disasm *lines)
{
	uint64_t taken = 0;

	vec_for_each(line, lines)
		taken += line->taken << (view->is_profile && insn_is_call(&line->insn));
	return taken;
}

static void place(struct forecaster *forecaster, const struct hist_entry *entry,
		  const disasm *lines)
{
	bool has_prefix = hist_entry_continues(entry) && !entry->symbol->is_inner;

	forecaster->packed_end += MEAN_PADDING + (has_prefix ? entry[-1].symbol->size : 0);
	vec_for_each(line, lines) {
		uint64_t count =
			forecaster->view->kind == COUNTS_SAMPLES ? line->samples : line->count;

		if (count) {
			vec_push(&forecaster->before,
				 (struct hot_range){ line->insn.addr, line->insn.len, count });
			vec_push(&forecaster->after, (struct hot_range){ forecaster->packed_end,
									 line->insn.len, count });
		}
		if (line->count || !forecaster->splits)
			forecaster->packed_end += line->insn.len;
	}
}

static void add_function(struct forecaster *forecaster, const struct hist_entry *entry)
{
	AUTO_VEC disasm lines = { 0 };
	AUTO_VEC flow_edge_vec edges = { 0 };

	disasm_with_counts(forecaster->view, entry, &lines);
	if (!lines.len)
		return;
	place(forecaster, entry, &lines);
	if (forecaster->view->kind == COUNTS_SAMPLES)
		return;

	uint64_t before = find_edges(&lines, &edges), after = taken_in_chains(&edges, lines.len);

	forecaster->gain.taken[0] += all_taken(forecaster->view, &lines);
	forecaster->saved += before - MIN(before, after);
}

struct ranked_entry {
	uint64_t rank;
	const struct hist_entry *entry;
};

struct report_forecast report_forecast_of(const struct profile_view *view)
{
	const struct dso *kernel = view->main;
	struct forecaster forecaster = { .view = view };
	AUTO_VEC VEC(struct ranked_entry) ran = { 0 };
	uint64_t samples = 0;

	if (kernel->kind != DSO_KERNEL || kernel_is_rewritten(&kernel->object))
		return (struct report_forecast){ 0 };
	forecaster.splits = !kernel_has_livepatch(&kernel->object);
	vec_for_each(entry, &kernel->entries) {
		samples += view->is_profile ? 0 : entry->samples;
		if (hist_entry_has_run(entry) && hist_entry_has_code(entry))
			vec_push(&ran, (struct ranked_entry){ ~entry->count, entry });
	}
	vec_sort_by_key(&ran);
	vec_for_each(ranked, &ran)
		add_function(&forecaster, ranked->entry);
	forecaster.gain.taken[1] = forecaster.gain.taken[0] - forecaster.saved;
	forecaster.gain.hot_pages[0] = hot_pages_of(&forecaster.before);
	forecaster.gain.hot_pages[1] =
		MIN(hot_pages_of(&forecaster.after), forecaster.gain.hot_pages[0]);
	vec_free(&forecaster.before);
	vec_free(&forecaster.after);
	return (struct report_forecast){ ran.len != 0, forecaster.gain, samples };
}
