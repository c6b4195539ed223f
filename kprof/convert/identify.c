// SPDX-License-Identifier: GPL-2.0-or-later
/* Is this a recording of this binary, and where was it loaded? */
#include "kprof/convert/steps.h"
#include "kprof/object/module.h"
#include "lib/base/text.h"

#define OR_IGNORE ", or --ignore-build-id if it is the same code linked again"

static struct error *check_machine(const struct convert_ctx *ctx, const struct recording *recording)
{
	const char *arch = recording->arch;

	if (!arch || strcmp(arch, "x86_64") == 0 || strcmp(arch, "amd64") == 0)
		return NULL;
	return error_refused("%s: was recorded on %s, and %s is for x86-64", recording->path, arch,
			     ctx->binary->image.path);
}

static struct error *find_slide(struct convert_ctx *ctx, const struct recording *recording)
{
	const struct convert_options *options = ctx->options;
	const struct image *image = &ctx->binary->image;
	struct kallsyms_slide given = { .slide = options->slide };
	uint64_t *slide = &ctx->summary->slide;
	struct error *error = slide_from_recording(image, recording, slide);
	bool stated = !error;

	if (!options->has_slide && !options->kallsyms)
		return error;
	error_free(error);
	if (options->kallsyms)
		TRY(slide_from_kallsyms(image, options->kallsyms, &given));
	if (stated && *slide != given.slide)
		return error_remedy(
			error_refused("%s: states another KASLR slide than %s gives",
				      recording->path,
				      options->kallsyms ? options->kallsyms : "--slide"),
			"leave out --kallsyms and --slide: the slide is new on every boot");
	*slide = given.slide;
	return NULL;
}

struct error *identify_kernel(struct convert_ctx *ctx, const struct recording *recording)
{
	enum matched_by *matched_by = &ctx->summary->matched_by;

	TRY(check_machine(ctx, recording));

	struct error *error = slide_check_kernel(&ctx->binary->image, recording, matched_by);

	if (error && !ctx->options->ignore_build_id)
		return error_remedy(error, "%s" OR_IGNORE, error->remedy);
	if (error)
		convert_warn(ctx, "%s", error->message);
	else if (*matched_by != MATCHED_BY_BUILD_ID)
		convert_warn(
			ctx,
			"%s: there is no build-id to compare; going by %show well it matches the code",
			recording->path,
			*matched_by == MATCHED_BY_RELEASE ? "the kernel release and " : "");
	error_free(error);
	return find_slide(ctx, recording);
}

struct error *check_module_build(const struct convert_options *options, const struct image *image,
				 const struct recorded_id *id, const char *release,
				 struct input_summary *summary)
{
	AUTO_FREE char *built_for = module_release(image);
	bool confirmed = id && recorded_id_matches(id, image->build_id, image->build_id_size);

	summary->matched_by = confirmed ? MATCHED_BY_BUILD_ID : MATCHED_BY_NAME;
	if (confirmed || options->ignore_build_id)
		return NULL;
	if (id && id->size) {
		AUTO_FREE char *recorded = text_hex(id->bytes, id->size);
		AUTO_FREE char *linked = text_hex(image->build_id, image->build_id_size);

		return error_remedy(
			error_refused(
				"%s: recorded on another build: the module had the build-id %s, and %s has %s",
				summary->path, recorded, image->path, *linked ? linked : "none"),
			"give the file that was loaded" OR_IGNORE);
	}
	if (release && built_for && strcmp(release, built_for) != 0)
		return error_remedy(error_refused("%s: recorded on Linux %s, and %s is for %s",
						  summary->path, release, image->path, built_for),
				    "give the file that was loaded" OR_IGNORE);
	return NULL;
}

/* The module with the binary's build-id, or else the one with its name; or NULL. */
static const struct module_map *find_module(const struct image *image,
					    const struct recording *recording)
{
	AUTO_FREE char *wanted = module_image_name(image);
	const struct module_map *named = NULL;

	vec_for_each(module, &recording->maps.modules) {
		const struct recorded_id *id = recording_file_id(recording, module->file);
		AUTO_FREE char *name = module_name(module->file->name);

		if (id && recorded_id_matches(id, image->build_id, image->build_id_size))
			return module;
		if (strcmp(name, wanted) == 0)
			named = module;
	}
	return named;
}

struct error *identify_module(struct convert_ctx *ctx, const struct recording *recording,
			      const struct module_map **found)
{
	const struct image *image = &ctx->binary->image;

	TRY(check_machine(ctx, recording));
	*found = find_module(image, recording);
	if (!*found)
		return error_remedy(
			error_refused("%s: lists no module with the name or build-id of %s",
				      recording->path, image->path),
			"load the module before recording starts, and record as root, from whom the "
			"kernel does not hide its address");
	TRY(check_module_build(ctx->options, image, recording_file_id(recording, (*found)->file),
			       recording->release, ctx->summary));
	if (ctx->summary->matched_by == MATCHED_BY_NAME)
		convert_warn(ctx, UNCONFIRMED_FILE, recording->path, image->path);
	return NULL;
}

/* A library is mapped under the name that its links lead to. */
static bool has_same_name(const struct image *image, const struct mapped_file *object)
{
	AUTO_FREE char *resolved = realpath(image->path, NULL);
	AUTO_FREE char *name = xstrdup(basename(object->name));

	if (ends_with(name, " (deleted)"))
		name[strlen(name) - strlen(" (deleted)")] = '\0';
	return strcmp(name, basename(image->path)) == 0 ||
	       (resolved && strcmp(name, basename(resolved)) == 0);
}

static enum matched_by match_file(const struct convert_ctx *ctx, const struct recording *recording,
				  const struct mapped_file *object)
{
	const struct image *image = &ctx->binary->image;
	const struct recorded_id *id = recording_file_id(recording, object);

	if (object->kind != MAPPED_USER)
		return MATCHED_BY_NONE;
	if (id && recorded_id_matches(id, image->build_id, image->build_id_size))
		return MATCHED_BY_BUILD_ID;
	if (id && !ctx->options->ignore_build_id)
		return MATCHED_BY_NONE;
	return has_same_name(image, object) ? MATCHED_BY_NAME : MATCHED_BY_NONE;
}

bool is_program(const struct convert_ctx *ctx, const struct recording *recording,
		const struct mapped_file *object)
{
	return match_file(ctx, recording, object) != MATCHED_BY_NONE;
}

static struct error *explain_absence(const struct convert_ctx *ctx,
				     const struct recording *recording)
{
	const struct image *image = &ctx->binary->image;
	const struct mapped_file *object;

	for (size_t i = 0; (object = maps_file(&recording->maps, i)); i++) {
		const struct recorded_id *id = recording_file_id(recording, object);

		if (!id || !has_same_name(image, object))
			continue;

		AUTO_FREE char *recorded = text_hex(id->bytes, id->size);
		AUTO_FREE char *linked = text_hex(image->build_id, image->build_id_size);

		return error_remedy(
			error_refused(
				"%s: recorded on another build: %s had the build-id %s, and %s has %s",
				recording->path, object->name, recorded, image->path,
				*linked ? linked : "none"),
			"give the file that was running" OR_IGNORE);
	}
	return error_remedy(
		error_refused("%s: no process in it mapped a file with the name or build-id of %s",
			      recording->path, image->path),
		"`kprof dump -p RECORDING` shows what ran");
}

struct error *identify_program(struct convert_ctx *ctx, const struct recording *recording)
{
	enum matched_by *best = &ctx->summary->matched_by;
	const struct mapped_file *object;

	TRY(check_machine(ctx, recording));
	for (size_t i = 0; (object = maps_file(&recording->maps, i)); i++) {
		enum matched_by matched_by = match_file(ctx, recording, object);

		*best = MAX(*best, matched_by);
	}
	if (*best == MATCHED_BY_NONE)
		return explain_absence(ctx, recording);
	if (*best == MATCHED_BY_NAME)
		convert_warn(ctx, UNCONFIRMED_FILE, recording->path, ctx->binary->image.path);
	return NULL;
}
