// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/profile_view.h"

#define RANGE_MAX_BYTES 65535

void profile_view_deinit(struct profile_view *view)
{
	free(view->path);
	free(view->event);
	vec_for_each(dso, &view->dsos)
		dso_destroy(*dso);
	vec_free(&view->dsos);
	vec_free(&view->samples);
	vec_free(&view->branches);
	vec_free(&view->ranges);
	vec_free(&view->calls);
	profile_deinit(&view->profile);
	vec_for_each(warning, &view->warnings)
		free(warning->text);
	vec_free(&view->warnings);
	dso_loader_deinit(&view->loader);
	kallsyms_index_deinit(&view->kallsyms);
}

void profile_view_warn(struct profile_view *view, const struct dso *dso, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(&view->warnings, (struct profile_view_warning){ xvasprintf(format, args), dso });
	va_end(args);
}

const char *profile_view_noun(const struct profile_view *view)
{
	static const char *const nouns[] = { "samples", "branches", "edges" };

	return nouns[view->kind];
}

struct hist_entry *hist_entry_at(const struct profile_view *view, uint64_t dso_addr)
{
	return (uint32_t)dso_addr == OFFSET_UNKNOWN ?
		       NULL :
		       dso_find_entry(dso_at(view, dso_addr), dso_addr_unpack(view, dso_addr));
}

/*
 * With call depth tracking, patch_call() in arch/x86/kernel/callthunks.c points calls at code in
 * the padding before the callee. FineIBT does the same for indirect calls.
 */
struct hist_entry *callee_at(const struct profile_view *view, uint64_t dso_addr)
{
	struct hist_entry *entry = hist_entry_at(view, dso_addr);

	if (!entry)
		return NULL;

	uint64_t offset = dso_addr - hist_entry_start(entry);

	/* Padding that has no symbol of its own is counted with the function before it. */
	if (entry->role == SYMBOL_PREFIX || (offset && offset >= entry->symbol->size))
		return entry != vec_last(&entry->dso->entries) ? entry + 1 : NULL;
	return offset ? NULL : entry;
}

char *dso_addr_describe(const struct profile_view *view, uint64_t dso_addr)
{
	const struct hist_entry *entry = hist_entry_at(view, dso_addr);
	const struct dso *dso = dso_at(view, dso_addr);
	uint64_t offset = entry ? dso_addr - hist_entry_start(entry) : (uint32_t)dso_addr;
	const char *name = entry ? entry->symbol->name : dso->name;

	if (dso->filtered_out)
		return xstrdup(FILTERED_OUT_NAME);
	if (entry ? !offset : dso->kind == DSO_UNKNOWN || offset == OFFSET_UNKNOWN)
		return xstrdup(name);
	return xasprintf("%s+0x%" PRIx64, name, offset);
}

struct dso *profile_view_add_dso(struct profile_view *view, struct dso *dso)
{
	dso->number = view->dsos.len;
	vec_push(&view->dsos, dso);
	return dso;
}

struct error *profile_view_begin(struct profile_view *view, const char *path, const char *binary,
				 const struct profile_view_options *options)
{
	view->path = xstrdup(strcmp(path, "-") == 0 ? "standard input" : path);
	view->loader.options = &options->loader;

	struct error *error = binary ? dso_loader_open(&view->loader, binary, &view->main) : NULL;

	if (view->main)
		profile_view_add_dso(view, view->main);
	return error;
}

struct dso *profile_view_add_unknown(struct profile_view *view, enum unresolved_reason reason)
{
	struct dso *dso = dso_create(DSO_UNKNOWN,
				     reason == UNRESOLVED_UNMAPPED_USER	  ? "[user space]" :
				     reason == UNRESOLVED_UNMAPPED_KERNEL ? "[kernel space]" :
									    "[unknown]",
				     NULL);

	dso->unresolved_reason = reason;
	return profile_view_add_dso(view, dso);
}

static int compare_branches(const void *left, const void *right)
{
	const struct dso_branch *a = left, *b = right;

	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->to, b->to);
}

void dso_branches_merge(dso_branch_vec *branches)
{
	size_t kept = 0;

	vec_sort(branches, compare_branches);
	vec_for_each(branch, branches) {
		if (kept && compare_branches(&branches->at[kept - 1], branch) == 0) {
			branches->at[kept - 1].count += branch->count;
			branches->at[kept - 1].mispredicts += branch->mispredicts;
		} else {
			branches->at[kept++] = *branch;
		}
	}
	branches->len = kept;
}

/* A branch to a function's own start may be a loop or a recursion, so the opcode decides. */
static bool calls_itself(const struct profile_view *view, const struct hist_entry *entry,
			 uint64_t dso_addr)
{
	const uint8_t *code =
		image_bytes(&entry->dso->object.image, dso_addr_unpack(view, dso_addr), 1);

	return code && *code == 0xe8;
}

/*
 * A branch out of unmapped kernel memory may leave a generated thunk. count_branches() has followed
 * those and added the call itself.
 */
static bool is_call(const struct profile_view *view, const struct dso_branch *branch)
{
	const struct hist_entry *caller = hist_entry_at(view, branch->addr);
	const struct hist_entry *callee = callee_at(view, branch->to);

	if (!callee || callee->role == SYMBOL_HANDLER || hist_entry_is_thunk(callee) ||
	    hist_entry_is_thunk(caller) ||
	    dso_at(view, branch->addr)->unresolved_reason == UNRESOLVED_UNMAPPED_KERNEL)
		return false;
	return caller != callee || calls_itself(view, caller, branch->addr);
}

void profile_view_count(struct profile_view *view, uint64_t dso_addr, uint64_t count)
{
	struct hist_entry *entry = hist_entry_at(view, dso_addr);
	struct dso *dso = dso_at(view, dso_addr);

	*(entry ? &entry->count : &dso->unresolved) += count;
	dso->count += count;
	view->total += count;
}

static void sum_samples(struct profile_view *view)
{
	vec_for_each(sample, &view->samples) {
		struct hist_entry *entry = hist_entry_at(view, sample->addr);

		view->sample_total += sample->count;
		if (entry)
			entry->samples += sample->count;
		if (view->kind == COUNTS_SAMPLES && !view->is_profile)
			profile_view_count(view, sample->addr, sample->count);
	}
}

static void sum_branches(struct profile_view *view)
{
	vec_for_each(branch, &view->branches) {
		struct hist_entry *source = hist_entry_at(view, branch->addr);
		struct hist_entry *target = callee_at(view, branch->to);

		if (!view->is_profile)
			profile_view_count(view, branch->addr, branch->count);
		view->mispredicts += branch->mispredicts;
		if (source)
			source->mispredicts += branch->mispredicts;
		if (target && (source != target || calls_itself(view, source, branch->addr)))
			target->calls += branch->count;
		if (is_call(view, branch))
			vec_push(&view->calls, *branch);
	}
}

/*
 * Splits each range where it crosses a label, so that each part lies in one hist_entry. A range
 * that runs from one function into another means that branches were lost, and is dropped.
 */
static void cut_ranges(struct profile_view *view)
{
	typeof(view->ranges) whole = view->ranges;

	memset(&view->ranges, 0, sizeof(view->ranges));
	vec_for_each(range, &whole) {
		struct hist_entry *first = hist_entry_at(view, range->addr);
		struct hist_entry *last = hist_entry_at(view, range->last), *reached = first;

		if (!first || !last || first->dso != last->dso ||
		    range->last - range->addr > RANGE_MAX_BYTES)
			continue;
		while (reached < last && hist_entry_continues(reached + 1))
			reached++;
		for (struct hist_entry *entry = first; reached == last && entry <= last; entry++) {
			struct dso_range part = *range;

			part.addr = MAX(part.addr, hist_entry_start(entry));
			if (entry != last) {
				part.last = hist_entry_start(entry + 1) - 1;
				part.fell_through = true;
			}
			entry->executed_bytes += (part.last - part.addr + 1) * part.count;
			vec_push(&view->ranges, part);
		}
	}
	vec_free(&whole);
	vec_sort_by_key(&view->ranges);
}

void profile_view_finish(struct profile_view *view)
{
	vec_sort_by_key(&view->samples);
	dso_branches_merge(&view->branches);
	cut_ranges(view);
	sum_samples(view);
	sum_branches(view);
	dso_branches_merge(&view->calls);
}
