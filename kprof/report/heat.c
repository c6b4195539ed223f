// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/heat.h"

static void add_bytes(heat *lines, uint64_t dso_addr, uint64_t size, uint64_t count)
{
	for (uint64_t end = dso_addr + size, next; count && dso_addr < end; dso_addr = next) {
		uint64_t line = dso_addr >> LINE_SHIFT << LINE_SHIFT;

		next = MIN(end, line + (1 << LINE_SHIFT));
		if (!lines->len || vec_last(lines)->addr != line)
			vec_push(lines, (struct addr_count){ .addr = line });
		vec_last(lines)->count += (next - dso_addr) * count;
	}
}

void heat_add_disasm(heat *lines, const struct profile_view *view, const struct dso *dso,
		     const disasm *code)
{
	vec_for_each(line, code) {
		uint64_t dso_addr = dso_addr_pack(dso, line->insn.addr);

		if (view->kind == COUNTS_SAMPLES)
			add_bytes(lines, dso_addr, 1, line->samples);
		else
			add_bytes(lines, dso_addr, line->insn.len, line->count);
	}
}

void heat_add_entries(heat *lines, const struct profile_view *view, const hist_entry_vec *entries)
{
	AUTO_VEC disasm code = { 0 };

	vec_for_each(entry, entries) {
		uint64_t start = hist_entry_start(*entry), end = start + (*entry)->symbol->max_size;

		if (view->kind == COUNTS_SAMPLES) {
			vec_for_range(sample, &view->samples, start, end)
				add_bytes(lines, sample->addr, 1, sample->count);
		} else if (hist_entry_has_code(*entry)) {
			disasm_with_counts(view, *entry, &code);
			heat_add_disasm(lines, view, (*entry)->dso, &code);
		} else {
			vec_for_range(range, &view->ranges, start, end)
				add_bytes(lines, range->addr, range->last - range->addr + 1,
					  range->count);
		}
	}
}

/* Adds up the sorted entries that lie in the same 2^@shift bytes. */
static void coarsen(heat *lines, unsigned int shift)
{
	size_t kept = 0;

	vec_for_each(line, lines) {
		if (kept && lines->at[kept - 1].addr >> shift == line->addr >> shift)
			lines->at[kept - 1].count += line->count;
		else
			lines->at[kept++] = *line;
	}
	lines->len = kept;
}

void heat_finalize(heat *lines)
{
	vec_sort_by_key(lines);
	coarsen(lines, LINE_SHIFT);
}

static size_t fewest_holding(const u64_vec *ascending, uint64_t total, double share)
{
	size_t taken = 0;

	for (uint64_t sum = 0; taken < ascending->len && percent(sum, total) < share;)
		sum += ascending->at[ascending->len - ++taken];
	return taken;
}

struct footprint heat_footprint(const heat *lines)
{
	static const unsigned int shifts[GRANULARITY_COUNT] = { LINE_SHIFT, 12, 21 };
	struct footprint footprint = { 0 };
	AUTO_VEC heat cells = { 0 };

	vec_for_each(line, lines)
		vec_push(&cells, *line);
	for (int granularity = 0; granularity < GRANULARITY_COUNT; granularity++) {
		AUTO_VEC u64_vec weights = { 0 };
		uint64_t total = 0;

		coarsen(&cells, shifts[granularity]);
		vec_for_each(cell, &cells) {
			vec_push(&weights, cell->count);
			total += cell->count;
		}
		vec_sort_by_key(&weights);
		footprint.p90[granularity] = fewest_holding(&weights, total, 90);
		footprint.p99[granularity] = fewest_holding(&weights, total, 99);
		footprint.all[granularity] = weights.len;
	}
	return footprint;
}

void heat_take_shares(heat_share_vec *shares, heat *lines, const struct hist_entry *entry)
{
	heat_finalize(lines);
	vec_for_each(line, lines)
		vec_push(shares,
			 (struct heat_share){ line->addr, line->count, entry->symbol->addr });
	lines->len = 0;
}
