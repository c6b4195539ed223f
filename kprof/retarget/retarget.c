// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/retarget/context.h"
#include "lib/base/text.h"

static const struct {
	const char *id, *text;
} carriages[CARRIAGE_COUNT] = {
	[CARRIED_EXACTLY] = { "exact", "the same code" },
	[CARRIED_BY_BLOCKS] = { "blocks", "changed, and carried block by block" },
	[CARRIED_BY_OFFSETS] = { "offsets", "not known to be the same, but the lines fit" },
	[DROPPED_CODE_DIFFERS] = { "code-differs", "dropped: too little of it matches" },
	[DROPPED_NOT_FOUND] = { "not-found", "dropped: no function has this name" },
};

const char *carriage_id(enum carriage carriage)
{
	return carriages[carriage].id;
}

const char *carriage_text(enum carriage carriage)
{
	return carriages[carriage].text;
}

void carrier_load(struct carrier *carrier, const struct function *function)
{
	code_load(&carrier->code, function);
	carrier->shape.blocks.len = carrier->shape.size = 0;
	if (carrier->code.decoded)
		shape_of(&carrier->shape, &carrier->code);
}

static void carrier_deinit(struct carrier *carrier)
{
	for (size_t i = 0; carrier->subjects && i < carrier->old->fdata.names.len; i++) {
		vec_free(&carrier->subjects[i].lines);
		free(carrier->subjects[i].symbol);
		free(carrier->subjects[i].stem);
	}
	free(carrier->subjects);
	shape_deinit(&carrier->shape);
	code_deinit(&carrier->code);
	binary_close(&carrier->binary);
}

static void list_subjects(struct carrier *carrier)
{
	const struct fdata *fdata = &carrier->old->fdata;

	carrier->subjects = xcalloc(fdata->names.len, sizeof(*carrier->subjects));
	for (size_t i = 0; i < fdata->names.len; i++) {
		carrier->subjects[i].name = fdata->names.at[i];
		carrier->subjects[i].profiled = meta_find(&carrier->old->meta, fdata->names.at[i]);
	}
	vec_for_each(record, &fdata->records) {
		if (!record->from.symbol)
			continue;
		vec_push(&carrier->subjects[record->from.name].lines, record);
		carrier->subjects[record->from.name].weight += record->count;
	}
}

static struct error *carry(struct carrier *carrier, const struct subject *subject,
			   struct carried_function *result, new_lines *lines)
{
	const struct meta_function *profiled = subject->profiled;
	CLEANUP(shape_deinit) struct shape old = { 0 };

	carrier_load(carrier, subject->function);
	result->new_name = function_name(subject->function);
	if (subject->same_code) {
		result->carriage = CARRIED_EXACTLY;
		result->kept = carry_exactly(carrier, subject, lines);
	} else if (profiled && profiled->blocks && carrier->shape.size) {
		if (!shape_parse(&old, profiled->blocks, profiled->size))
			return error_failed("the blocks of %s are damaged", subject->name);
		result->carriage = CARRIED_BY_BLOCKS;
		result->kept = carry_by_blocks(carrier, subject, &old, lines);
	} else {
		result->carriage = CARRIED_BY_OFFSETS;
		result->kept = carry_by_offsets(carrier, subject, lines);
	}
	if (!result->kept)
		result->carriage = DROPPED_CODE_DIFFERS;
	return NULL;
}

static struct error *carry_all(struct carrier *carrier, struct retargeting *result,
			       new_lines *lines)
{
	const struct fdata *fdata = &carrier->old->fdata;

	for (size_t i = 0; i < fdata->names.len; i++) {
		const struct subject *subject = &carrier->subjects[i];

		if (!subject->weight)
			continue;
		vec_push(&result->functions,
			 (struct carried_function){ .old_name = xstrdup(subject->name),
						    .carriage = DROPPED_NOT_FOUND,
						    .weight = subject->weight });

		struct carried_function *function = vec_last(&result->functions);

		if (subject->function)
			TRY(carry(carrier, subject, function, lines));
		if (!function->kept)
			vec_for_each(line, &subject->lines)
				carry_entry(carrier, *line, lines);
		result->weight += function->weight;
		result->kept += function->kept;
	}
	vec_for_each(record, &fdata->records)
		if (!record->from.symbol)
			carry_entry(carrier, record, lines);
	return NULL;
}

static struct fdata_place place_of(struct carrier *carrier, struct profile *profile, uint64_t addr)
{
	const struct function *function = binary_function_at(&carrier->binary, addr);

	if (!function)
		return fdata_unknown(&profile->fdata);

	AUTO_FREE char *name = function_name(function);

	if (!meta_find(&profile->meta, name)) {
		code_load(&carrier->code, function);
		meta_add_code(&profile->meta, &carrier->code);
	}
	return fdata_place(&profile->fdata, name, addr - function->addr);
}

static struct error *make_profile(struct carrier *carrier, struct profile *profile,
				  const new_lines *lines)
{
	const struct fdata *old = &carrier->old->fdata;

	profile->fdata.kind = old->kind;
	profile->fdata.bolted = old->bolted;
	profile->fdata.events = old->events ? xstrdup(old->events) : NULL;
	binary_identify(&carrier->binary, profile);
	vec_for_each(line, lines) {
		struct fdata_record record = { .from = place_of(carrier, profile, line->from),
					       .count = line->count,
					       .mispredicts = line->mispredicts };

		if (old->kind == FDATA_BRANCHES)
			record.to = place_of(carrier, profile, line->to);
		vec_push(&profile->fdata.records, record);
	}
	return fdata_sort(&profile->fdata);
}

/* A function's counts stay scaled by the same factor, whatever its name and weight are now. */
static void carry_scaling(struct retargeting *result, const struct weights *recorded)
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

static int compare_losses(const void *left, const void *right)
{
	const struct carried_function *a = left, *b = right;

	if (a->weight - a->kept != b->weight - b->kept)
		return COMPARE(b->weight - b->kept, a->weight - a->kept);
	return strcmp(a->old_name, b->old_name);
}

struct error *retarget(struct retargeting *result, struct profile *old, const char *path,
		       const char *binary)
{
	CLEANUP(carrier_deinit) struct carrier carrier = { .old = old };
	AUTO_VEC new_lines lines = { 0 };

	TRY(fdata_check_total(&old->fdata, path));
	TRY(fdata_sort(&old->fdata));
	TRY(binary_open(&carrier.binary, binary));
	binary_analyse(&carrier.binary);
	code_init(&carrier.code, &carrier.binary);
	list_subjects(&carrier);
	find_functions(&carrier);
	TRY(error_remedy(error_prefix(carry_all(&carrier, result, &lines), "%s.meta", path),
			 "restore the meta file, or convert the recording again"));
	vec_sort(&result->functions, compare_losses);
	TRY(error_prefix(make_profile(&carrier, &result->profile, &lines), "%s", path));
	carry_scaling(result, &old->meta.recorded);
	/* A path through inserted code repeats its count on each edge. */
	return error_prefix(fdata_check_total(&result->profile.fdata, path), "once carried to %s",
			    binary);
}

void retargeting_deinit(struct retargeting *result)
{
	profile_deinit(&result->profile);
	vec_for_each(function, &result->functions) {
		free(function->old_name);
		free(function->new_name);
	}
	vec_free(&result->functions);
}

struct error *retarget_if_needed(struct profile *profile, const char *path,
				 const struct image *image)
{
	CLEANUP(retargeting_deinit) struct retargeting result = { 0 };
	AUTO_FREE char *id = text_hex(image->build_id, image->build_id_size);
	struct meta *meta = &profile->meta;

	if (profile->meta_state != META_PRESENT || (meta->build_id && !strcmp(meta->build_id, id)))
		return NULL;
	TRY(retarget(&result, profile, path, image->path));
	vec_for_each(function, &result.functions)
		if (function->kept < function->weight)
			vec_push(&result.profile.losses,
				 (struct profile_loss){ xstrdup(function->old_name),
							function->weight - function->kept,
							function->new_name != NULL });
	/* Messages about the fit name the release that was recorded. */
	free(result.profile.meta.release);
	result.profile.meta.release = meta->release ? xstrdup(meta->release) : NULL;
	profile_deinit(profile);
	*profile = result.profile;
	result.profile = (struct profile){ 0 };
	return NULL;
}
