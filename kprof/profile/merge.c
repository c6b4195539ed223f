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
struct merge_summary {
	bool ready, has_records;
	struct error *error;
	struct profile profile; /* without names or records, but with its modules */
	long double factor;	/* by which its counts are multiplied */
};

/* The sum of one module's profiles. Its records are added when an input is checked. */
struct module_sum {
	struct profile profile;
	struct record_sum records;
	struct weights recorded;
	const char *first; /* the path of the first input that has the module */
};

struct merger {
	struct merge *merge;
	struct merge_thread *threads;
	atomic_size_t next_to_read;
	pthread_mutex_t lock; /* for all that follows, and for @merge */
	struct merge_summary *summaries;
	size_t next_to_check;
	/* Paths for messages. Inputs with no records do not count. */
	const char *first, *first_with_meta, *first_without_meta;
	VEC(struct module_sum) modules;
	struct strmap module_index; /* to indexes into @modules, plus 1 */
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

/* @first is the path of the first input in @sum, and is set if it is NULL. */
static struct error *join_meta(struct merger *merger, struct meta *sum, const char **first,
			       const struct meta *part, const char *path)
{
	if (!*first) {
		*first = path;
		sum->build_id = part->build_id ? xstrdup(part->build_id) : NULL;
		sum->release = part->release ? xstrdup(part->release) : NULL;
	}
	TRY(error_remedy(
		error_prefix(check_same_code(sum, part),
			     "%s: is of another kernel or program than the profiles from %s on",
			     path, *first),
		"move them all to one build with `kprof retarget`, or merge those of each build by themselves"));
	if (sum->build_id && !same_text(sum->build_id, part->build_id)) {
		merge_warn(
			merger->merge,
			"%s: its build-id is not that of %s, but their shared functions have the same code",
			path, *first);
		free(sum->build_id);
		sum->build_id = NULL;
	}
	vec_for_each(function, &part->functions)
		meta_describe(meta_add(sum, function->name, function->size, function->hash),
			      function->file, function->blocks);
	return NULL;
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
static void add_recorded(struct weights *sum, const struct fdata *input,
			 const struct weights *original)
{
	CLEANUP(weights_deinit) struct weights own = { 0 };

	weights_add_profile(&own, input);
	vec_for_each(weight, &own.list)
		if (!strmap_get(&original->index, weight->name))
			weights_add(sum, weight->name, weight->count);
	vec_for_each(weight, &original->list)
		weights_add(sum, weight->name, weight->count);
}

static struct error *count_too_large(const char *path)
{
	return error_remedy(error_failed("%s: adding it takes a count past 2^63 - 1", path),
			    SMALLER_REMEDY);
}

/* Makes @records, whose names are those of @from, use the names of @to. */
static void rename_records(fdata_records *records, const struct fdata *from, struct fdata *to)
{
	AUTO_FREE uint32_t *names = xcalloc(from->names.len, sizeof(*names));

	for (size_t i = 0; i < from->names.len; i++)
		names[i] = fdata_location(to, from->names.at[i], 0).name;
	vec_for_each(record, records) {
		record->from.name = names[record->from.name];
		record->to.name = to->kind == FDATA_BRANCHES ? names[record->to.name] : 0;
	}
}

static struct error *join_module(struct merger *merger, struct profile *part, long double factor,
				 const char *path)
{
	const size_t *known = strmap_get(&merger->module_index, part->meta.module);

	if (!known) {
		vec_push(
			&merger->modules,
			(struct module_sum){ .profile = { .fdata.kind = part->fdata.kind,
							  .meta.module = xstrdup(part->meta.module),
							  .meta_state = META_PRESENT } });
		*strmap_put(&merger->module_index,
			    vec_last(&merger->modules)->profile.meta.module) = merger->modules.len;
	}

	struct module_sum *sum =
		known ? &merger->modules.at[*known - 1] : vec_last(&merger->modules);

	TRY(join_kind(merger, &part->fdata, path));
	TRY(join_meta(merger, &sum->profile.meta, &sum->first, &part->meta, path));
	add_recorded(&sum->recorded, &part->fdata, &part->meta.recorded);
	fdata_drop_kernel_addresses(&part->fdata);
	rename_records(&part->fdata.records, &part->fdata, &sum->profile.fdata);
	return add_records(&sum->records, &part->fdata.records, factor) ? NULL :
									  count_too_large(path);
}

static struct error *join_input(struct merger *merger, const struct merge_summary *summary,
				const char *path)
{
	const struct meta *meta = &summary->profile.meta;

	vec_for_each(module, &meta->modules)
		TRY(error_prefix(join_module(merger, module, summary->factor, path), "module %s",
				 module->meta.module));
	if (!summary->has_records && !meta->modules.len)
		merge_warn(merger->merge, "%s: holds no records", path);
	if (!summary->has_records)
		return NULL;
	TRY(join_kind(merger, &summary->profile.fdata, path));
	if (summary->profile.meta_state == META_PRESENT)
		return join_meta(merger, &merger->merge->profile.meta, &merger->first_with_meta,
				 meta, path);
	if (!merger->first_without_meta)
		merger->first_without_meta = path;
	return NULL;
}

/* Checks every input whose turn has come, so that no thread waits for a slower one. */
static void join_ready_inputs(struct merger *merger)
{
	const struct merge *merge = merger->merge;

	for (; merger->next_to_check < merge->inputs.len; merger->next_to_check++) {
		struct merge_summary *summary = &merger->summaries[merger->next_to_check];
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

/* Turns the profile of one module into a kernel's profile that holds nothing but that module. */
static struct error *wrap_module(struct profile *profile, struct fdata *input, const char *path)
{
	CLEANUP(profile_deinit)
	struct profile module = { .meta = profile->meta, .meta_state = META_PRESENT };
	AUTO_FREE char *text = fdata_text(input);

	profile->meta = (struct meta){ 0 };
	input->records.len = input->memory.len = 0;
	TRY(fdata_parse(&module.fdata, text, strlen(text), path));
	meta_take_module(&profile->meta, &module);
	return NULL;
}

/* Leaves the records in @thread->input, and the rest in @summary. */
static struct error *read_input(struct merge_thread *thread, const char *path,
				struct merge_summary *summary)
{
	struct profile *profile = &summary->profile;
	const struct fdata *fdata = &thread->input;

	*profile = (struct profile){ .fdata = thread->input, .seen = &thread->functions };

	struct error *error = profile_read(profile, path);

	thread->input = profile->fdata;
	profile->fdata = (struct fdata){ .kind = fdata->kind,
					 .bolted = fdata->bolted,
					 .events = fdata->events ? xstrdup(fdata->events) : NULL };
	if (!error && profile->meta.module)
		error = wrap_module(profile, &thread->input, path);
	summary->has_records = has_records(fdata);
	/* This thread's later inputs are joined after this one, so they need not repeat these. */
	if (!error && summary->has_records)
		meta_add_to_seen(&profile->meta, &thread->functions);
	return error;
}

static struct error *add_input(struct merge_thread *thread, struct merge_input *input,
			       uint64_t normal_total, struct merge_summary *summary)
{
	struct fdata *fdata = &thread->input;
	const struct meta *meta = &summary->profile.meta;

	TRY(read_input(thread, input->path, summary));
	fdata_drop_kernel_addresses(fdata);
	input->total = fdata_total(fdata);
	vec_for_each(module, &meta->modules)
		input->total += fdata_total(&module->fdata);
	if (meta->recorded.list.len)
		add_recorded(&thread->recorded, fdata, &meta->recorded);
	else
		fdata_add_weights(fdata, &thread->name_weights);
	summary->factor = input->weight;
	if (normal_total && input->total)
		summary->factor *= (long double)normal_total / (long double)input->total;
	if (!add_records(&thread->records, &fdata->records, summary->factor) ||
	    !add_records(&thread->memory, &fdata->memory, summary->factor))
		return count_too_large(input->path);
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

		struct merge_summary *summary = &merger->summaries[i];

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

static struct error *finish_sum(struct profile *sum, const struct weights *recorded)
{
	note_scaling(sum, recorded);
	TRY(error_remedy(fdata_sort(&sum->fdata), SMALLER_REMEDY));
	return error_remedy(fdata_check_total(&sum->fdata, "the sum"), SMALLER_REMEDY);
}

/* Moves the modules' sums into the result, and frees the rest of them. */
static void collect_modules(struct merger *merger)
{
	struct profile *result = &merger->merge->profile;

	strmap_deinit(&merger->module_index);
	vec_for_each(sum, &merger->modules) {
		struct fdata *fdata = &sum->profile.fdata;

		fdata->events = result->fdata.events ? xstrdup(result->fdata.events) : NULL;
		vec_for_each(record, &sum->records.records)
			vec_push(&fdata->records, *record);
		if (!merger->error)
			merger->error = finish_sum(&sum->profile, &sum->recorded);
		if (fdata->records.len)
			meta_take_module(&result->meta, &sum->profile);
		profile_deinit(&sum->profile);
		record_sum_deinit(&sum->records);
		weights_deinit(&sum->recorded);
	}
	vec_free(&merger->modules);
}

/* The sum of profiles of one module is again a plain profile of that module. */
static void unwrap_module(struct profile *profile)
{
	struct profile module = *profile->meta.modules.at;

	profile->meta.modules.len = 0;
	profile_deinit(profile);
	*profile = module;
}

struct error *merge_profiles(struct merge *merge, unsigned int jobs)
{
	AUTO_FREE struct merge_thread *threads = xcalloc(jobs, sizeof(*threads));
	AUTO_FREE struct merge_summary *summaries = xcalloc(merge->inputs.len, sizeof(*summaries));
	CLEANUP(weights_deinit) struct weights recorded = { 0 };
	struct merger merger = { .merge = merge,
				 .threads = threads,
				 .summaries = summaries,
				 .lock = PTHREAD_MUTEX_INITIALIZER };

	parallel_run(MIN(jobs, merge->inputs.len), add_inputs, &merger);
	for (unsigned int i = 0; i < jobs; i++)
		collect_thread(&threads[i], &merge->profile.fdata, &recorded);
	collect_modules(&merger);
	TRY(merger.error);

	size_t modules = merge->profile.meta.modules.len;

	if (modules && merger.first_without_meta)
		return error_remedy(
			error_refused(
				"%s: has no meta file, so the result would get none and lose the modules' profiles",
				merger.first_without_meta),
			"give it one with `kprof retarget`, or leave it out");
	if (modules == 1 && !has_records(&merge->profile.fdata)) {
		unwrap_module(&merge->profile);
		return NULL;
	}
	if (!modules && !has_records(&merge->profile.fdata))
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
	return finish_sum(&merge->profile, &recorded);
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
