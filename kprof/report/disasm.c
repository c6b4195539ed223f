// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/disasm.h"

#include "lib/base/cursor.h"

#define STATIC_KEY_FIELD 8
#define STATIC_KEY_FLAGS 3

static void load_sites(struct dso *dso)
{
	if (dso->tables.len || (dso->kind != DSO_KERNEL && dso->kind != DSO_MODULE))
		return;
	tables_find(&dso->tables, &dso->image);
	vec_for_each(table, &dso->tables)
		for (size_t i = 0; !table->type->names_symbols && i < table->count; i++)
			vec_push(&dso->sites, (struct table_site){ table_get(table, i, FIELD_SITE),
								   table - dso->tables.at, i });
	vec_sort_by_key(&dso->sites);
}

struct disasm_line *disasm_line_at(const disasm *lines, uint64_t addr)
{
	struct disasm_line *line = vec_floor(lines, addr);

	return line && addr - line->insn.addr < line->insn.len ? line : NULL;
}

struct disasm_line *disasm_block_end(const disasm *lines, struct disasm_line *line)
{
	while (line < vec_last(lines) && !line[1].starts_block)
		line++;
	return line;
}

void disasm_decode(const uint8_t *bytes, size_t size, uint64_t addr, disasm *lines)
{
	for (size_t at = 0; at < size; at += vec_last(lines)->insn.len) {
		struct disasm_line line = { .origin = addr + at };

		if (!insn_decode(bytes + at, size - at, addr + at, &line.insn))
			line.insn =
				(struct insn){ .addr = addr + at, .bytes = bytes + at, .len = 1 };
		vec_push(lines, line);
	}
}

static void mark_site(disasm *lines, const struct table *table, size_t index, uint64_t addr)
{
	struct disasm_line *first = disasm_line_at(lines, addr);
	size_t size = table->id == TABLE_ALTERNATIVES ? alternative_site_length(table, index) :
		      table->id == TABLE_PARAVIRT     ? paravirt_site_length(table, index) :
							1;

	for (struct disasm_line *line = first;
	     line && line <= vec_last(lines) && line->insn.addr < addr + size; line++)
		line->sites |= 1U << table->id;
	if (!first || table->id != TABLE_STATIC_KEYS)
		return;
	first->key_target = table_get(table, index, FIELD_TARGET);
	first->key = (table_field_addr(table, index, FIELD_SITE) + STATIC_KEY_FIELD +
		      load_u64(table_entry(table, index) + STATIC_KEY_FIELD)) &
		     ~(uint64_t)STATIC_KEY_FLAGS;
}

static void start_block(disasm *lines, uint64_t addr)
{
	struct disasm_line *line = vec_find(lines, addr);

	if (line)
		line->starts_block = true;
}

static void cut_blocks(const struct profile_view *view, const struct hist_entry *entry,
		       disasm *lines)
{
	uint64_t start = hist_entry_start(entry);

	start_block(lines, entry->addr);
	vec_for_each(line, lines) {
		if (insn_is_direct_branch(&line->insn))
			start_block(lines, line->insn.target);
		start_block(lines, line->key_target);
		if (disasm_line_is_conditional(line) || !insn_falls_through(&line->insn) ||
		    line->insn.kind == INSN_UD)
			start_block(lines, insn_end(&line->insn));
	}
	/* The cases of a switch. */
	vec_for_range(branch, &view->branches, start, start + entry->size) {
		const struct disasm_line *source =
			disasm_line_at(lines, dso_addr_unpack(view, branch->addr));

		if (source && source->insn.kind == INSN_INDIRECT_JUMP &&
		    branch->to - start < entry->size)
			start_block(lines, dso_addr_unpack(view, branch->to));
	}
}

static void list_counted_addresses(const struct profile_view *view, const struct hist_entry *entry,
				   disasm *lines)
{
	uint64_t start = hist_entry_start(entry);
	AUTO_VEC u64_vec dso_addrs = { 0 };

	vec_for_range(sample, &view->samples, start, start + entry->max_size)
		vec_push(&dso_addrs, sample->addr);
	vec_for_range(branch, &view->branches, start, start + entry->max_size)
		vec_push(&dso_addrs, branch->addr);
	vec_sort_by_key(&dso_addrs);
	vec_for_each(found, &dso_addrs)
		if (found == dso_addrs.at || *found != found[-1])
			vec_push(lines, (struct disasm_line){
						.insn = { .addr = dso_addr_unpack(view, *found),
							  .len = 1 },
						.starts_block = true });
}

void disasm_blocks(const struct profile_view *view, const struct hist_entry *entry, disasm *lines)
{
	const uint8_t *code = hist_entry_code(entry);

	lines->len = 0;
	if (!code) {
		list_counted_addresses(view, entry, lines);
		return;
	}

	load_sites(entry->dso);
	disasm_decode(code, entry->size, entry->addr, lines);
	vec_for_range(site, &entry->dso->sites, entry->addr, entry->addr + entry->size)
		mark_site(lines, &entry->dso->tables.at[site->table], site->index, site->addr);
	cut_blocks(view, entry, lines);
}

static void add_range(const struct profile_view *view, const struct dso_range *range, disasm *lines)
{
	uint64_t start = dso_addr_unpack(view, range->addr),
		 last = dso_addr_unpack(view, range->last);

	for (size_t i = vec_lower_bound(lines, start); i < lines->len; i++) {
		struct disasm_line *line = &lines->at[i];

		if (line->insn.addr > last)
			break;
		line->count += range->count;
		if (insn_end(&line->insn) <= last || range->fell_through)
			line->fell_through += range->count;
	}
}

/* A stack's oldest branch has no run before it, so a block may be left more often than it ran. */
static void finalize_blocks(const struct profile_view *view, disasm *lines)
{
	for (size_t first = 0, last; first < lines->len; first = last + 1) {
		uint64_t most = 0, samples = 0;

		last = disasm_block_end(lines, &lines->at[first]) - lines->at;
		for (struct disasm_line *line = &lines->at[first]; line <= &lines->at[last];
		     line++) {
			most = MAX(most, MAX(line->count, line->taken));
			if (disasm_line_is_conditional(line))
				most = MAX(most, line->taken + line->fell_through);
			samples += line->samples;
		}
		for (size_t i = first; i <= last; i++)
			lines->at[i].count = view->kind == COUNTS_SAMPLES ? samples : most;
	}
}

void disasm_with_counts(const struct profile_view *view, const struct hist_entry *entry,
			disasm *lines)
{
	uint64_t start = hist_entry_start(entry), end = start + entry->max_size;

	disasm_blocks(view, entry, lines);
	vec_for_range(sample, &view->samples, start, end) {
		struct disasm_line *line =
			disasm_line_at(lines, dso_addr_unpack(view, sample->addr));

		if (line)
			line->samples += sample->count;
	}
	vec_for_range(branch, &view->branches, start, end) {
		struct disasm_line *line =
			disasm_line_at(lines, dso_addr_unpack(view, branch->addr));
		const struct hist_entry *target = hist_entry_at(view, branch->to);

		if (!line || (target && target->role == SYMBOL_HANDLER))
			continue;
		line->taken += branch->count;
		line->mispredicts += branch->mispredicts;
	}
	vec_for_range(range, &view->ranges, start, end)
		add_range(view, range, lines);
	finalize_blocks(view, lines);
}
