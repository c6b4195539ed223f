// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/view.h"

#define STRETCH_MAX_BYTES 65535

void view_deinit(struct view *view)
{
	free(view->path);
	free(view->event);
	vec_for_each(unit, &view->units)
		unit_destroy(*unit);
	vec_free(&view->units);
	vec_free(&view->samples);
	vec_free(&view->jumps);
	vec_free(&view->stretches);
	vec_free(&view->calls);
	profile_deinit(&view->profile);
	texts_free(&view->warnings);
	finder_deinit(&view->finder);
	ksyms_deinit(&view->ksyms);
}

const char *view_noun(const struct view *view)
{
	static const char *const nouns[] = { "samples", "branches", "edges" };

	return nouns[view->kind];
}

struct routine *spot_routine(const struct view *view, uint64_t spot)
{
	return (uint32_t)spot == SPOT_NOWHERE ?
		       NULL :
		       unit_routine_at(spot_unit(view, spot), spot_address(view, spot));
}

/* With FineIBT or call depth tracking, a call goes to a prologue in the callee's padding. */
struct routine *spot_entered(const struct view *view, uint64_t spot)
{
	struct routine *routine = spot_routine(view, spot);

	/* A prefix need not have a symbol, and then it lies after the function before. */
	if (routine &&
	    (routine->role == ROUTINE_PREFIX || spot - routine_spot(routine) >= routine->size))
		return routine != vec_last(&routine->unit->routines) ? routine + 1 : NULL;
	return routine && routine_spot(routine) == spot ? routine : NULL;
}

char *spot_describe(const struct view *view, uint64_t spot)
{
	const struct routine *routine = spot_routine(view, spot);
	const struct unit *unit = spot_unit(view, spot);
	uint64_t offset = routine ? spot - routine_spot(routine) : (uint32_t)spot;
	const char *name = routine ? routine->name : unit->name;

	if (unit->withheld)
		return xstrdup(WITHHELD_NAME);
	if (routine ? !offset : unit->kind == UNIT_UNKNOWN || offset == SPOT_NOWHERE)
		return xstrdup(name);
	return xasprintf("%s+0x%" PRIx64, name, offset);
}

struct unit *view_add_unit(struct view *view, struct unit *unit)
{
	unit->number = view->units.len;
	vec_push(&view->units, unit);
	return unit;
}

struct error *view_begin(struct view *view, const char *path, const char *binary,
			 const struct view_options *options)
{
	view->path = xstrdup(strcmp(path, "-") == 0 ? "standard input" : path);
	view->finder.options = &options->finder;

	struct error *error = binary ? finder_open(&view->finder, binary, &view->main) : NULL;

	if (view->main)
		view_add_unit(view, view->main);
	return error;
}

struct unit *view_add_unknown(struct view *view, enum loss loss)
{
	struct unit *unit = unit_create(UNIT_UNKNOWN,
					loss == LOSS_UNMAPPED_USER   ? "[user space]" :
					loss == LOSS_UNMAPPED_KERNEL ? "[kernel space]" :
								       "[unknown]",
					NULL);

	unit->loss = loss;
	return view_add_unit(view, unit);
}

static int compare_jumps(const void *left, const void *right)
{
	const struct jump *a = left, *b = right;

	return a->addr != b->addr ? COMPARE(a->addr, b->addr) : COMPARE(a->to, b->to);
}

void jumps_merge(jump_vec *jumps)
{
	size_t kept = 0;

	vec_sort(jumps, compare_jumps);
	vec_for_each(jump, jumps) {
		if (kept && compare_jumps(&jumps->at[kept - 1], jump) == 0) {
			jumps->at[kept - 1].count += jump->count;
			jumps->at[kept - 1].mispredicts += jump->mispredicts;
		} else {
			jumps->at[kept++] = *jump;
		}
	}
	jumps->len = kept;
}

/* A loop may start at a function's first byte, so the instruction has to tell. */
static bool calls_itself(const struct view *view, const struct routine *routine, uint64_t spot)
{
	const uint8_t *code = image_bytes(&routine->unit->image, spot_address(view, spot), 1);

	return code && *code == 0xe8;
}

/* A jump from memory that no mapping covers may be a thunk's, which the reader has followed. */
static bool is_call(const struct view *view, const struct jump *jump)
{
	const struct routine *caller = spot_routine(view, jump->addr);
	const struct routine *callee = spot_entered(view, jump->to);

	if (!callee || callee->role == ROUTINE_HANDLER || routine_is_thunk(callee) ||
	    routine_is_thunk(caller) || spot_unit(view, jump->addr)->loss == LOSS_UNMAPPED_KERNEL)
		return false;
	return caller != callee || calls_itself(view, caller, jump->addr);
}

void view_count(struct view *view, uint64_t spot, uint64_t count)
{
	struct routine *routine = spot_routine(view, spot);
	struct unit *unit = spot_unit(view, spot);

	*(routine ? &routine->count : &unit->lost) += count;
	unit->count += count;
	view->total += count;
}

static void sum_samples(struct view *view)
{
	vec_for_each(hit, &view->samples) {
		struct routine *routine = spot_routine(view, hit->addr);

		view->sample_total += hit->count;
		if (routine)
			routine->samples += hit->count;
		if (view->kind == VIEW_SAMPLES && !view->is_profile)
			view_count(view, hit->addr, hit->count);
	}
}

static void sum_jumps(struct view *view)
{
	vec_for_each(jump, &view->jumps) {
		struct routine *source = spot_routine(view, jump->addr);
		struct routine *target = spot_entered(view, jump->to);

		if (!view->is_profile)
			view_count(view, jump->addr, jump->count);
		view->mispredicts += jump->mispredicts;
		if (source)
			source->mispredicts += jump->mispredicts;
		if (target && (source != target || calls_itself(view, source, jump->addr)))
			target->calls += jump->count;
		if (is_call(view, jump))
			vec_push(&view->calls, *jump);
	}
}

/* A run cannot leave its function, but it can cross a label. Any other is of lost branches. */
static void cut_stretches(struct view *view)
{
	typeof(view->stretches) whole = view->stretches;

	memset(&view->stretches, 0, sizeof(view->stretches));
	vec_for_each(stretch, &whole) {
		struct routine *first = spot_routine(view, stretch->addr);
		struct routine *last = spot_routine(view, stretch->last), *reached = first;

		if (!first || !last || first->unit != last->unit ||
		    stretch->last - stretch->addr > STRETCH_MAX_BYTES)
			continue;
		while (reached < last && reached[1].continues)
			reached++;
		for (struct routine *routine = first; reached == last && routine <= last;
		     routine++) {
			struct stretch part = *stretch;

			part.addr = MAX(part.addr, routine_spot(routine));
			if (routine != last) {
				part.last = routine_spot(routine + 1) - 1;
				part.fell = true;
			}
			routine->executed_bytes += (part.last - part.addr + 1) * part.count;
			vec_push(&view->stretches, part);
		}
	}
	vec_free(&whole);
	vec_sort_by_key(&view->stretches);
}

void view_finish(struct view *view)
{
	vec_sort_by_key(&view->samples);
	jumps_merge(&view->jumps);
	cut_stretches(view);
	sum_samples(view);
	sum_jumps(view);
	jumps_merge(&view->calls);
}
