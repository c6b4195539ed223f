// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/compare.h"

#include "lib/base/path.h"

struct diff_builder {
	struct profile_diff *diff;
	const struct profile_view *views[2];
	const struct report_filter *filter;
	bool has_first_main; /* a function of the first main dso has passed the filter */
	struct strmap index;
	text_vec keys;
};

/*
 * Two builds of a program may have different file names. So if the user named a binary for each
 * input, both are listed under the name of the first.
 */
static const char *object_of(const struct diff_builder *builder, int side, const struct dso *dso)
{
	const struct dso *first = builder->views[0]->main;

	return dso == builder->views[side]->main && !dso->recorded && !first->recorded &&
			       builder->has_first_main ?
		       first->name :
		       dso->name;
}

static void add_side(struct diff_builder *builder, int side)
{
	struct profile_diff *diff = builder->diff;
	AUTO_VEC hist_entry_vec entries = { 0 };
	uint64_t total = 0;

	hist_entries_rank(&entries, builder->views[side], builder->filter);
	vec_for_each(ranked, &entries) {
		const struct hist_entry *entry = *ranked;
		const char *object = object_of(builder, side, entry->dso);
		AUTO_FREE char *name = xstrndup(entry->symbol->name, hist_entry_hot_length(entry));

		if (!entry->count)
			continue;
		builder->has_first_main |= entry->dso == builder->views[0]->main;
		vec_push(&builder->keys, xasprintf("%s/%s", object, name));

		size_t *number = strmap_put(&builder->index, *vec_last(&builder->keys));

		if (!*number) {
			vec_push(&diff->deltas,
				 (struct func_delta){ .name = xstrdup(name), .object = object });
			*number = diff->deltas.len;
		}
		diff->deltas.at[*number - 1].counts[side] += entry->count;
		total += entry->count;
	}
	vec_for_each(delta, &diff->deltas)
		delta->percents[side] = percent(delta->counts[side], total);
}

static double magnitude(const struct func_delta *delta)
{
	return MAX(delta->percents[0], delta->percents[1]) -
	       MIN(delta->percents[0], delta->percents[1]);
}

static int compare_deltas(const void *left, const void *right)
{
	const struct func_delta *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	if (magnitude(a) != magnitude(b))
		return COMPARE(magnitude(b), magnitude(a));
	return order ? order : strcmp(a->object, b->object);
}

/*
 * Lists the taken branches within the main dso, and returns their total count. Each @addr packs the
 * offsets of both ends, so that it can serve as a key.
 */
static uint64_t list_branches(const struct profile_view *view, const struct report_filter *filter,
			      dso_branch_vec *list)
{
	AUTO_VEC hist_entry_vec entries = { 0 };
	uint64_t total = 0;

	hist_entries_rank(&entries, view, filter);
	vec_for_each(entry, &entries) {
		uint64_t start = hist_entry_start(*entry);

		vec_for_range(branch, &view->branches, start, start + (*entry)->symbol->max_size) {
			if ((*entry)->dso != view->main || dso_at(view, branch->to) != view->main)
				continue;
			vec_push(list, (struct dso_branch){ .addr = branch->addr << 32 |
								    (uint32_t)branch->to,
							    .count = branch->count });
			total += branch->count;
		}
	}
	vec_sort_by_key(list);
	return total;
}

static void overlap_branches(struct profile_diff *diff, const struct profile_view *first,
			     const struct profile_view *second, const struct report_filter *filter)
{
	const struct dso *a = first->main, *b = second->main;
	AUTO_VEC dso_branch_vec ours = { 0 };
	AUTO_VEC dso_branch_vec theirs = { 0 };

	if (first->kind != second->kind || !image_is_open(&a->object.image) ||
	    !image_is_open(&b->object.image) ||
	    !(same_file(a->object.image.path, b->object.image.path) ||
	      recorded_id_matches(&a->id, b->id.bytes, b->id.size)))
		return;

	uint64_t our_total = list_branches(first, filter, &ours);
	uint64_t their_total = list_branches(second, filter, &theirs);

	diff->has_branch_overlap = our_total && their_total;
	vec_for_each(branch, &ours) {
		const struct dso_branch *other = vec_find(&theirs, branch->addr);

		if (other)
			diff->branch_overlap += MIN(percent(branch->count, our_total),
						    percent(other->count, their_total));
	}
}

void profile_diff_init(struct profile_diff *diff, const struct profile_view *first,
		       const struct profile_view *second, const struct report_filter *filter)
{
	struct diff_builder builder = { diff, .views = { first, second }, filter };

	*diff = (struct profile_diff){ 0 };
	add_side(&builder, 0);
	add_side(&builder, 1);
	strmap_deinit(&builder.index);
	texts_free(&builder.keys);
	vec_for_each(delta, &diff->deltas)
		diff->overlap += MIN(delta->percents[0], delta->percents[1]);
	vec_sort(&diff->deltas, compare_deltas);
	overlap_branches(diff, first, second, filter);
}

void profile_diff_deinit(struct profile_diff *diff)
{
	vec_for_each(delta, &diff->deltas)
		free(delta->name);
	vec_free(&diff->deltas);
}
