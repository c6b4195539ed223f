// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the files of the modules that ran, and makes a profile for each. */
#include "kprof/convert/steps.h"
#include "kprof/object/module.h"
#include "kprof/object/placement.h"
#include "lib/base/walk.h"

struct opened_module {
	struct convert_binary binary;
	struct profile profile; /* its meta file has the module's name */
};

/* `strip --strip-debug`, which distributions use, removes the symbols that name source files. */
static bool names_sources(const struct image *image)
{
	vec_for_each(symbol, &image->symbols)
		if (symbol->type == STT_FILE)
			return true;
	return false;
}

static bool try_debug_file(struct convert_binary *module, const char *path)
{
	const struct image *image = &module->object.image;
	struct image *debug = &module->debug;

	if (is_regular_file(path) && strcmp(path, image->path) != 0)
		error_free(image_open(debug, path));
	if (debug->type == ET_REL && debug->build_id_size == image->build_id_size &&
	    !memcmp(debug->build_id, image->build_id, image->build_id_size) && names_sources(debug))
		return true;
	image_close(debug);
	return false;
}

static bool try_debug_files(struct convert_binary *module, const text_vec *files)
{
	vec_for_each(path, files)
		if (module_path_matches(*path, basename(module->object.image.path)) &&
		    try_debug_file(module, *path))
			return true;
	return false;
}

static bool find_debug_file(struct module_set *set, const char *root, struct convert_binary *module)
{
	const struct image *image = &module->object.image;
	AUTO_FREE char *id = text_hex(image->build_id, image->build_id_size);
	AUTO_FREE char *release = module_release(image);
	AUTO_FREE char *debug_root = xasprintf("%s/usr/lib/debug", root);
	AUTO_FREE char *by_id = xasprintf("%s/.build-id/%.2s/%s.debug", debug_root, id, id + 2);
	AUTO_FREE char *beside = xasprintf("%s.debug", image->path);

	if (try_debug_file(module, beside) || try_debug_files(module, &set->files) ||
	    try_debug_file(module, by_id))
		return true;
	if (release && !set->listed_debug_files)
		module_list_installed(&set->debug_files, debug_root, release);
	set->listed_debug_files = true;
	return try_debug_files(module, &set->debug_files);
}

/* The module's own symbols lose their names but keep their indexes, which relocations hold. */
struct error *module_use_debug_file(struct module_set *set, const char *root,
				    struct convert_binary *module)
{
	struct image *image = &module->object.image;
	size_t own = image->symbols.len;

	if (!image->build_id || names_sources(image) || !find_debug_file(set, root, module))
		return NULL;
	vec_for_each(symbol, &image->symbols)
		if (symbol->section != SHN_UNDEF)
			symbol->name = "";
	strmap_deinit(&image->symbols_by_name);
	TRY(image_add_symbols(image, &module->debug, module->debug.symtab));
	for (size_t i = own; i < image->symbols.len; i++) {
		struct symbol *symbol = &image->symbols.at[i];

		if (symbol->section == SHN_UNDEF)
			symbol->addr = 0;
		else if (symbol->section < image->sections.len)
			symbol->addr += image->sections.at[symbol->section].addr;
	}
	return NULL;
}

static void bound(uint64_t *location, uint64_t end)
{
	if (*location >= end)
		*location = LOCATION_UNKNOWN;
}

/* perf's mapping is longer than the text, and can cover a module that was loaded later. */
void module_bound_counts(struct convert_ctx *ctx)
{
	uint64_t end = module_text_end(&ctx->binary->image);

	vec_for_each(branch, &ctx->counts.branches) {
		bound(&branch->from, end);
		bound(&branch->to, end);
	}
	vec_for_each(range, &ctx->counts.ranges) {
		bound(&range->start, end);
		bound(&range->end, end);
		bound(&range->source, end);
	}
	vec_for_each(sample, &ctx->counts.samples)
		bound(&sample->addr, end);
}

static struct error *try_file(struct convert_ctx *ctx, const struct sampled_module *sampled,
			      const char *path, struct object *object)
{
	if (!is_regular_file(path))
		return error_failed("%s: is missing, or is not a regular file", path);
	TRY(image_open(&object->image, path));
	if (!object_is_relocatable(object))
		return error_failed("%s: is not a module", path);
	TRY(check_module_build(ctx->options, &object->image, &sampled->id, ctx->release,
			       ctx->summary));
	return profile_prepare_target(object);
}

/* Opens the first of the files with the module's name that is the right build. */
static struct error *open_file(const struct module_set *set, struct convert_ctx *ctx,
			       const struct sampled_module *sampled, struct object *object)
{
	struct error *first = NULL;

	vec_for_each(path, &set->files) {
		if (!module_path_matches(*path, sampled->name))
			continue;

		struct error *error = try_file(ctx, sampled, *path, object);

		if (!error) {
			error_free(first);
			return NULL;
		}
		object_close(object);
		if (first)
			error_free(error);
		else
			first = error;
	}
	return first ? first : error_refused("--modules has no file of that name");
}

static void opened_module_free(struct opened_module *module)
{
	binary_deinit(&module->binary);
	profile_deinit(&module->profile);
	free(module);
}

static struct error *load(struct module_set *set, struct convert_ctx *ctx,
			  const struct sampled_module *sampled, struct opened_module *module)
{
	TRY(open_file(set, ctx, sampled, &module->binary.object));
	TRY(module_use_debug_file(set, ctx->options->root, &module->binary));
	binary_load(&module->binary);
	if (ctx->options->restore)
		TRY(object_restore(&module->binary.object));
	module->profile.meta.module = xstrdup(sampled->name);
	profile_set_target(&module->profile, &module->binary.object);
	return NULL;
}

static struct error *find_or_load(struct module_set *set, struct convert_ctx *ctx,
				  const struct sampled_module *sampled,
				  struct opened_module **module)
{
	vec_for_each(opened, &set->opened) {
		*module = *opened;
		if (strcmp((*module)->profile.meta.module, sampled->name) == 0)
			return check_module_build(ctx->options, &(*module)->binary.object.image,
						  &sampled->id, ctx->release, ctx->summary);
	}
	*module = xcalloc(1, sizeof(**module));

	struct error *error = load(set, ctx, sampled, *module);

	if (error)
		opened_module_free(*module);
	else
		vec_push(&set->opened, *module);
	return error;
}

/* @ctx holds the module's counts. */
static struct error *convert_module(struct module_set *set, struct convert_ctx *ctx,
				    const struct sampled_module *sampled)
{
	struct opened_module *module;

	TRY(find_or_load(set, ctx, sampled, &module));
	ctx->binary = &module->binary.object;
	ctx->prefixes = &module->binary.prefixes;
	ctx->profile = &module->profile;
	ctx->executed = &module->binary.executed;
	ctx->profile->fdata.kind = ctx->counts.plain_samples ? FDATA_SAMPLES : FDATA_BRANCHES;
	if (ctx->summary->matched_by == MATCHED_BY_NAME)
		convert_warn(ctx, UNCONFIRMED_FILE, ctx->summary->path, ctx->binary->image.path);
	module_bound_counts(ctx);
	if (ctx->binary->is_restored)
		translate_counts(ctx);
	return resolve_counts(ctx);
}

void modules_convert(struct module_set *set, const struct convert_ctx *ctx,
		     struct conversion *notes)
{
	vec_for_each(sampled, &ctx->modules) {
		if (!sampled->counts.branches.len && !sampled->counts.samples.len)
			continue;

		struct input_summary summary = { .path = ctx->summary->path };
		struct convert_ctx own = { .options = ctx->options,
					   .conversion = notes,
					   .summary = &summary,
					   .counts = sampled->counts,
					   .release = ctx->release };
		struct error *error = convert_module(set, &own, sampled);

		sampled->counts = own.counts;
		if (error)
			convert_warn(&own, "module %s is left out: %s", sampled->name,
				     error->message);
		error_free(error);
	}
}

void modules_add_autofdo(struct module_set *set, struct conversion *conversion)
{
	vec_for_each(opened, &set->opened) {
		struct convert_binary *binary = &(*opened)->binary;
		struct error *error = binary->executed.runs.len ?
					      autofdo_add(&conversion->autofdo, binary) :
					      NULL;

		if (error)
			vec_push(&conversion->warnings,
				 xasprintf("module %s is left out: %s",
					   (*opened)->profile.meta.module, error->message));
		error_free(error);
	}
}

void modules_finish(struct module_set *set, struct conversion *conversion)
{
	const char *events = conversion->profile.fdata.events;

	vec_for_each(opened, &set->opened) {
		struct profile *profile = &(*opened)->profile;
		const struct object *object = &(*opened)->binary.object;

		vec_for_each(hot, &conversion->modules)
			if (strcmp(hot->name, profile->meta.module) == 0)
				hot->path = xstrdup(object->image.path);
		if (!profile->fdata.records.len)
			continue;
		profile->fdata.events = events ? xstrdup(events) : NULL;
		conversion->restored += object->map.function_count;
		meta_take_module(&conversion->profile.meta, profile);
	}
}

void module_set_deinit(struct module_set *set)
{
	vec_for_each(opened, &set->opened)
		opened_module_free(*opened);
	vec_free(&set->opened);
	texts_free(&set->files);
	texts_free(&set->debug_files);
}
