// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/compare.h"

struct matcher {
	struct comparison *comparison;
	const struct view *views[2];
	struct strmap index;
	text_vec keys;
};

/* Two builds of a program may have different names. */
static const char *object_of(const struct matcher *matcher, int side, const struct unit *unit)
{
	const struct unit *first = matcher->views[0]->main;

	return unit == matcher->views[side]->main && !unit->recorded && !first->recorded ?
		       first->name :
		       unit->name;
}

static void add_side(struct matcher *matcher, int side, const struct filter *filter)
{
	struct comparison *comparison = matcher->comparison;
	AUTO_VEC routine_vec routines = { 0 };
	uint64_t total = 0;

	routines_rank(&routines, matcher->views[side], filter);
	vec_for_each(listed, &routines) {
		const struct routine *routine = *listed;
		const char *object = object_of(matcher, side, routine->unit);
		AUTO_FREE char *name = xstrndup(routine->name, routine_stem_length(routine));

		if (!routine->count)
			continue;
		vec_push(&matcher->keys, xasprintf("%s/%s", object, name));

		size_t *number = strmap_put(&matcher->index, *vec_last(&matcher->keys));

		if (!*number) {
			vec_push(&comparison->shifts,
				 (struct shift){ .name = xstrdup(name), .object = object });
			*number = comparison->shifts.len;
		}
		comparison->shifts.at[*number - 1].counts[side] += routine->count;
		total += routine->count;
	}
	vec_for_each(shift, &comparison->shifts)
		shift->percents[side] = percent(shift->counts[side], total);
}

static double size_of(const struct shift *shift)
{
	return MAX(shift->percents[0], shift->percents[1]) -
	       MIN(shift->percents[0], shift->percents[1]);
}

static int compare_shifts(const void *left, const void *right)
{
	const struct shift *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	if (size_of(a) != size_of(b))
		return COMPARE(size_of(b), size_of(a));
	return order ? order : strcmp(a->object, b->object);
}

/* Those within the main unit, each under one key for both of its ends. */
static uint64_t list_branches(const struct view *view, const struct filter *filter, jump_vec *list)
{
	AUTO_VEC routine_vec routines = { 0 };
	uint64_t total = 0;

	routines_rank(&routines, view, filter);
	vec_for_each(routine, &routines) {
		uint64_t spot = routine_spot(*routine);

		vec_for_range(jump, &view->jumps, spot, spot + (*routine)->reach) {
			if ((*routine)->unit != view->main ||
			    spot_unit(view, jump->to) != view->main)
				continue;
			vec_push(list, (struct jump){ .addr = jump->addr << 32 | (uint32_t)jump->to,
						      .count = jump->count });
			total += jump->count;
		}
	}
	vec_sort_by_key(list);
	return total;
}

static void overlap_branches(struct comparison *comparison, const struct view *first,
			     const struct view *second, const struct filter *filter)
{
	const struct unit *a = first->main, *b = second->main;
	AUTO_VEC jump_vec ours = { 0 };
	AUTO_VEC jump_vec theirs = { 0 };

	if (first->kind != second->kind || !image_is_open(&a->image) || !image_is_open(&b->image) ||
	    !(same_file(a->image.path, b->image.path) ||
	      recorded_id_matches(&a->id, b->id.bytes, b->id.size)))
		return;

	uint64_t our_total = list_branches(first, filter, &ours);
	uint64_t their_total = list_branches(second, filter, &theirs);

	comparison->has_branch_overlap = our_total && their_total;
	vec_for_each(jump, &ours) {
		const struct jump *other = vec_find(&theirs, jump->addr);

		if (other)
			comparison->branch_overlap += MIN(percent(jump->count, our_total),
							  percent(other->count, their_total));
	}
}

void comparison_init(struct comparison *comparison, const struct view *first,
		     const struct view *second, const struct filter *filter)
{
	struct matcher matcher = { comparison, .views = { first, second } };

	*comparison = (struct comparison){ 0 };
	add_side(&matcher, 0, filter);
	add_side(&matcher, 1, filter);
	strmap_deinit(&matcher.index);
	texts_free(&matcher.keys);
	vec_for_each(shift, &comparison->shifts)
		comparison->overlap += MIN(shift->percents[0], shift->percents[1]);
	vec_sort(&comparison->shifts, compare_shifts);
	overlap_branches(comparison, first, second, filter);
}

void comparison_deinit(struct comparison *comparison)
{
	vec_for_each(shift, &comparison->shifts)
		free(shift->name);
	vec_free(&comparison->shifts);
}
