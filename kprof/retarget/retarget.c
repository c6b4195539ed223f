// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/module.h"
#include "kprof/profile/target.h"
#include "kprof/retarget/context.h"
#include "kprof/retarget/parts.h"
#include "lib/base/text.h"

static const struct {
	const char *id, *text;
} kinds[MATCH_KIND_COUNT] = {
	[REMAPPED_EXACTLY] = { "exact", "the same code" },
	[REMAPPED_BY_BLOCKS] = { "blocks", "changed, and matched block by block" },
	[REMAPPED_BY_OFFSETS] = { "offsets", "not known to be the same, but its edges match" },
	[DROPPED_CODE_DIFFERS] = { "code-differs", "dropped: too little of it matches" },
	[DROPPED_NOT_FOUND] = { "not-found", "dropped: no function has this name" },
};

const char *match_kind_id(enum match_kind kind)
{
	return kinds[kind].id;
}

const char *match_kind_text(enum match_kind kind)
{
	return kinds[kind].text;
}

void retarget_load(struct retarget_ctx *ctx, const struct symbol *function)
{
	func_load_blocks(&ctx->func, ctx->binary, function);
	ctx->hashes.blocks.len = ctx->hashes.size = 0;
	if (ctx->func.decoded)
		block_hashes_of(&ctx->hashes, &ctx->func);
}

static void ctx_deinit(struct retarget_ctx *ctx)
{
	for (size_t i = 0; ctx->names && i < ctx->funcs.len; i++) {
		free(ctx->names[i].plain);
		free(ctx->names[i].base);
	}
	free(ctx->names);
	func_profiles_deinit(&ctx->funcs);
	block_hashes_deinit(&ctx->hashes);
	func_deinit(&ctx->func);
}

static struct error *remap(struct retarget_ctx *ctx, const struct func_profile *old_func,
			   struct remapped_func *result, edge_vec *edges)
{
	const struct meta_function *recorded = old_func->recorded;
	CLEANUP(block_hashes_deinit) struct block_hashes old = { 0 };

	retarget_load(ctx, old_func->symbol);
	result->new_name = bolt_name(old_func->symbol);
	if (old_func->match == CODE_SAME) {
		result->kind = REMAPPED_EXACTLY;
		result->kept = remap_exactly(ctx, old_func, edges);
	} else if (recorded && recorded->blocks && ctx->hashes.size) {
		if (!block_hashes_parse(&old, recorded->blocks, recorded->size))
			return error_failed("the blocks of %s are damaged", old_func->name);
		result->kind = REMAPPED_BY_BLOCKS;
		result->kept = remap_by_blocks(ctx, old_func, &old, edges);
	} else {
		result->kind = REMAPPED_BY_OFFSETS;
		result->kept = remap_by_offsets(ctx, old_func, edges);
	}
	if (!result->kept)
		result->kind = DROPPED_CODE_DIFFERS;
	return NULL;
}

static void remapped_func_deinit(struct remapped_func *function)
{
	free(function->old_name);
	free(function->new_name);
}

/* A function that has moved to another file is not lost, so it is not listed as dropped. */
static struct error *remap_all(struct retarget_ctx *ctx, struct retargeting *result,
			       edge_vec *edges)
{
	const struct fdata *fdata = &ctx->old->fdata;

	vec_for_each(old_func, &ctx->funcs) {
		if (!old_func->weight)
			continue;
		vec_push(&result->functions,
			 (struct remapped_func){ .old_name = xstrdup(old_func->name),
						 .kind = DROPPED_NOT_FOUND,
						 .weight = old_func->weight });

		struct remapped_func *function = vec_last(&result->functions);

		if (old_func->symbol)
			TRY(remap(ctx, old_func, function, edges));
		if (!function->kept)
			vec_for_each(record, &old_func->edges)
				remap_entry(ctx, *record, edges);
		if (!function->kept && old_func->recorded && old_func->recorded->moved) {
			remapped_func_deinit(function);
			result->functions.len--;
			continue;
		}
		result->weight += function->weight;
		result->kept += function->kept;
	}
	vec_for_each(record, &fdata->records)
		if (!record->from.symbol)
			remap_entry(ctx, record, edges);
	return NULL;
}

static struct error *make_profile(struct retarget_ctx *ctx, struct profile *profile,
				  const edge_vec *edges)
{
	const struct fdata *old = &ctx->old->fdata;
	const func_hashes_vec none = { 0 };
	CLEANUP(edge_writer_deinit)
	struct edge_writer writer = { .profile = profile, .binary = ctx->binary, .known = &none };

	profile->fdata.kind = old->kind;
	profile->fdata.bolted = old->bolted;
	profile->fdata.events = old->events ? xstrdup(old->events) : NULL;
	profile_set_target(profile, ctx->binary);
	edge_writer_add(&writer, edges);
	return fdata_sort(&profile->fdata);
}

/* A function's counts stay scaled by the same factor, whatever its name and weight are now. */
static void remap_scaling(struct retargeting *result, const struct weights *recorded)
{
	CLEANUP(weights_deinit) struct weights scaled = { 0 };
	CLEANUP(weights_deinit) struct weights unscaled = { 0 };
	CLEANUP(weights_deinit) struct weights now = { 0 };

	vec_for_each(function, &result->functions) {
		if (!function->kept)
			continue;
		weights_add(&scaled, function->new_name, function->weight);
		weights_add(&unscaled, function->new_name,
			    weights_get(recorded, function->old_name, function->weight));
	}
	weights_add_profile(&now, &result->profile.fdata);
	vec_for_each(was, &scaled.list) {
		unsigned __int128 weight = weights_get(&now, was->name, 0);
		unsigned __int128 count =
			weight * weights_get(&unscaled, was->name, 0) / was->count;

		if (count != weight)
			weights_add(&result->profile.meta.recorded, was->name,
				    MIN(count, FDATA_MAX_COUNT));
	}
}

static int compare_dropped(const void *left, const void *right)
{
	const struct remapped_func *a = left, *b = right;

	if (a->weight - a->kept != b->weight - b->kept)
		return COMPARE(b->weight - b->kept, a->weight - a->kept);
	return strcmp(a->old_name, b->old_name);
}

struct error *retarget(struct retargeting *result, struct profile *old, const char *path,
		       const struct object *binary)
{
	CLEANUP(ctx_deinit) struct retarget_ctx ctx = { .old = old, .binary = binary };
	AUTO_VEC edge_vec edges = { 0 };

	TRY(fdata_check_total(&old->fdata, path));
	TRY(fdata_sort(&old->fdata));
	TRY(profile_require_target(binary));
	profile_group(&ctx.funcs, old);
	find_functions(&ctx);
	TRY(error_remedy(error_prefix(remap_all(&ctx, result, &edges), "%s.meta", path),
			 "restore the meta file, or convert the recording again"));
	vec_sort(&result->functions, compare_dropped);
	TRY(error_prefix(make_profile(&ctx, &result->profile, &edges), "%s", path));
	remap_scaling(result, &old->meta.recorded);
	/* A path through inserted code repeats its count on each edge. */
	return error_prefix(fdata_check_total(&result->profile.fdata, path),
			    "once retargeted to %s", binary->image.path);
}

void retargeting_deinit(struct retargeting *result)
{
	profile_deinit(&result->profile);
	vec_for_each(function, &result->functions)
		remapped_func_deinit(function);
	vec_free(&result->functions);
	vec_for_each(module, &result->modules)
		free(module->name);
	vec_free(&result->modules);
}

static void load_target(struct object *binary)
{
	object_load_symtab(binary);
	if (binary->is_kernel)
		object_load_sites(binary, PATCH_TABLES);
}

static bool was_retargeted(const struct retargeting *result, const char *name)
{
	vec_for_each(module, &result->modules)
		if (strcmp(module->name, name) == 0)
			return true;
	return false;
}

/* Adds the module's profile to @parts, if it has one. Separate debug files are passed over. */
static struct error *retarget_module(struct retargeting *result, struct meta *parts,
				     const struct part_index *index, const char *path,
				     const char *module_path)
{
	CLEANUP(object_close) struct object module = { 0 };
	CLEANUP(profile_deinit) struct profile part = { 0 };
	CLEANUP(retargeting_deinit) struct retargeting own = { 0 };

	TRY(image_open(&module.image, module_path));
	part_index_select(index, &module.image, &part);
	if (!part.meta.module || !part_has_weight(&part) || !image_code_bounds(&module.image).end ||
	    was_retargeted(result, part.meta.module))
		return NULL;
	TRY(profile_prepare_target(&module));
	load_target(&module);
	TRY(retarget(&own, &part, path, &module));
	if (own.weight)
		vec_push(&result->modules, (struct remapped_module){ xstrdup(part.meta.module),
								     own.weight, own.kept });
	if (own.kept)
		meta_take_module(parts, &own.profile);
	return NULL;
}

static struct error *retarget_modules(struct retargeting *result, struct meta *parts,
				      const struct profile *old, const char *path,
				      const char *modules)
{
	CLEANUP(texts_free) text_vec files = { 0 };
	CLEANUP(part_index_deinit) struct part_index index;

	part_index_init(&index, old);
	TRY(module_list_given(&files, modules));
	vec_for_each(file, &files)
		TRY(retarget_module(result, parts, &index, path, *file));
	return NULL;
}

struct error *retarget_to_file(struct retargeting *result, struct profile *old, const char *path,
			       const char *binary_path, const char *modules, unsigned int least)
{
	CLEANUP(object_close) struct object binary = { 0 };
	CLEANUP(meta_deinit) struct meta parts = { 0 };

	TRY(profile_open_target(&binary, binary_path));
	if (modules && (!binary.is_kernel || object_is_relocatable(&binary)))
		return error_failed("%s: is not a vmlinux, so --modules does not apply",
				    binary_path);
	load_target(&binary);
	if (modules)
		TRY(retarget_modules(result, &parts, old, path, modules));
	TRY(profile_select_part(old, path, &binary.image, modules));
	TRY(profile_require_part(old, path));
	TRY(retarget(result, old, path, &binary));

	struct meta *kept = modules ? &parts : &old->meta;

	result->profile.meta.modules = kept->modules;
	memset(&kept->modules, 0, sizeof(kept->modules));
	if (!result->weight)
		return error_refused("%s: the profile is empty", path);
	if (result->kept && percent(result->kept, result->weight) >= least)
		return NULL;
	return error_remedy(error_refused("%s: only %.1f%% of the profile can be retargeted to %s",
					  path, percent(result->kept, result->weight), binary_path),
			    "record a profile on this build%s",
			    result->kept ? ", or lower --min-fit" : "");
}

struct error *retarget_if_needed(struct profile *profile, const char *path,
				 const struct object *binary)
{
	const struct image *image = &binary->image;
	CLEANUP(retargeting_deinit) struct retargeting result = { 0 };
	AUTO_FREE char *id = text_hex(image->build_id, image->build_id_size);
	struct meta *meta = &profile->meta;

	if (profile->meta_state != META_PRESENT || same_text(meta->build_id, id) ||
	    (meta->module && !profile->fdata.records.len))
		return NULL;
	TRY(retarget(&result, profile, path, binary));
	vec_for_each(function, &result.functions)
		if (function->kept < function->weight)
			vec_push(&result.profile.dropped,
				 (struct dropped_weight){ xstrdup(function->old_name),
							  function->weight - function->kept,
							  function->new_name != NULL });
	/* Messages about the match rate name the release that was recorded. */
	free(result.profile.meta.release);
	result.profile.meta.release = meta->release ? xstrdup(meta->release) : NULL;
	profile_deinit(profile);
	*profile = result.profile;
	result.profile = (struct profile){ 0 };
	return NULL;
}
