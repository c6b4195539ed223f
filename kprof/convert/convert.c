// SPDX-License-Identifier: GPL-2.0-or-later
/* Each input is converted by itself, so that several give exactly the sum of separate runs. */
#include <sys/stat.h>

#include "kprof/convert/steps.h"
#include "kprof/object/func.h"
#include "kprof/object/module.h"
#include "lib/base/parallel.h"
#include "lib/base/text.h"

static struct error *refuse_empty(const struct convert_ctx *ctx)
{
	const uint64_t *classes = ctx->stats.classes;
	uint64_t total = branch_stats_total(&ctx->stats);
	const char *things = ctx->counts.plain_samples ? "samples" : "branches";
	enum branch_class most = CLASS_USED;

	if (!total)
		return error_remedy(
			error_refused("%s: holds no %s", ctx->summary->path, things),
			ctx->options->preaggregated ?
				"check the program that wrote it" :
				"a virtual machine may record empty branch stacks; --no-lbr uses the sampled addresses");
	for (int class = 0; class < CLASS_COUNT; class ++)
		if (classes[class] > classes[most])
			most = class;

	struct error *error =
		error_refused("%s: none of its %" PRIu64 " %s makes a profile for %s (%.0f%%: %s)",
			      ctx->summary->path, total, things, ctx->binary->image.path,
			      percent(classes[most], total), branch_class_label(most));

	if (most == CLASS_USER_SPACE)
		return error_remedy(error, "record the kernel, as root: `kprof record`");
	return error_remedy(
		error,
		"check the binary and any --pid or --slide; `kprof dump -p RECORDING` shows what ran");
}

static struct error *set_profile_kind(struct convert_ctx *ctx)
{
	struct fdata *fdata = &ctx->conversion->profile.fdata;
	const struct input_summary *first = ctx->conversion->inputs.at;
	enum fdata_kind kind = ctx->counts.plain_samples ? FDATA_SAMPLES : FDATA_BRANCHES;
	const char *event = kind == FDATA_SAMPLES ? ctx->counts.event : NULL;

	if (kind == FDATA_SAMPLES && ctx->options->format == FORMAT_AUTOFDO)
		return error_remedy(
			error_refused(
				"%s: an AutoFDO profile needs branch stacks, and these are plain samples",
				ctx->summary->path),
			"record branches with `kprof record`, or in QEMU with `kprof record --vm`");
	if (ctx->summary == first) {
		fdata->kind = kind;
		fdata->events = event && *event ? xstrdup(event) : NULL;
	} else if (fdata->kind != kind) {
		return error_remedy(error_refused("%s and %s: only one of them has branch stacks",
						  first->path, ctx->summary->path),
				    "convert them apart, or give --no-lbr");
	} else if (strcmp(event ? event : "", fdata->events ? fdata->events : "") != 0) {
		return error_remedy(
			error_refused("%s and %s: their samples are of different events",
				      first->path, ctx->summary->path),
			"convert them apart");
	}
	return NULL;
}

/* One input holds less than 2^62, so a check after each comes before any sum wraps. */
static struct error *check_totals(const struct convert_ctx *ctx)
{
	const struct conversion *conversion = ctx->conversion;

	if (fdata_total(&conversion->profile.fdata) <= FDATA_MAX_COUNT &&
	    branch_stats_total(&conversion->stats) <= FDATA_MAX_COUNT &&
	    conversion->stats.ranges <= FDATA_MAX_COUNT)
		return NULL;
	return error_remedy(
		error_failed("%s: with it, the counts add up to more than 2^63 - 1",
			     ctx->summary->path),
		"divide the counts, or convert the inputs apart and use `kprof merge --normalize`");
}

static void ctx_deinit(struct convert_ctx *ctx)
{
	branch_counts_deinit(&ctx->counts);
	vec_for_each(module, &ctx->modules) {
		free(module->name);
		branch_counts_deinit(&module->counts);
	}
	vec_free(&ctx->modules);
	free(ctx->release);
}

void binary_load(struct convert_binary *binary)
{
	object_load_symtab(&binary->object);
	if (!binary->object.is_kernel)
		return;
	object_load_sites(&binary->object, PATCH_TABLES);
	binary->prefixes = prefixes_measure(&binary->object.symtab);
}

struct first_pass {
	struct convert_ctx *ctx;
	const char *path;
	struct convert_binary *unloaded; /* or NULL */
	struct error *error;
};

/* Collecting needs only the image, so a second thread loads the rest meanwhile. */
static void collect_or_load(void *context, unsigned int worker)
{
	struct first_pass *pass = context;

	if (worker > 0)
		binary_load(pass->unloaded);
	else if (pass->ctx->options->preaggregated)
		pass->error = collect_preaggregated(pass->ctx, pass->path);
	else
		pass->error = collect_recording(pass->ctx, pass->path);
}

struct second_pass {
	struct convert_ctx *ctx;
	struct module_set *modules;
	struct conversion module_notes;
	struct error *error;
};

static void resolve_binary_or_modules(void *context, unsigned int worker)
{
	struct second_pass *pass = context;

	if (worker > 0 || pass->ctx->options->jobs == 1)
		modules_convert(pass->modules, pass->ctx, &pass->module_notes);
	if (worker == 0)
		pass->error = resolve_counts(pass->ctx);
}

static void move_texts(text_vec *to, text_vec *from)
{
	vec_for_each(text, from)
		vec_push(to, *text);
	vec_free(from);
}

/* Much of resolving runs on one thread, so a second one converts the modules meanwhile. */
static struct error *resolve_all(struct convert_ctx *ctx, struct module_set *modules)
{
	struct second_pass pass = { .ctx = ctx, .modules = modules };

	parallel_run(ctx->modules.len && ctx->options->jobs > 1 ? 2 : 1, resolve_binary_or_modules,
		     &pass);
	move_texts(&ctx->conversion->warnings, &pass.module_notes.warnings);
	move_texts(&ctx->conversion->undecoded, &pass.module_notes.undecoded);
	return pass.error;
}

static struct error *convert_input(struct convert_ctx *ctx, struct module_set *modules,
				   const char *path, struct convert_binary *unloaded)
{
	struct conversion *conversion = ctx->conversion;
	struct first_pass pass = { ctx, path, unloaded, NULL };
	const char *label = ctx->options->input_label;

	if (!label)
		label = strcmp(path, "-") == 0 ? "standard input" : path;
	vec_push(&conversion->inputs, (struct input_summary){ .path = xstrdup(label) });
	ctx->summary = vec_last(&conversion->inputs);
	if (unloaded && ctx->options->jobs == 1)
		binary_load(unloaded);
	parallel_run(unloaded && ctx->options->jobs > 1 ? 2 : 1, collect_or_load, &pass);
	TRY(pass.error);
	TRY(set_profile_kind(ctx));
	if (unloaded && ctx->options->restore)
		TRY(object_restore(&unloaded->object));
	if (object_is_relocatable(ctx->binary))
		module_bound_counts(ctx);
	if (ctx->binary->is_restored)
		translate_counts(ctx);

	unsigned __int128 before = fdata_total(&conversion->profile.fdata);

	TRY(resolve_all(ctx, modules));
	if (fdata_total(&conversion->profile.fdata) == before ||
	    !(ctx->stats.classes[CLASS_USED] + ctx->stats.ranges_used))
		return refuse_empty(ctx);
	branch_stats_add(&conversion->stats, &ctx->stats);
	return check_totals(ctx);
}

struct file_id {
	dev_t device;
	ino_t inode;
	const char *path;
};

typedef VEC(struct file_id) file_ids;

/*
 * The name under which this input was already given, or NULL. A --threads directory is recognised
 * by the file "data" in it.
 */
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

static struct error *check_options(const struct object *binary,
				   const struct convert_options *options)
{
	bool is_module = object_is_relocatable(binary);

	if (options->preaggregated && (is_module || options->modules.len))
		return error_remedy(
			error_failed("pre-aggregated text does not say where modules were loaded"),
			"convert the perf recording instead");
	if (!binary->is_kernel && options->modules.len)
		return error_failed("%s: is not a kernel, so --modules does not apply",
				    binary->image.path);
	if ((!binary->is_kernel || is_module) && (options->has_slide || options->kallsyms))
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
		if (!module->path)
			module->path =
				module_find(&files, (struct module_query){ module->recorded,
									   .release = release });
}

static void finish(struct conversion *conversion, const struct object *binary, const char *root)
{
	const struct image *image = &binary->image;
	struct meta *meta = &conversion->profile.meta;

	conversion->is_kernel = binary->is_kernel && !object_is_relocatable(binary);
	conversion->restored += binary->map.function_count;
	/* The original of a program that BOLT rewrote is not there to describe. */
	if (!binary->bat.len)
		profile_set_target(&conversion->profile, binary);
	if (meta->release && conversion->modules.len)
		find_module_files(conversion, root, meta->release);
	vec_sort(&conversion->modules, compare_modules);
	sort_unique(&conversion->undecoded);
	vec_for_each(table, &binary->tables)
		if ((PATCH_TABLES & TABLE_BIT(table->id)) && !table_is_sound(table))
			vec_push(
				&conversion->warnings,
				xasprintf(
					"%s: cannot read its %s, so branches at those sites are left out",
					image->path, table->name));
}

void binary_deinit(struct convert_binary *binary)
{
	object_close(&binary->object);
	image_close(&binary->debug);
	vec_free(&binary->executed.runs);
	vec_free(&binary->executed.calls);
}

static struct error *open_binary(struct object *binary, const struct convert_options *options)
{
	TRY(object_open(binary, options->binary));
	if (!binary->is_kernel && options->format == FORMAT_FDATA)
		TRY(bat_read(&binary->bat, &binary->image));
	return profile_prepare_target(binary);
}

struct error *convert_check_binary(const char *path, enum profile_format format)
{
	CLEANUP(binary_deinit) struct convert_binary binary = { 0 };

	TRY(profile_open_target(&binary.object, path));
	return format == FORMAT_AUTOFDO ? autofdo_require_dwarf(&binary) : NULL;
}

static struct error *make_autofdo(struct conversion *conversion, struct convert_binary *binary,
				  struct module_set *modules)
{
	TRY(autofdo_add(&conversion->autofdo, binary));
	if (binary->object.is_kernel && !conversion->autofdo.flow_sensitive)
		vec_push(
			&conversion->warnings,
			xasprintf(
				"%s: was built without CONFIG_AUTOFDO_CLANG, so the profile cannot tell "
				"apart the branches of one line, and gains less",
				binary->object.image.path));
	modules_add_autofdo(modules, conversion);
	return NULL;
}

struct error *convert(struct conversion *conversion, const struct convert_options *options)
{
	CLEANUP(binary_deinit) struct convert_binary binary = { 0 };
	CLEANUP(module_set_deinit) struct module_set modules = { 0 };
	uint64_t samples_left = options->max_samples;
	AUTO_VEC file_ids seen = { 0 };

	TRY(open_binary(&binary.object, options));
	TRY(check_options(&binary.object, options));
	vec_for_each(path, &options->modules)
		TRY(module_list_given(&modules.files, *path));
	if (object_is_relocatable(&binary.object))
		TRY(module_use_debug_file(&modules, options->root, &binary));
	conversion->format = options->format;
	if (options->format == FORMAT_AUTOFDO)
		TRY(autofdo_require_dwarf(&binary));
	for (size_t i = 0; i < options->inputs.len && samples_left; i++) {
		CLEANUP(ctx_deinit)
		struct convert_ctx ctx = { .options = options,
					   .binary = &binary.object,
					   .base = profile_code_base(&binary.object),
					   .prefixes = &binary.prefixes,
					   .conversion = conversion,
					   .profile = &conversion->profile,
					   .executed = &binary.executed,
					   .samples_left = samples_left };
		const char *earlier = seen_before(&seen, options->inputs.at[i]);

		if (earlier) {
			convert_warn(&ctx, "%s: is the same file as %s, and counts once",
				     options->inputs.at[i], earlier);
			continue;
		}
		TRY(convert_input(&ctx, &modules, options->inputs.at[i], i == 0 ? &binary : NULL));
		samples_left -= ctx.summary->totals.samples;
	}
	if (options->format == FORMAT_AUTOFDO)
		TRY(make_autofdo(conversion, &binary, &modules));
	modules_finish(&modules, conversion);
	finish(conversion, &binary.object, options->root);
	return NULL;
}

void conversion_deinit(struct conversion *conversion)
{
	profile_deinit(&conversion->profile);
	autofdo_deinit(&conversion->autofdo);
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
