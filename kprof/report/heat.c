// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/heat.h"

static void add_bytes(heat *lines, uint64_t spot, uint64_t size, uint64_t count)
{
	for (uint64_t end = spot + size, next; count && spot < end; spot = next) {
		uint64_t line = spot >> LINE_SHIFT << LINE_SHIFT;

		next = MIN(end, line + (1 << LINE_SHIFT));
		if (!lines->len || vec_last(lines)->addr != line)
			vec_push(lines, (struct hit){ .addr = line });
		vec_last(lines)->count += (next - spot) * count;
	}
}

void heat_add_listing(heat *lines, const struct view *view, const struct unit *unit,
		      const listing *code)
{
	vec_for_each(line, code) {
		uint64_t spot = unit_spot(unit, line->insn.addr);

		if (view->kind == VIEW_SAMPLES)
			add_bytes(lines, spot, 1, line->samples);
		else
			add_bytes(lines, spot, line->insn.len, line->count);
	}
}

void heat_add_routines(heat *lines, struct lister *lister, const routine_vec *routines)
{
	const struct view *view = lister->view;
	AUTO_VEC listing code = { 0 };

	vec_for_each(routine, routines) {
		uint64_t spot = routine_spot(*routine), end = spot + (*routine)->reach;

		if (view->kind == VIEW_SAMPLES) {
			vec_for_range(hit, &view->samples, spot, end)
				add_bytes(lines, hit->addr, 1, hit->count);
		} else if (routine_code(*routine)) {
			listing_make(lister, *routine, &code);
			heat_add_listing(lines, view, (*routine)->unit, &code);
		} else {
			vec_for_range(stretch, &view->stretches, spot, end)
				add_bytes(lines, stretch->addr, stretch->last - stretch->addr + 1,
					  stretch->count);
		}
	}
}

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

void heat_settle(heat *lines)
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
	static const unsigned int shifts[GRAIN_COUNT] = { LINE_SHIFT, 12, 21 };
	struct footprint footprint = { 0 };
	AUTO_VEC heat cells = { 0 };

	vec_for_each(line, lines)
		vec_push(&cells, *line);
	for (int grain = 0; grain < GRAIN_COUNT; grain++) {
		AUTO_VEC u64_vec weights = { 0 };
		uint64_t total = 0;

		coarsen(&cells, shifts[grain]);
		vec_for_each(cell, &cells) {
			vec_push(&weights, cell->count);
			total += cell->count;
		}
		vec_sort_by_key(&weights);
		footprint.most[grain] = fewest_holding(&weights, total, 90);
		footprint.nearly_all[grain] = fewest_holding(&weights, total, 99);
		footprint.all[grain] = weights.len;
	}
	return footprint;
}
