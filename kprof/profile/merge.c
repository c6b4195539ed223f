// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each thread reads inputs and adds them to a sum of its own. Whether an input is compatible with
 * the others is checked in the order given, so that the messages do not depend on timing.
 */
#include "kprof/profile/merge.h"

#include <pthread.h>
#include <stdatomic.h>

#include "kprof/profile/sum.h"
#include "lib/base/parallel.h"

#define SMALLER_REMEDY "use smaller weights, or --normalize with a smaller total"

struct merge_thread {
	struct fdata input; /* the latest one; its table of names serves all the fields below */
	struct record_sum records, memory;
	struct seen_texts functions; /* those in the meta files that this thread has read */
	/* The weights before any scaling: by name, and from files that were scaled earlier. */
	u64_vec name_weights;
	struct weights recorded;
};

/* What is kept of an input whose records have been added, until its turn to be checked. */
struct input_summary {
	bool ready, has_records;
	struct error *error;
	struct profile profile; /* without names or records */
};

struct merger {
	struct merge *merge;
	struct merge_thread *threads;
	atomic_size_t next_to_read;
	pthread_mutex_t lock; /* for all that follows, and for @merge */
	struct input_summary *summaries;
	size_t next_to_check;
	/* Paths for messages. Inputs with no records do not count. */
	const char *first, *first_with_meta, *first_without_meta;
	struct error *error;
};

#define merge_warn(merge, ...) vec_push(&(merge)->warnings, xasprintf(__VA_ARGS__))

/* perf2bolt writes an event with its modifiers, as in "cycles:u:". They are ignored here. */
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
	/* Keep the text that sorts first, so that input order cannot change a merge. */
	if (part->events && (!sum->events || strcmp(part->events, sum->events) < 0)) {
		free(sum->events);
		sum->events = xstrdup(part->events);
	}
	return NULL;
}

/*
 * Linking the same code again changes the build-id. So the hashes of the functions decide, and the
 * build-id counts only if there is no function in common.
 */
static struct error *check_same_code(const struct meta *sum, const struct meta *part)
{
	size_t shared = part->seen_functions;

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
		"move them all to one build with `kprof retarget`, or merge those of each build by themselves"));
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

static struct error *join_input(struct merger *merger, const struct input_summary *summary,
				const char *path)
{
	if (!summary->has_records) {
		merge_warn(merger->merge, "%s: holds no records", path);
		return NULL;
	}
	TRY(join_kind(merger, &summary->profile.fdata, path));
	if (summary->profile.meta_state == META_PRESENT)
		return join_meta(merger, &summary->profile.meta, path);
	if (!merger->first_without_meta)
		merger->first_without_meta = path;
	return NULL;
}

/* Checks every input whose turn has come, so that no thread waits for a slower one. */
static void join_ready_inputs(struct merger *merger)
{
	const struct merge *merge = merger->merge;

	for (; merger->next_to_check < merge->inputs.len; merger->next_to_check++) {
		struct input_summary *summary = &merger->summaries[merger->next_to_check];
		const char *path = merge->inputs.at[merger->next_to_check].path;

		if (!summary->ready)
			return;
		if (merger->error)
			error_free(summary->error);
		else if (summary->error)
			merger->error = summary->error;
		else
			merger->error = join_input(merger, summary, path);
		profile_deinit(&summary->profile);
	}
}

static bool has_records(const struct fdata *fdata)
{
	return fdata->records.len || fdata->memory.len;
}

/* Rounds to the nearest count. False if that would be too large. */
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
		/* A record that scaling has reduced to nothing is left out. */
		if ((record.count || !given->count) && !record_sum_add(sum, &record))
			return false;
	}
	return true;
}

/* An input that an earlier merge scaled states the original weights of the functions concerned. */
static void add_recorded(struct merge_thread *thread, const struct weights *original)
{
	CLEANUP(weights_deinit) struct weights own = { 0 };

	if (!original->list.len) {
		fdata_add_weights(&thread->input, &thread->name_weights);
		return;
	}
	weights_add_profile(&own, &thread->input);
	vec_for_each(weight, &own.list)
		if (!strmap_get(&original->index, weight->name))
			weights_add(&thread->recorded, weight->name, weight->count);
	vec_for_each(weight, &original->list)
		weights_add(&thread->recorded, weight->name, weight->count);
}

/* Leaves the records in @thread->input, and the rest in @summary. */
static struct error *read_input(struct merge_thread *thread, const char *path,
				struct input_summary *summary)
{
	struct profile *profile = &summary->profile;
	const struct fdata *fdata = &thread->input;

	*profile = (struct profile){ .fdata = thread->input, .seen = &thread->functions };

	struct error *error = profile_read(profile, path);

	thread->input = profile->fdata;
	profile->fdata = (struct fdata){ .kind = fdata->kind,
					 .bolted = fdata->bolted,
					 .events = fdata->events ? xstrdup(fdata->events) : NULL };
	summary->has_records = has_records(fdata);
	/* This thread's later inputs are joined after this one, so they need not repeat these. */
	if (!error && summary->has_records)
		meta_add_to_seen(&profile->meta, &thread->functions);
	return error;
}

static struct error *add_input(struct merge_thread *thread, struct merge_input *input,
			       uint64_t normal_total, struct input_summary *summary)
{
	struct fdata *fdata = &thread->input;
	long double factor = input->weight;

	TRY(read_input(thread, input->path, summary));
	fdata_drop_kernel_addresses(fdata);
	input->total = fdata_total(fdata);
	add_recorded(thread, &summary->profile.meta.recorded);
	if (normal_total && input->total)
		factor *= (long double)normal_total / (long double)input->total;
	if (!add_records(&thread->records, &fdata->records, factor) ||
	    !add_records(&thread->memory, &fdata->memory, factor))
		return error_remedy(
			error_failed("%s: adding it takes a count past 2^63 - 1", input->path),
			SMALLER_REMEDY);
	return NULL;
}

static void add_inputs(void *context, unsigned int worker)
{
	struct merger *merger = context;
	struct merge *merge = merger->merge;

	for (bool failed = false; !failed;) {
		size_t i = atomic_fetch_add(&merger->next_to_read, 1);

		if (i >= merge->inputs.len)
			return;

		struct input_summary *summary = &merger->summaries[i];

		summary->error = add_input(&merger->threads[worker], &merge->inputs.at[i],
					   merge->normal_total, summary);
		failed = summary->error != NULL;
		pthread_mutex_lock(&merger->lock);
		summary->ready = true;
		join_ready_inputs(merger);
		failed |= merger->error != NULL;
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

/* Moves what @thread has added up into @sum and @recorded, and frees the rest. */
static void collect_thread(struct merge_thread *thread, struct fdata *sum, struct weights *recorded)
{
	const struct fdata *own = &thread->input;
	AUTO_FREE uint32_t *names = xcalloc(own->names.len, sizeof(*names));

	for (size_t i = 0; i < own->names.len; i++)
		names[i] = fdata_location(sum, own->names.at[i], 0).name;
	move_records(&sum->records, &thread->records, names, sum->kind == FDATA_BRANCHES);
	move_records(&sum->memory, &thread->memory, names, true);
	weights_add_names(recorded, own, &thread->name_weights);
	vec_for_each(weight, &thread->recorded.list)
		weights_add(recorded, weight->name, weight->count);
	vec_free(&thread->name_weights);
	weights_deinit(&thread->recorded);
	seen_deinit(&thread->functions);
	fdata_deinit(&thread->input);
}

/*
 * Scaling changes counts but adds no samples. So for each function whose weight has changed, the
 * meta file keeps the original one, by which `kprof report` estimates how well it was sampled.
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
	AUTO_FREE struct merge_thread *threads = xcalloc(jobs, sizeof(*threads));
	AUTO_FREE struct input_summary *summaries = xcalloc(merge->inputs.len, sizeof(*summaries));
	CLEANUP(weights_deinit) struct weights recorded = { 0 };
	struct merger merger = { .merge = merge,
				 .threads = threads,
				 .summaries = summaries,
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	parallel_run(MIN(jobs, merge->inputs.len), add_inputs, &merger);
	for (unsigned int i = 0; i < jobs; i++)
		collect_thread(&threads[i], &merge->profile.fdata, &recorded);
	TRY(merger.error);
	if (!has_records(&merge->profile.fdata))
		return error_refused("the result would be empty: %s",
				     merger.first ? "every count was scaled to zero" :
						    "no input holds a record");
	if (merger.first_with_meta && merger.first_without_meta)
		merge_warn(
			merge,
			"%s: has no meta file to show which code it was recorded on, so the result gets none",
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
