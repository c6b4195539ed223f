// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/summary.h"

#include <fnmatch.h>

#define DENSITY_CUTOFF_PERCENT 99
/* A plain sample stands for one instruction, of about this size. */
#define SAMPLE_BYTES 4

static const struct {
	const char *id, *cause, *remedy;
} losses[] = {
	[LOSS_NO_SYMBOL] = { "no-symbol", "no symbol covers the address",
			     "if the share is large, check that this is the file that ran" },
	[LOSS_STRIPPED] = { "stripped", "the file is stripped",
			    "install its debug package, give its debug file with --search, or set DEBUGINFOD_URLS" },
	[LOSS_NO_FILE] = { "no-file", "the file was not found",
			   "give it with --search or --root; for a module, --kallsyms will do" },
	[LOSS_OTHER_BUILD] = { "other-build", "the file has changed since the recording",
			       "give the build that ran with --search or --root" },
	[LOSS_NO_VMLINUX] = { "no-vmlinux", "the kernel's symbols were not found",
			      "give its vmlinux, or --kallsyms with a copy of /proc/kallsyms" },
	[LOSS_HIDDEN] = { "hidden", "the kernel's address was hidden from perf (kptr_restrict)",
			  "give --kallsyms with a copy from that boot, or record as root" },
	[LOSS_ANONYMOUS] = { "anonymous", "the code is in no file, as from a JIT compiler",
			     "run `perf inject --jit` on the recording" },
	[LOSS_UNMAPPED_KERNEL] = { "unmapped-kernel",
				   "generated code, or a module that was loaded while recording",
				   "give --kallsyms with a copy that was made afterwards" },
	[LOSS_UNMAPPED_USER] = { "unmapped-user",
				 "the recording has no mapping there, as when it is of the kernel only",
				 "nothing, if the kernel is what matters; else record user space too" },
	[LOSS_NOT_FOUND] = { "not-found", "the binary has no function of that name",
			     "give the binary that the profile was made for, or carry it over with `kprof retarget`" },
	[LOSS_CODE_DIFFERS] = { "code-differs", "the function's code is not what was profiled",
				"give the binary that the profile was made for, or carry it over with `kprof retarget`" },
};

const char *loss_id(enum loss loss)
{
	return losses[loss].id;
}

const char *loss_cause(enum loss loss)
{
	return losses[loss].cause;
}

const char *loss_remedy(enum loss loss)
{
	return losses[loss].remedy;
}

static bool matches(const pattern_vec *patterns, const char *name)
{
	vec_for_each(pattern, patterns)
		if (strcmp(*pattern, name) == 0 || fnmatch(*pattern, name, 0) == 0)
			return true;
	return !patterns->len;
}

bool unit_passes(const struct filter *filter, const struct unit *unit)
{
	AUTO_FREE char *bare = *unit->name == '[' ?
				       xstrndup(unit->name + 1, strcspn(unit->name + 1, "]")) :
				       xstrdup(unit->name);

	return matches(&filter->objects, unit->name) || matches(&filter->objects, bare) ||
	       (unit->recorded && matches(&filter->objects, unit->recorded));
}

/* A cold part goes with its function, if it ran. */
static bool routine_passes(const struct filter *filter, const struct routine *routine)
{
	size_t stem_length = routine_stem_length(routine);

	if (matches(&filter->functions, routine->name))
		return true;
	vec_for_range(alias, &routine->unit->aliases, routine->addr, routine->addr + 1)
		if (matches(&filter->functions, alias->name))
			return true;
	if (!routine->name[stem_length] || !routine_has_run(routine))
		return false;

	AUTO_FREE char *stem = xstrndup(routine->name, stem_length);

	return matches(&filter->functions, stem);
}

static int compare_routines(const void *left, const void *right)
{
	const struct routine *a = *(const struct routine *const *)left;
	const struct routine *b = *(const struct routine *const *)right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	return a->calls != b->calls ? COMPARE(b->calls, a->calls) :
				      COMPARE(routine_spot(a), routine_spot(b));
}

static void add_routines(routine_vec *list, const struct view *view, const struct filter *filter,
			 bool ran)
{
	vec_for_each(unit, &view->units) {
		if (!unit_passes(filter, *unit))
			continue;
		vec_for_each(routine, &(*unit)->routines)
			if (routine_has_run(routine) == ran && routine_passes(filter, routine))
				vec_push(list, routine);
	}
}

void routines_rank(routine_vec *ranking, const struct view *view, const struct filter *filter)
{
	ranking->len = 0;
	add_routines(ranking, view, filter, true);
	vec_sort(ranking, compare_routines);
}

void routines_choose(routine_vec *ranking, const struct view *view, const struct filter *filter)
{
	struct filter idle = { .objects = filter->objects };

	vec_for_each(pattern, &filter->functions) {
		routines_rank(ranking, view,
			      &(struct filter){ filter->objects, { pattern, 1, 1 } });
		if (!ranking->len)
			vec_push(&idle.functions, *pattern);
	}
	routines_rank(ranking, view, filter);
	if (idle.functions.len)
		add_routines(ranking, view, &idle, false);
	vec_free(&idle.functions);
}

struct error *filter_check(const struct filter *filter, const struct view *view)
{
	AUTO_VEC routine_vec found = { 0 };

	vec_for_each(pattern, &filter->objects) {
		struct filter one = { .objects = { pattern, 1, 1 } };
		bool any = false;

		vec_for_each(unit, &view->units)
			any |= (*unit)->count && unit_passes(&one, *unit);
		if (!any)
			return error_remedy(error_refused("%s: no object that ran is named '%s'",
							  view->path, *pattern),
					    "`kprof report` without --object lists them");
	}
	vec_for_each(pattern, &filter->functions) {
		routines_choose(&found, view,
				&(struct filter){ filter->objects, { pattern, 1, 1 } });
		if (!found.len)
			return error_remedy(
				error_refused("%s: no function is named '%s'", view->path,
					      *pattern),
				"it may have been inlined or renamed; try a pattern such as '*%s*'",
				*pattern);
	}
	return NULL;
}

void filter_deinit(struct filter *filter)
{
	vec_free(&filter->objects);
	vec_free(&filter->functions);
}

static void total_objects(struct summary *summary, const struct view *view,
			  const struct filter *filter)
{
	vec_for_each(listed, &view->units) {
		const struct unit *unit = *listed;
		bool generated = unit->kind == UNIT_BPF || unit->kind == UNIT_TRAMPOLINE;

		if (!unit->count || !unit_passes(filter, unit))
			continue;
		if (!generated || !summary->objects.len ||
		    vec_last(&summary->objects)->unit->kind != unit->kind)
			vec_push(&summary->objects, (struct object_total){ .unit = unit });

		struct object_total *total = vec_last(&summary->objects);

		total->count += unit->count;
		total->lost += unit->lost;
		total->rank = ~total->count;
		summary->lost += unit->lost;
		vec_for_each(routine, &unit->routines)
			total->functions += routine_has_run(routine);
	}
	vec_sort_by_key(&summary->objects);
}

struct ranked_jump {
	uint64_t rank;
	const struct jump *jump;
};

static void rank_jumps(jump_vec *ranking, const struct view *view, const routine_vec *sources,
		       bool by_mispredicts, size_t top)
{
	AUTO_VEC VEC(struct ranked_jump) all = { 0 };

	vec_for_each(source, sources) {
		uint64_t spot = routine_spot(*source);

		vec_for_range(jump, &view->jumps, spot, spot + (*source)->reach) {
			uint64_t weight = by_mispredicts ? jump->mispredicts : jump->count;

			if (weight)
				vec_push(&all, (struct ranked_jump){ ~weight, jump });
		}
	}
	vec_sort_by_key(&all);
	for (size_t i = 0; i < MIN(all.len, top); i++)
		vec_push(ranking, *all.at[i].jump);
}

struct dense {
	double density;
	uint64_t count;
};

static int compare_dense(const void *a, const void *b)
{
	return COMPARE(((const struct dense *)b)->density, ((const struct dense *)a)->density);
}

/* A function's density is the bytes that were seen to run in it over its size. */
struct sufficiency measure_sufficiency(const struct view *view)
{
	AUTO_VEC VEC(struct dense) all = { 0 };
	struct sufficiency result = { 0 };
	uint64_t total = 0, seen = 0, dense = 0;

	vec_for_each(routine, &view->main->routines) {
		uint64_t bytes = view->kind == VIEW_SAMPLES ? routine->samples * SAMPLE_BYTES :
							      routine->executed_bytes;

		if (!routine->count || !routine->size || routine_is_thunk(routine))
			continue;

		double unscaling =
			view->is_profile ? routine->recorded / (double)routine->count : 1;

		vec_push(&all, (struct dense){ unscaling * (double)bytes / (double)routine->size,
					       routine->count });
		total += routine->count;
	}
	vec_sort(&all, compare_dense);
	vec_for_each(function, &all) {
		if (percent(seen, total) < DENSITY_CUTOFF_PERCENT)
			result.density = function->density;
		seen += function->count;
		dense += function->density >= DENSITY_NEEDED ? function->count : 0;
	}
	result.dense_percent = percent(dense, total);
	return result;
}

void summary_init(struct summary *summary, const struct view *view, const struct filter *filter,
		  size_t top)
{
	*summary = (struct summary){ .sufficiency = measure_sufficiency(view) };
	routines_rank(&summary->functions, view, filter);
	total_objects(summary, view, filter);
	rank_jumps(&summary->hottest, view, &summary->functions, false, top);
	rank_jumps(&summary->mispredicted, view, &summary->functions, true, top);
}

void summary_deinit(struct summary *summary)
{
	vec_free(&summary->functions);
	vec_free(&summary->objects);
	vec_free(&summary->hottest);
	vec_free(&summary->mispredicted);
}
