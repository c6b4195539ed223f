// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/listing.h"

#include "lib/base/cursor.h"

#define STATIC_KEY_FIELD 8
#define STATIC_KEY_FLAGS 3

void lister_init(struct lister *lister, const struct view *view)
{
	*lister = (struct lister){ .view = view,
				   .units = xcalloc(view->units.len, sizeof(*lister->units)),
				   .unit_count = view->units.len };
}

void lister_deinit(struct lister *lister)
{
	for (size_t i = 0; i < lister->unit_count; i++) {
		vec_free(&lister->units[i].tables);
		vec_free(&lister->units[i].list);
	}
	free(lister->units);
}

static const struct unit_sites *sites_of(struct lister *lister, const struct unit *unit)
{
	struct unit_sites *sites = &lister->units[unit->number];

	if (sites->loaded || (unit->kind != UNIT_KERNEL && unit->kind != UNIT_MODULE))
		return sites;
	sites->loaded = true;
	tables_find(&sites->tables, &unit->image);
	vec_for_each(table, &sites->tables)
		for (size_t i = 0; !table->type->names_symbols && i < table->count; i++)
			vec_push(&sites->list, (struct table_site){ table_get(table, i, FIELD_SITE),
								    table - sites->tables.at, i });
	vec_sort_by_key(&sites->list);
	return sites;
}

struct listed *listing_at(const listing *lines, uint64_t addr)
{
	struct listed *line = vec_floor(lines, addr);

	return line && addr - line->insn.addr < line->insn.len ? line : NULL;
}

struct listed *listing_block_end(const listing *lines, struct listed *line)
{
	while (line < vec_last(lines) && !line[1].starts_block)
		line++;
	return line;
}

void listing_decode(const uint8_t *bytes, size_t size, uint64_t addr, listing *lines)
{
	for (size_t at = 0; at < size; at += vec_last(lines)->insn.len) {
		struct listed line = { .origin = addr + at };

		if (!insn_decode(bytes + at, size - at, addr + at, &line.insn))
			line.insn =
				(struct insn){ .addr = addr + at, .bytes = bytes + at, .len = 1 };
		vec_push(lines, line);
	}
}

static void mark_site(listing *lines, const struct table *table, size_t index, uint64_t addr)
{
	struct listed *first = listing_at(lines, addr);
	size_t size = table->id == TABLE_ALTERNATIVES ? alternative_site_length(table, index) :
		      table->id == TABLE_PARAVIRT     ? paravirt_site_length(table, index) :
							1;

	for (struct listed *line = first;
	     line && line <= vec_last(lines) && line->insn.addr < addr + size; line++)
		line->sites |= 1U << table->id;
	if (!first || table->id != TABLE_STATIC_KEYS)
		return;
	first->key_target = table_get(table, index, FIELD_TARGET);
	first->key = (table_field_addr(table, index, FIELD_SITE) + STATIC_KEY_FIELD +
		      load_u64(table_entry(table, index) + STATIC_KEY_FIELD)) &
		     ~(uint64_t)STATIC_KEY_FLAGS;
}

static void start_block(listing *lines, uint64_t addr)
{
	struct listed *line = vec_find(lines, addr);

	if (line)
		line->starts_block = true;
}

static void cut_blocks(const struct view *view, const struct routine *routine, listing *lines)
{
	uint64_t spot = routine_spot(routine);

	start_block(lines, routine->addr);
	vec_for_each(line, lines) {
		if (insn_is_direct_branch(&line->insn))
			start_block(lines, line->insn.target);
		start_block(lines, line->key_target);
		if (listed_is_fork(line) || !insn_falls_through(&line->insn) ||
		    line->insn.kind == INSN_UD)
			start_block(lines, insn_end(&line->insn));
	}
	/* The cases of a switch. */
	vec_for_range(jump, &view->jumps, spot, spot + routine->size) {
		const struct listed *source = listing_at(lines, spot_address(view, jump->addr));

		if (source && source->insn.kind == INSN_INDIRECT_JUMP &&
		    jump->to - spot < routine->size)
			start_block(lines, spot_address(view, jump->to));
	}
}

static void list_counted_addresses(const struct view *view, const struct routine *routine,
				   listing *lines)
{
	uint64_t spot = routine_spot(routine);
	AUTO_VEC u64_vec spots = { 0 };

	vec_for_range(hit, &view->samples, spot, spot + routine->reach)
		vec_push(&spots, hit->addr);
	vec_for_range(jump, &view->jumps, spot, spot + routine->reach)
		vec_push(&spots, jump->addr);
	vec_sort_by_key(&spots);
	vec_for_each(found, &spots)
		if (found == spots.at || *found != found[-1])
			vec_push(lines,
				 (struct listed){
					 .insn = { .addr = spot_address(view, *found), .len = 1 },
					 .starts_block = true });
}

void listing_cut(struct lister *lister, const struct routine *routine, listing *lines)
{
	const uint8_t *code = routine_code(routine);

	lines->len = 0;
	if (!code) {
		list_counted_addresses(lister->view, routine, lines);
		return;
	}

	const struct unit_sites *sites = sites_of(lister, routine->unit);

	listing_decode(code, routine->size, routine->addr, lines);
	vec_for_range(site, &sites->list, routine->addr, routine->addr + routine->size)
		mark_site(lines, &sites->tables.at[site->table], site->index, site->addr);
	cut_blocks(lister->view, routine, lines);
}

static void add_stretch(const struct view *view, const struct stretch *stretch, listing *lines)
{
	uint64_t start = spot_address(view, stretch->addr),
		 last = spot_address(view, stretch->last);

	for (size_t i = vec_lower_bound(lines, start); i < lines->len; i++) {
		struct listed *line = &lines->at[i];

		if (line->insn.addr > last)
			break;
		line->count += stretch->count;
		if (insn_end(&line->insn) <= last || stretch->fell)
			line->fell += stretch->count;
	}
}

/* A stack's oldest branch has no run before it, so a block may be left more often than it ran. */
static void settle_blocks(const struct view *view, listing *lines)
{
	for (size_t first = 0, last; first < lines->len; first = last + 1) {
		uint64_t most = 0, samples = 0;

		last = listing_block_end(lines, &lines->at[first]) - lines->at;
		for (struct listed *line = &lines->at[first]; line <= &lines->at[last]; line++) {
			most = MAX(most, MAX(line->count, line->taken));
			if (listed_is_fork(line))
				most = MAX(most, line->taken + line->fell);
			samples += line->samples;
		}
		for (size_t i = first; i <= last; i++)
			lines->at[i].count = view->kind == VIEW_SAMPLES ? samples : most;
	}
}

void listing_make(struct lister *lister, const struct routine *routine, listing *lines)
{
	const struct view *view = lister->view;
	uint64_t spot = routine_spot(routine), end = spot + routine->reach;

	listing_cut(lister, routine, lines);
	vec_for_range(hit, &view->samples, spot, end) {
		struct listed *line = listing_at(lines, spot_address(view, hit->addr));

		if (line)
			line->samples += hit->count;
	}
	vec_for_range(jump, &view->jumps, spot, end) {
		struct listed *line = listing_at(lines, spot_address(view, jump->addr));
		const struct routine *target = spot_routine(view, jump->to);

		if (!line || (target && target->role == ROUTINE_HANDLER))
			continue;
		line->taken += jump->count;
		line->mispredicts += jump->mispredicts;
	}
	vec_for_range(stretch, &view->stretches, spot, end)
		add_stretch(view, stretch, lines);
	settle_blocks(view, lines);
}
