// SPDX-License-Identifier: GPL-2.0-or-later
/* Each input is converted by itself, so that several give exactly the sum of separate runs. */
#include <sys/stat.h>

#include "kprof/convert/steps.h"
#include "kprof/object/module.h"
#include "lib/base/parallel.h"
#include "lib/base/text.h"

/* Percentages of what falls in the binary and does not fit its code. */
#define MISFIT_WARNING 1.0
#define MISFIT_LIMIT 10.0
#define MISFIT_LIMIT_IF_VOUCHED 50.0

static struct error *refuse_empty(const struct job *job)
{
	const uint64_t *fates = job->accounts.fates;
	uint64_t total = accounts_total(&job->accounts);
	const char *things = job->trace.plain_samples ? "samples" : "branches";
	enum fate most = FATE_USED;

	if (!total)
		return error_remedy(
			error_refused("%s: holds no %s", job->summary->path, things),
			job->options->preaggregated ?
				"check the program that wrote it" :
				"a virtual machine may record empty branch stacks; --no-lbr uses the sampled addresses");
	for (int fate = 0; fate < FATE_COUNT; fate++)
		if (fates[fate] > fates[most])
			most = fate;

	struct error *error =
		error_refused("%s: none of its %" PRIu64 " %s makes a profile for %s (%.0f%%: %s)",
			      job->summary->path, total, things, job->binary->image.path,
			      percent(fates[most], total), fate_label(most));

	if (most == FATE_USER_SPACE)
		return error_remedy(error, "record the kernel, as root: `perf record -a -j any,k`");
	return error_remedy(
		error,
		"check the binary and any --pid or --slide; `kprof dump -p RECORDING` shows what ran");
}

static struct error *check_fit(struct job *job)
{
	const uint64_t *fates = job->accounts.fates;
	double misfit = percent(fates[FATE_MISMATCHED], fates[FATE_MISMATCHED] + fates[FATE_USED]);
	bool vouched = job->summary->evidence == EVIDENCE_BUILD_ID || job->options->ignore_build_id;
	AUTO_FREE char *finding = xasprintf(
		"%s: %.1f%% of its %s in %s do not fit the code there", job->summary->path, misfit,
		job->trace.plain_samples ? "samples" : "branches", job->binary->image.path);

	if (misfit > (vouched ? MISFIT_LIMIT_IF_VOUCHED : MISFIT_LIMIT))
		return error_remedy(error_refused("%s", finding),
				    "give the very binary that was running%s",
				    job->binary->is_kernel ? ", and the slide of that boot" : "");
	if (misfit > MISFIT_WARNING)
		job_warn(job, "%s, and are left out", finding);
	return NULL;
}

static struct error *settle_kind(struct job *job)
{
	struct fdata *fdata = &job->conversion->profile.fdata;
	const struct input_summary *first = job->conversion->inputs.at;
	enum fdata_kind kind = job->trace.plain_samples ? FDATA_SAMPLES : FDATA_BRANCHES;
	const char *event = kind == FDATA_SAMPLES ? job->trace.event : NULL;

	if (job->summary == first) {
		fdata->kind = kind;
		fdata->events = event && *event ? xstrdup(event) : NULL;
	} else if (fdata->kind != kind) {
		return error_remedy(error_refused("%s and %s: only one of them has branch stacks",
						  first->path, job->summary->path),
				    "convert them apart, or give --no-lbr");
	} else if (strcmp(event ? event : "", fdata->events ? fdata->events : "") != 0) {
		return error_remedy(
			error_refused("%s and %s: their samples are of different events",
				      first->path, job->summary->path),
			"convert them apart");
	}
	return NULL;
}

/* One input holds less than 2^62, so a check after each comes before any sum wraps. */
static struct error *check_totals(const struct job *job)
{
	const struct conversion *conversion = job->conversion;

	if (fdata_total(&conversion->profile.fdata) <= FDATA_MAX_COUNT &&
	    accounts_total(&conversion->accounts) <= FDATA_MAX_COUNT &&
	    conversion->accounts.runs <= FDATA_MAX_COUNT)
		return NULL;
	return error_remedy(
		error_failed("%s: with it, the counts add up to more than 2^63 - 1",
			     job->summary->path),
		"divide the counts, or convert the inputs apart and use `kprof merge --normalize`");
}

static void job_deinit(struct job *job)
{
	trace_deinit(&job->trace);
}

struct start {
	struct job *job;
	const char *path;
	struct binary *unanalysed; /* or NULL */
	struct error *error;
};

/* Collecting needs no functions yet, so they are found meanwhile. */
static void collect_or_analyse(void *context, unsigned int worker)
{
	struct start *start = context;

	if (worker > 0)
		binary_analyse(start->unanalysed);
	else if (start->job->options->preaggregated)
		start->error = collect_preaggregated(start->job, start->path);
	else
		start->error = collect_recording(start->job, start->path);
}

static struct error *convert_input(struct job *job, const char *path, struct binary *unanalysed)
{
	struct conversion *conversion = job->conversion;
	struct start start = { job, path, unanalysed, NULL };
	const char *label = job->options->input_label;

	if (!label)
		label = strcmp(path, "-") == 0 ? "standard input" : path;
	vec_push(&conversion->inputs, (struct input_summary){ .path = xstrdup(label) });
	job->summary = vec_last(&conversion->inputs);
	if (unanalysed && job->options->jobs == 1)
		binary_analyse(unanalysed);
	parallel_run(unanalysed && job->options->jobs > 1 ? 2 : 1, collect_or_analyse, &start);
	TRY(start.error);
	TRY(settle_kind(job));
	if (unanalysed && job->options->restore)
		TRY(binary_restore(unanalysed));
	if (job->binary->restoration.functions.len)
		TRY(replay_trace(job));

	unsigned __int128 before = fdata_total(&conversion->profile.fdata);

	TRY(resolve_trace(job));
	TRY(check_fit(job));
	if (fdata_total(&conversion->profile.fdata) == before ||
	    !(job->accounts.fates[FATE_USED] + job->accounts.runs_used))
		return refuse_empty(job);
	accounts_add(&conversion->accounts, &job->accounts);
	return check_totals(job);
}

struct file_id {
	dev_t device;
	ino_t inode;
	const char *path;
};

typedef VEC(struct file_id) file_ids;

/* The earlier name of this input, or NULL. A --threads folder is known by the file "data" in it. */
static const char *seen_before(file_ids *seen, const char *path)
{
	AUTO_FREE char *header = xasprintf("%s/data", path);
	struct stat status;

	if (strcmp(path, "-") == 0 ? fstat(0, &status) < 0 :
				     stat(header, &status) < 0 && stat(path, &status) < 0)
		return NULL;
	vec_for_each(file, seen)
		if (file->device == status.st_dev && file->inode == status.st_ino)
			return file->path;
	vec_push(seen, (struct file_id){ status.st_dev, status.st_ino, path });
	return NULL;
}

static struct error *check_options(const struct binary *binary,
				   const struct convert_options *options)
{
	if (!binary->is_kernel && (options->has_slide || options->kallsyms))
		return error_failed("%s: is not a kernel, so --slide and --kallsyms do not apply",
				    binary->image.path);
	if (!slide_is_possible(&binary->image, options->slide))
		return error_failed("--slide: is not a multiple of 2 MiB below 1 GiB");
	return NULL;
}

static int compare_modules(const void *left, const void *right)
{
	const struct hot_module *a = left, *b = right;

	return a->count != b->count ? COMPARE(b->count, a->count) : strcmp(a->name, b->name);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static void sort_unique(text_vec *texts)
{
	size_t kept = 0;

	vec_sort(texts, compare_texts);
	vec_for_each(text, texts) {
		if (kept && strcmp(texts->at[kept - 1], *text) == 0)
			free(*text);
		else
			texts->at[kept++] = *text;
	}
	texts->len = kept;
}

static void find_module_files(struct conversion *conversion, const char *root, const char *release)
{
	CLEANUP(texts_free) text_vec files = { 0 };

	vec_for_each(module, &conversion->modules)
		if (*module->recorded == '/')
			vec_push(&files, xasprintf("%s%s", root, module->recorded));
	module_list_installed(&files, root, release);
	vec_for_each(module, &conversion->modules)
		module->path = module_find(
			&files, (struct module_query){ module->recorded, .release = release });
}

static void finish(struct conversion *conversion, const struct binary *binary, const char *root)
{
	const struct image *image = &binary->image;
	struct meta *meta = &conversion->profile.meta;

	conversion->is_kernel = binary->is_kernel;
	conversion->restored = binary->restoration.functions.len;
	binary_identify(binary, &conversion->profile);
	if (meta->release && conversion->modules.len)
		find_module_files(conversion, root, meta->release);
	vec_sort(&conversion->modules, compare_modules);
	sort_unique(&conversion->undecoded);
	vec_for_each(table, &binary->unread_tables)
		vec_push(
			&conversion->warnings,
			xasprintf("%s: cannot read its %s, so branches at those sites are left out",
				  image->path, *table));
}

struct error *convert(struct conversion *conversion, const struct convert_options *options)
{
	CLEANUP(binary_close) struct binary binary = { 0 };
	uint64_t samples_left = options->max_samples;
	AUTO_VEC file_ids seen = { 0 };

	TRY(binary_open(&binary, options->binary));
	TRY(check_options(&binary, options));
	for (size_t i = 0; i < options->inputs.len && samples_left; i++) {
		CLEANUP(job_deinit)
		struct job job = { .options = options,
				   .binary = &binary,
				   .conversion = conversion,
				   .samples_left = samples_left };
		const char *earlier = seen_before(&seen, options->inputs.at[i]);

		if (earlier) {
			job_warn(&job, "%s: is the same file as %s, and counts once",
				 options->inputs.at[i], earlier);
			continue;
		}
		TRY(convert_input(&job, options->inputs.at[i], i == 0 ? &binary : NULL));
		samples_left -= job.summary->totals.samples;
	}
	finish(conversion, &binary, options->root);
	return NULL;
}

void conversion_deinit(struct conversion *conversion)
{
	profile_deinit(&conversion->profile);
	vec_for_each(input, &conversion->inputs)
		free(input->path);
	vec_free(&conversion->inputs);
	vec_for_each(module, &conversion->modules) {
		free(module->name);
		free(module->recorded);
		free(module->path);
	}
	vec_free(&conversion->modules);
	texts_free(&conversion->undecoded);
	texts_free(&conversion->warnings);
}
