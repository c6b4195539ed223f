// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/summary.h"

#define DENSITY_CUTOFF_PERCENT 99
/* What perf2bolt asks for. */
#define BOLT_DENSITY 60.0
/* With this, plain samples gave nine tenths of the gain of branch stacks in `make bench-samples`.
 */
#define KERNEL_SAMPLES_DENSITY 0.2
/* A plain sample stands for one instruction, of about this size. */
#define SAMPLE_BYTES 4

static const struct {
	const char *id, *cause, *remedy;
} reasons[] = {
	[UNRESOLVED_NO_SYMBOL] = { "no-symbol", "no symbol covers the address",
				   "if the share is large, check that this is the file that ran" },
	[UNRESOLVED_STRIPPED] = { "stripped", "the file is stripped",
				  "install its debug package, give its debug file with --search, or set DEBUGINFOD_URLS" },
	[UNRESOLVED_NO_FILE] = { "no-file", "the file was not found",
				 "give it with --search or --root; for a module, --kallsyms will do" },
	[UNRESOLVED_OTHER_BUILD] = { "other-build", "the file has changed since the recording",
				     "give the build that ran with --search or --root" },
	[UNRESOLVED_NO_VMLINUX] = { "no-vmlinux", "the kernel's symbols were not found",
				    "give its vmlinux, or --kallsyms with a copy of /proc/kallsyms" },
	[UNRESOLVED_HIDDEN] = { "hidden",
				"the kernel's address was hidden from perf (kptr_restrict)",
				"give --kallsyms with a copy from that boot, or record as root" },
	[UNRESOLVED_ANONYMOUS] = { "anonymous", "the code is in no file, as from a JIT compiler",
				   "run `perf inject --jit` on the recording" },
	[UNRESOLVED_UNMAPPED_KERNEL] = { "unmapped-kernel",
					 "generated code, or a module that was loaded while recording",
					 "give --kallsyms with a copy that was made afterwards" },
	[UNRESOLVED_UNMAPPED_USER] = { "unmapped-user",
				       "the recording has no mapping there, as when it is of the kernel only",
				       "nothing, if the kernel is what matters; else record user space too" },
	[UNRESOLVED_NOT_FOUND] = { "not-found", "the binary has no function of that name",
				   "give the binary that the profile was made for, or remap it with `kprof retarget`" },
	[UNRESOLVED_CODE_DIFFERS] = { "code-differs",
				      "the function's code is not what was profiled",
				      "give the binary that the profile was made for, or remap it with `kprof retarget`" },
};

const char *unresolved_id(enum unresolved_reason reason)
{
	return reasons[reason].id;
}

const char *unresolved_cause(enum unresolved_reason reason)
{
	return reasons[reason].cause;
}

const char *unresolved_remedy(enum unresolved_reason reason)
{
	return reasons[reason].remedy;
}

static bool matches(const pattern_vec *patterns, const char *name)
{
	vec_for_each(pattern, patterns)
		if (pattern_matches(*pattern, name))
			return true;
	return !patterns->len;
}

bool dso_passes(const struct report_filter *filter, const struct dso *dso)
{
	AUTO_FREE char *bare = *dso->name == '[' ?
				       xstrndup(dso->name + 1, strcspn(dso->name + 1, "]")) :
				       xstrdup(dso->name);

	return matches(&filter->objects, dso->name) || matches(&filter->objects, bare) ||
	       (dso->recorded && matches(&filter->objects, dso->recorded));
}

/*
 * A pattern matches a function by any of its names. It also matches the function's cold part, if
 * that ran.
 */
static bool hist_entry_passes(const struct report_filter *filter, const struct hist_entry *entry)
{
	size_t hot_length = hist_entry_hot_length(entry);

	if (matches(&filter->functions, entry->symbol->name))
		return true;
	vec_for_range(alias, &entry->dso->object.symtab.perf_aliases, entry->symbol->addr,
		      entry->symbol->addr + 1)
		if (matches(&filter->functions, alias->name))
			return true;
	if (!entry->symbol->name[hot_length] || !hist_entry_has_run(entry))
		return false;

	AUTO_FREE char *base_name = xstrndup(entry->symbol->name, hot_length);

	return matches(&filter->functions, base_name);
}

static int compare_entries(const void *left, const void *right)
{
	const struct hist_entry *a = *(const struct hist_entry *const *)left;
	const struct hist_entry *b = *(const struct hist_entry *const *)right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return a->calls != b->calls ? COMPARE(b->calls, a->calls) :
				      COMPARE(hist_entry_start(a), hist_entry_start(b));
}

static void add_entries(hist_entry_vec *list, const struct profile_view *view,
			const struct report_filter *filter, bool ran)
{
	vec_for_each(dso, &view->dsos) {
		if (!dso_passes(filter, *dso))
			continue;
		vec_for_each(entry, &(*dso)->entries)
			if (hist_entry_has_run(entry) == ran && hist_entry_passes(filter, entry))
				vec_push(list, entry);
	}
}

void hist_entries_rank(hist_entry_vec *ranking, const struct profile_view *view,
		       const struct report_filter *filter)
{
	ranking->len = 0;
	add_entries(ranking, view, filter, true);
	vec_sort(ranking, compare_entries);
}

void hist_entries_choose(hist_entry_vec *ranking, const struct profile_view *view,
			 const struct report_filter *filter)
{
	struct report_filter idle = { .objects = filter->objects };

	vec_for_each(pattern, &filter->functions) {
		hist_entries_rank(ranking, view,
				  &(struct report_filter){ filter->objects, { pattern, 1, 1 } });
		if (!ranking->len)
			vec_push(&idle.functions, *pattern);
	}
	hist_entries_rank(ranking, view, filter);
	if (idle.functions.len)
		add_entries(ranking, view, &idle, false);
	vec_free(&idle.functions);
}

struct error *filter_check(const struct report_filter *filter, const struct profile_view *view)
{
	AUTO_VEC hist_entry_vec found = { 0 };

	vec_for_each(pattern, &filter->objects) {
		struct report_filter one = { .objects = { pattern, 1, 1 } };
		bool any = false;

		vec_for_each(dso, &view->dsos)
			any |= (*dso)->count && dso_passes(&one, *dso);
		if (!any)
			return error_remedy(error_refused("%s: no object that ran is named '%s'",
							  view->path, *pattern),
					    "`kprof report` without --object lists them");
	}
	vec_for_each(pattern, &filter->functions) {
		hist_entries_choose(&found, view,
				    &(struct report_filter){ filter->objects, { pattern, 1, 1 } });
		if (!found.len)
			return error_remedy(
				error_refused("%s: no function is named '%s'", view->path,
					      *pattern),
				"it may have been inlined or renamed; try a pattern such as '*%s*'",
				*pattern);
	}
	return NULL;
}

void filter_deinit(struct report_filter *filter)
{
	vec_free(&filter->objects);
	vec_free(&filter->functions);
}

static void total_objects(struct report_summary *summary, const struct profile_view *view,
			  const struct report_filter *filter)
{
	vec_for_each(each, &view->dsos) {
		const struct dso *dso = *each;
		bool generated = dso->kind == DSO_BPF || dso->kind == DSO_TRAMPOLINE;

		if (!dso->count || !dso_passes(filter, dso))
			continue;
		if (!generated || !summary->objects.len ||
		    vec_last(&summary->objects)->dso->kind != dso->kind)
			vec_push(&summary->objects, (struct object_total){ .dso = dso });

		struct object_total *total = vec_last(&summary->objects);

		total->count += dso->count;
		total->unresolved += dso->unresolved;
		total->rank = ~total->count;
		summary->unresolved += dso->unresolved;
		vec_for_each(entry, &dso->entries)
			total->functions += hist_entry_has_run(entry);
	}
	vec_sort_by_key(&summary->objects);
}

struct ranked_branch {
	uint64_t rank;
	const struct dso_branch *branch;
};

static void rank_branches(dso_branch_vec *ranking, const struct profile_view *view,
			  const hist_entry_vec *sources, bool by_mispredicts, size_t top)
{
	AUTO_VEC VEC(struct ranked_branch) all = { 0 };

	vec_for_each(source, sources) {
		uint64_t start = hist_entry_start(*source);

		vec_for_range(branch, &view->branches, start, start + (*source)->symbol->max_size) {
			uint64_t weight = by_mispredicts ? branch->mispredicts : branch->count;

			if (weight)
				vec_push(&all, (struct ranked_branch){ ~weight, branch });
		}
	}
	vec_sort_by_key(&all);
	for (size_t i = 0; i < MIN(all.len, top); i++)
		vec_push(ranking, *all.at[i].branch);
}

struct func_density {
	double density;
	uint64_t count;
};

static int compare_densities(const void *a, const void *b)
{
	return COMPARE(((const struct func_density *)b)->density,
		       ((const struct func_density *)a)->density);
}

struct profile_density profile_density_of(const struct profile_view *view)
{
	AUTO_VEC VEC(struct func_density) all = { 0 };
	bool is_kernel = view->main->kind == DSO_KERNEL || view->main->kind == DSO_MODULE;
	struct profile_density result = { .needed = is_kernel && view->kind == COUNTS_SAMPLES ?
							    KERNEL_SAMPLES_DENSITY :
							    BOLT_DENSITY };
	uint64_t total = 0, seen = 0, dense = 0;

	vec_for_each(entry, &view->main->entries) {
		uint64_t bytes = view->kind == COUNTS_SAMPLES ? entry->samples * SAMPLE_BYTES :
								entry->executed_bytes;

		if (!entry->count || !entry->symbol->size || hist_entry_is_thunk(entry))
			continue;

		double scale = view->is_profile ? entry->recorded / (double)entry->count : 1;

		vec_push(&all,
			 (struct func_density){ scale * (double)bytes / (double)entry->symbol->size,
						entry->count });
		total += entry->count;
	}
	vec_sort(&all, compare_densities);
	vec_for_each(function, &all) {
		if (percent(seen, total) < DENSITY_CUTOFF_PERCENT)
			result.value = function->density;
		seen += function->count;
		dense += function->density >= result.needed ? function->count : 0;
	}
	result.dense_percent = percent(dense, total);
	return result;
}

void summary_init(struct report_summary *summary, const struct profile_view *view,
		  const struct report_filter *filter, size_t top)
{
	*summary = (struct report_summary){ .density = profile_density_of(view) };
	hist_entries_rank(&summary->functions, view, filter);
	total_objects(summary, view, filter);
	rank_branches(&summary->hottest, view, &summary->functions, false, top);
	rank_branches(&summary->mispredicted, view, &summary->functions, true, top);
}

void summary_deinit(struct report_summary *summary)
{
	vec_free(&summary->functions);
	vec_free(&summary->objects);
	vec_free(&summary->hottest);
	vec_free(&summary->mispredicted);
}
