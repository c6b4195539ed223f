// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds a profile_view from a profile. Its edges become taken branches, and a range for each
 * block. */
#include "kprof/profile/bind.h"
#include "kprof/profile/target.h"
#include "kprof/report/disasm.h"
#include "kprof/retarget/parts.h"
#include "kprof/retarget/retarget.h"

/* Counts are multiplied by sizes of up to 2^16 bytes, and the products must fit in 64 bits. */
#define TOTAL_MAX ((uint64_t)1 << 46)

struct profile_binding {
	struct profile_view *view;
	func_profile_vec funcs;
	struct dso *outside, *not_found, *differs; /* these collect what is in no function */
	VEC(struct addr_count) arrivals;	   /* the target of each edge, by address */
};

static uint64_t dso_addr_of(const struct profile_binding *binding, struct fdata_location location)
{
	if (!location.symbol || location.name >= binding->funcs.len)
		return dso_addr_pack(binding->outside, UINT64_MAX);

	const struct func_profile *func = &binding->funcs.at[location.name];

	if (func->match == CODE_NOT_FOUND)
		return dso_addr_pack(binding->not_found, UINT64_MAX);
	if (func->match == CODE_DIFFERS || location.offset >= func->symbol->max_size)
		return dso_addr_pack(binding->differs, UINT64_MAX);
	return dso_addr_pack(binding->view->main, func->symbol->addr + location.offset);
}

/* How many recorded events one count of @func stands for, since `kprof merge` may have scaled it.
 */
static double events_per_count(const struct profile *profile, const struct func_profile *func)
{
	return (double)weights_get(&profile->meta.recorded, func->name, func->weight) /
	       (double)func->weight;
}

static struct error *add_records(struct profile_binding *binding)
{
	struct profile_view *view = binding->view;
	uint64_t sum = 0;

	vec_for_each(record, &view->profile.fdata.records) {
		uint64_t from = dso_addr_of(binding, record->from),
			 to = dso_addr_of(binding, record->to);
		struct hist_entry *entry = hist_entry_at(view, from);

		if (!range_fits(sum, MAX(record->count, record->mispredicts), TOTAL_MAX))
			return error_remedy(
				error_failed("%s: its counts add up to more than the limit of 2^46",
					     view->path),
				"scale it down with `kprof merge --normalize`");
		sum += MAX(record->count, record->mispredicts);
		if (!record->count)
			continue;
		if (record->from.symbol)
			profile_view_count(view, from, record->count);
		if (entry)
			entry->recorded += events_per_count(&view->profile,
							    &binding->funcs.at[record->from.name]) *
					   (double)record->count;
		if (view->kind == COUNTS_SAMPLES) {
			vec_push(&view->samples, (struct addr_count){ from, record->count });
			continue;
		}
		vec_push(&view->branches,
			 (struct dso_branch){ from, to, record->count, record->mispredicts });
		vec_push(&binding->arrivals, (struct addr_count){ to, record->count });
	}
	dso_branches_merge(&view->branches);
	vec_sort_by_key(&binding->arrivals);
	return NULL;
}

/*
 * Counts on each line the edges that leave it. An edge to the next instruction is a fall-through
 * and no taken branch, so its count in the view becomes 0, and add_ranges() removes it.
 */
static void count_departures(struct profile_binding *binding, const struct hist_entry *entry,
			     disasm *lines)
{
	struct profile_view *view = binding->view;
	uint64_t start = hist_entry_start(entry);

	vec_for_range(branch, &view->branches, start, start + entry->symbol->size) {
		struct disasm_line *line =
			disasm_line_at(lines, dso_addr_unpack(view, branch->addr));

		if (!line)
			continue;
		if (branch->to == dso_addr_pack(entry->dso, insn_end(&line->insn)) &&
		    (insn_falls_through(&line->insn) || line->key_target)) {
			line->fell_through += branch->count;
			branch->count = 0;
		} else {
			line->taken += branch->count;
		}
	}
	/*
	 * BOLT puts a jump that follows a conditional branch in the same block, so the profile has
	 * no edge between the two. The branch fell through as often as the jump was taken.
	 */
	vec_for_each(line, lines)
		if (disasm_line_is_conditional(line) && !line->fell_through &&
		    line != vec_last(lines) && line[1].insn.kind == INSN_JUMP)
			line->fell_through = line[1].taken;
}

static void add_range(struct profile_view *view, const struct disasm_line *first,
		      const struct disasm_line *last, uint64_t count, bool fell_through)
{
	if (count)
		vec_push(&view->ranges,
			 (struct dso_range){ dso_addr_pack(view->main, first->insn.addr),
					     dso_addr_pack(view->main, last->insn.addr), count,
					     fell_through });
}

/* Adds a range for each block. It ran as often as it was entered or left, whichever is more. */
static void add_blocks(struct profile_binding *binding, const struct hist_entry *entry,
		       disasm *lines)
{
	struct profile_view *view = binding->view;
	uint64_t start = hist_entry_start(entry);

	vec_for_range(arrival, &binding->arrivals, start, start + entry->symbol->size) {
		struct disasm_line *line = vec_find(lines, dso_addr_unpack(view, arrival->addr));

		if (line) {
			line->starts_block = true;
			line->count += arrival->count;
		}
	}
	for (size_t i = 0; i < lines->len;) {
		struct disasm_line *first = &lines->at[i], *last = disasm_block_end(lines, first);
		uint64_t count = first->count;

		for (const struct disasm_line *line = first; line <= last; line++)
			count = MAX(count, insn_is_call(&line->insn) ?
						   MAX(line->taken, line->fell_through) :
						   line->taken + line->fell_through);
		add_range(view, first, last, last->fell_through, true);
		add_range(view, first, last, count - last->fell_through, false);
		i = last - lines->at + 1;
	}
}

static void add_ranges(struct profile_binding *binding)
{
	struct profile_view *view = binding->view;
	AUTO_VEC disasm lines = { 0 };
	size_t kept = 0;

	vec_for_each(entry, &view->main->entries) {
		uint64_t start = hist_entry_start(entry);
		const struct addr_count *arrival =
			vec_floor(&binding->arrivals, start + entry->symbol->size - 1);

		if (!hist_entry_has_code(entry) ||
		    !(entry->count || (arrival && arrival->addr >= start)))
			continue;
		disasm_blocks(view, entry, &lines);
		count_departures(binding, entry, &lines);
		add_blocks(binding, entry, &lines);
	}
	vec_for_each(branch, &view->branches)
		if (branch->count)
			view->branches.at[kept++] = *branch;
	view->branches.len = kept;
}

static void profile_binding_deinit(struct profile_binding *binding)
{
	func_profiles_deinit(&binding->funcs);
	vec_free(&binding->arrivals);
}

static struct error *require_match(const struct profile_view *view)
{
	if (!view->total)
		return error_remedy(error_refused("%s: the profile is empty", view->path),
				    "record while the workload runs, and convert that");
	if (!view->main->count)
		return error_remedy(
			error_refused("%s: none of its functions matches the code of %s",
				      view->path, view->main->object.image.path),
			"give the binary that it was made for, with its symbols");
	return NULL;
}

static bool matches_exactly(const struct profile *profile, const struct object *binary)
{
	CLEANUP(func_profiles_deinit) func_profile_vec funcs = { 0 };

	profile_bind(&funcs, profile, binary);
	vec_for_each(func, &funcs)
		if (func->weight && func->match != CODE_SAME)
			return false;
	return true;
}

/*
 * Brings the profile and the binary together, as `kprof optimize` does. Unless it was converted
 * with
 * --as-is, the profile of an optimised kernel is of the code that the kernel had before.
 */
static struct error *carry_over(struct profile_view *view)
{
	struct object *binary = &view->main->object;
	struct error *unsuitable = profile_require_target(binary);

	object_load_symtab(binary);
	error_free(unsuitable);
	if (unsuitable)
		return NULL;
	if (binary->is_kernel)
		object_load_sites(binary, MARKED_TABLES);
	if (code_map_section(&binary->image) && !matches_exactly(&view->profile, binary)) {
		TRY(object_restore(binary));
		dso_reload_symbols(view->main);
	}
	return retarget_if_needed(&view->profile, view->path, binary);
}

static void count_dropped(struct profile_binding *binding)
{
	struct profile_view *view = binding->view;

	vec_for_each(dropped, &view->profile.dropped)
		profile_view_count(
			view,
			dso_addr_pack(dropped->found ? binding->differs : binding->not_found,
				      UINT64_MAX),
			dropped->weight);
}

struct error *profile_view_read_profile(struct profile_view *view, const char *path,
					const char *binary,
					const struct profile_view_options *options)
{
	CLEANUP(profile_binding_deinit) struct profile_binding binding = { .view = view };
	const struct fdata *fdata = &view->profile.fdata;

	TRY(profile_view_begin(view, path, binary, options));
	TRY(profile_read(&view->profile, path));
	TRY(profile_select_part(&view->profile, path, &view->main->object.image, NULL));
	TRY(profile_require_part(&view->profile, path));
	TRY(carry_over(view));
	view->is_profile = true;
	view->kind = fdata->kind == FDATA_SAMPLES ? COUNTS_SAMPLES : COUNTS_EDGES;
	view->event = fdata->events ? xstrdup(fdata->events) : NULL;
	binding.outside = profile_view_add_unknown(view, UNRESOLVED_NO_SYMBOL);
	binding.not_found = profile_view_add_unknown(view, UNRESOLVED_NOT_FOUND);
	binding.differs = profile_view_add_unknown(view, UNRESOLVED_CODE_DIFFERS);
	profile_bind(&binding.funcs, &view->profile, &view->main->object);
	TRY(add_records(&binding));
	count_dropped(&binding);
	TRY(require_match(view));
	if (view->kind == COUNTS_EDGES)
		add_ranges(&binding);
	profile_view_finish(view);
	return NULL;
}
