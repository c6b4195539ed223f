// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/disasm.h"

#include "lib/base/cursor.h"

/*
 * In struct jump_entry, the key is a 64-bit offset whose two low bits are flags. See
 * jump_entry_key() in include/linux/jump_label.h.
 */
#define STATIC_KEY_FIELD 8
#define STATIC_KEY_FLAGS 3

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

void disasm_from_func(const struct func *func, disasm *lines)
{
	const uint8_t *code = object_code(func->object, func->addr, func->end - func->addr);
	uint64_t addr = func->addr;

	lines->len = 0;
	vec_for_each(insn, &func->insns) {
		vec_push(lines, (struct disasm_line){ .insn = *insn, .origin = insn->addr });
		addr = insn_end(insn);
	}
	/* A func stops at the first byte that does not decode, but a reader wants to see the rest.
	 */
	for (; code && addr < func->end; addr = insn_end(&vec_last(lines)->insn)) {
		const uint8_t *bytes = code + (addr - func->addr);
		struct disasm_line line = { .origin = addr };

		if (!insn_decode(bytes, func->end - addr, addr, &line.insn))
			line.insn = (struct insn){ .addr = addr, .bytes = bytes, .len = 1 };
		vec_push(lines, line);
	}
}

static void mark_site(disasm *lines, const struct table *table, const struct site *site)
{
	struct disasm_line *first = disasm_line_at(lines, site->addr);
	bool has_window = table->id == TABLE_ALTERNATIVES || table->id == TABLE_PARAVIRT;
	uint64_t end = site->addr + (has_window ? site->window : 1);

	for (struct disasm_line *line = first;
	     line && line <= vec_last(lines) && line->insn.addr < end; line++)
		line->sites |= TABLE_BIT(table->id);
	if (!first || table->id != TABLE_STATIC_KEYS)
		return;
	first->key_target = site_target(site);
	first->key = (table_field_addr(table, site->index, FIELD_SITE) + STATIC_KEY_FIELD +
		      load_u64(table_entry(table, site->index) + STATIC_KEY_FIELD)) &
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

	start_block(lines, entry->symbol->addr);
	vec_for_each(line, lines) {
		if (insn_is_direct_branch(&line->insn))
			start_block(lines, line->insn.target);
		start_block(lines, line->key_target);
		if (disasm_line_is_conditional(line) || !insn_falls_through(&line->insn) ||
		    line->insn.kind == INSN_UD)
			start_block(lines, insn_end(&line->insn));
	}
	/*
	 * The targets of a switch are not in the code, so they are taken from the recorded
	 * branches.
	 */
	vec_for_range(branch, &view->branches, start, start + entry->symbol->size) {
		const struct disasm_line *source =
			disasm_line_at(lines, dso_addr_unpack(view, branch->addr));

		if (source && source->insn.kind == INSN_INDIRECT_JUMP &&
		    branch->to - start < entry->symbol->size)
			start_block(lines, dso_addr_unpack(view, branch->to));
	}
}

static void list_counted_addresses(const struct profile_view *view, const struct hist_entry *entry,
				   disasm *lines)
{
	uint64_t start = hist_entry_start(entry);
	AUTO_VEC u64_vec dso_addrs = { 0 };

	vec_for_range(sample, &view->samples, start, start + entry->symbol->max_size)
		vec_push(&dso_addrs, sample->addr);
	vec_for_range(branch, &view->branches, start, start + entry->symbol->max_size)
		vec_push(&dso_addrs, branch->addr);
	vec_sort_by_key(&dso_addrs);
	lines->len = 0;
	vec_for_each(found, &dso_addrs)
		if (found == dso_addrs.at || *found != found[-1])
			vec_push(lines, (struct disasm_line){
						.insn = { .addr = dso_addr_unpack(view, *found),
							  .len = 1 },
						.starts_block = true });
}

void disasm_blocks(const struct profile_view *view, const struct hist_entry *entry, disasm *lines)
{
	CLEANUP(func_deinit) struct func func = { 0 };
	struct object *object = &entry->dso->object;

	if (!hist_entry_has_code(entry)) {
		list_counted_addresses(view, entry, lines);
		return;
	}
	if (!object->tables.len && entry->dso->kind != DSO_USER)
		object_load_sites(object, MARKED_TABLES);
	func_load(&func, object, entry->symbol);
	disasm_from_func(&func, lines);
	vec_for_range(site, &object->sites, func.addr, func.end)
		if (site->field == FIELD_SITE)
			mark_site(lines, site_table(object, site), site);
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

/*
 * Gives all lines of a block the same count, the largest that any of them shows. They can differ
 * because the code before the oldest branch of a stack is not known to have run.
 */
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
	uint64_t start = hist_entry_start(entry), end = start + entry->symbol->max_size;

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
