// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each thread reads inputs and adds them to a sum of its own. Whether an input belongs with the
 * others is decided in the order given, so that messages do not depend on timing.
 */
#include "kprof/profile/merge.h"

#include <pthread.h>
#include <stdatomic.h>

#include "kprof/profile/sum.h"
#include "lib/base/parallel.h"

#define SMALLER_REMEDY "use smaller weights, or --normalize with a smaller total"

struct adder {
	struct profile input; /* the latest; its names last from one to the next */
	struct record_sum records, memory;
	struct weights recorded; /* of its inputs, before any scaling */
};

struct merger {
	struct merge *merge;
	struct adder *adders;
	atomic_size_t next;
	pthread_mutex_t lock; /* for all that follows, and for @merge */
	pthread_cond_t turn_passed;
	size_t turn;
	const char *first, *first_with_meta,
		*first_without_meta; /* paths, of inputs with records */
	struct error *error;
};

#define merge_warn(merge, ...) vec_push(&(merge)->warnings, xasprintf(__VA_ARGS__))

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

/* perf2bolt writes an event with its modifiers, as in "cycles:u:". */
static bool same_event(const char *a, const char *b)
{
	return a && b ? strcspn(a, ":") == strcspn(b, ":") && strncmp(a, b, strcspn(a, ":")) == 0 :
			a == b;
}

static struct error *join_kind(struct merger *merger, const struct fdata *part, const char *path)
{
	struct fdata *sum = &merger->merge->profile.fdata;
	const char *difference = NULL;

	if (!merger->first) {
		merger->first = path;
		sum->kind = part->kind;
		sum->bolted = part->bolted;
	} else if (sum->kind != part->kind) {
		difference = "one holds branches and the other plain samples (no_lbr)";
	} else if (sum->bolted != part->bolted) {
		difference = "only one was recorded on a binary that BOLT had rewritten";
	} else if (!same_event(sum->events, part->events)) {
		difference = "their samples are of different events";
	}
	if (difference)
		return error_remedy(error_refused("%s and %s cannot be merged: %s", merger->first,
						  path, difference),
				    "merge each kind by itself");
	if (part->events && (!sum->events || strcmp(part->events, sum->events) < 0)) {
		free(sum->events);
		sum->events = xstrdup(part->events);
	}
	return NULL;
}

/* Linking again changes the build-id, so the code decides where there is some to compare. */
static struct error *check_same_code(const struct meta *sum, const struct meta *part)
{
	size_t shared = 0;

	if (!same_text(sum->release, part->release))
		return error_refused("its kernel release is %s, not %s",
				     part->release ? part->release : "none",
				     sum->release ? sum->release : "none");
	vec_for_each(function, &part->functions) {
		const struct meta_function *known = meta_find(sum, function->name);

		if (known && (known->hash != function->hash || known->size != function->size))
			return error_refused("the code of %s differs", function->name);
		shared += known != NULL;
	}
	if (!shared && !same_text(sum->build_id, part->build_id))
		return error_refused(
			"its build-id differs, and it has no function in common with them");
	return NULL;
}

static struct error *join_meta(struct merger *merger, const struct meta *part, const char *path)
{
	struct meta *sum = &merger->merge->profile.meta;

	if (!merger->first_with_meta) {
		merger->first_with_meta = path;
		sum->build_id = part->build_id ? xstrdup(part->build_id) : NULL;
		sum->release = part->release ? xstrdup(part->release) : NULL;
	}
	TRY(error_remedy(
		error_prefix(check_same_code(sum, part),
			     "%s: is of another kernel or program than the profiles from %s on",
			     path, merger->first_with_meta),
		"carry them all to one build with `kprof retarget`, or merge those of each build by themselves"));
	if (sum->build_id && !same_text(sum->build_id, part->build_id)) {
		merge_warn(
			merger->merge,
			"%s: its build-id is not that of %s, but their shared functions have the same code",
			path, merger->first_with_meta);
		free(sum->build_id);
		sum->build_id = NULL;
	}
	vec_for_each(function, &part->functions)
		meta_describe(meta_add(sum, function->name, function->size, function->hash),
			      function->file, function->blocks);
	return NULL;
}

static struct error *join(struct merger *merger, const struct profile *part, const char *path)
{
	if (!part->fdata.records.len && !part->fdata.memory.len) {
		merge_warn(merger->merge, "%s: holds no records", path);
		return NULL;
	}
	TRY(join_kind(merger, &part->fdata, path));
	if (part->meta_state == META_PRESENT)
		return join_meta(merger, &part->meta, path);
	if (!merger->first_without_meta)
		merger->first_without_meta = path;
	return NULL;
}

static bool scale(uint64_t *count, long double factor)
{
	long double scaled = *count * factor;

	if (scaled > FDATA_MAX_COUNT)
		return false;
	*count = scaled;
	*count += scaled - *count >= 0.5L;
	return true;
}

static bool add_records(struct record_sum *sum, const fdata_records *records, long double factor)
{
	vec_for_each(given, records) {
		struct fdata_record record = *given;

		if (factor != 1 &&
		    !(scale(&record.count, factor) && scale(&record.mispredicts, factor)))
			return false;
		if ((record.count || !given->count) && !record_sum_add(sum, &record))
			return false;
	}
	return true;
}

static void add_recorded(struct weights *sum, const struct profile *input)
{
	const struct weights *earlier = &input->meta.recorded;
	CLEANUP(weights_deinit) struct weights own = { 0 };

	weights_add_profile(earlier->list.len ? &own : sum, &input->fdata);
	vec_for_each(weight, &own.list)
		if (!strmap_get(&earlier->index, weight->name))
			weights_add(sum, weight->name, weight->count);
	vec_for_each(weight, &earlier->list)
		weights_add(sum, weight->name, weight->count);
}

static struct error *add_input(struct adder *adder, struct merge_input *input,
			       uint64_t normal_total)
{
	const struct fdata *fdata = &adder->input.fdata;
	long double factor = input->weight;

	meta_deinit(&adder->input.meta);
	adder->input.meta_state = META_ABSENT;
	TRY(profile_read(&adder->input, input->path));
	fdata_drop_kernel_addresses(&adder->input.fdata);
	input->total = fdata_total(fdata);
	add_recorded(&adder->recorded, &adder->input);
	if (normal_total && input->total)
		factor *= (long double)normal_total / (long double)input->total;
	if (!add_records(&adder->records, &fdata->records, factor) ||
	    !add_records(&adder->memory, &fdata->memory, factor))
		return error_remedy(
			error_failed("%s: adding it takes a count past 2^63 - 1", input->path),
			SMALLER_REMEDY);
	return NULL;
}

static void work(void *context, unsigned int worker)
{
	struct merger *merger = context;
	struct merge *merge = merger->merge;
	struct adder *adder = &merger->adders[worker];
	bool failed = false;

	for (size_t i; !failed && (i = atomic_fetch_add(&merger->next, 1)) < merge->inputs.len;) {
		struct error *error = add_input(adder, &merge->inputs.at[i], merge->normal_total);

		pthread_mutex_lock(&merger->lock);
		while (merger->turn != i)
			pthread_cond_wait(&merger->turn_passed, &merger->lock);
		if (merger->error)
			error_free(error);
		else
			merger->error =
				error ? error :
					join(merger, &adder->input, merge->inputs.at[i].path);
		failed = merger->error != NULL;
		merger->turn++;
		pthread_cond_broadcast(&merger->turn_passed);
		pthread_mutex_unlock(&merger->lock);
	}
}

static void move_records(fdata_records *to, struct record_sum *from, const uint32_t *names,
			 bool has_target)
{
	vec_for_each(record, &from->records) {
		record->from.name = names[record->from.name];
		record->to.name = has_target ? names[record->to.name] : 0;
		vec_push(to, *record);
	}
	record_sum_deinit(from);
}

static void empty_adder(struct adder *adder, struct fdata *sum, struct weights *recorded)
{
	const struct fdata *own = &adder->input.fdata;
	AUTO_FREE uint32_t *names = xcalloc(own->names.len, sizeof(*names));

	for (size_t i = 0; i < own->names.len; i++)
		names[i] = fdata_place(sum, own->names.at[i], 0).name;
	move_records(&sum->records, &adder->records, names, sum->kind == FDATA_BRANCHES);
	move_records(&sum->memory, &adder->memory, names, true);
	vec_for_each(weight, &adder->recorded.list)
		weights_add(recorded, weight->name, weight->count);
	weights_deinit(&adder->recorded);
	profile_deinit(&adder->input);
}

/* Scaling adds no samples, so the meta file keeps each weight that differs from the recorded one.
 */
static void note_scaling(struct profile *sum, const struct weights *recorded)
{
	CLEANUP(weights_deinit) struct weights scaled = { 0 };

	weights_add_profile(&scaled, &sum->fdata);
	vec_for_each(weight, &recorded->list)
		if (weights_get(&scaled, weight->name, 0) != weight->count)
			weights_add(&sum->meta.recorded, weight->name, weight->count);
}

struct error *merge_profiles(struct merge *merge, unsigned int jobs)
{
	AUTO_FREE struct adder *adders = xcalloc(jobs, sizeof(*adders));
	CLEANUP(weights_deinit) struct weights recorded = { 0 };
	struct merger merger = { .merge = merge,
				 .adders = adders,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .turn_passed = PTHREAD_COND_INITIALIZER };

	parallel_run(MIN(jobs, merge->inputs.len), work, &merger);
	for (unsigned int i = 0; i < jobs; i++)
		empty_adder(&adders[i], &merge->profile.fdata, &recorded);
	TRY(merger.error);
	if (!merge->profile.fdata.records.len)
		return error_refused("the result would be empty: %s",
				     merger.first ?
					     "every count was scaled to zero, or is of memory" :
					     "no input holds a record");
	if (merger.first_with_meta && merger.first_without_meta)
		merge_warn(
			merge,
			"%s: has no meta file to show which code it is of, so the result gets none",
			merger.first_without_meta);
	merge->profile.meta_state = merger.first_without_meta ? META_ABSENT : META_PRESENT;
	if (merger.first_without_meta)
		meta_deinit(&merge->profile.meta);
	note_scaling(&merge->profile, &recorded);
	TRY(error_remedy(fdata_sort(&merge->profile.fdata), SMALLER_REMEDY));
	return error_remedy(fdata_check_total(&merge->profile.fdata, "the sum"), SMALLER_REMEDY);
}

void merge_deinit(struct merge *merge)
{
	vec_for_each(input, &merge->inputs) {
		free(input->path);
		free(input->identity);
	}
	strmap_deinit(&merge->identities);
	vec_free(&merge->inputs);
	texts_free(&merge->named_metas);
	texts_free(&merge->warnings);
	profile_deinit(&merge->profile);
}
