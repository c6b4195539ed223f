// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/outcomes.h"

#include <jansson.h>

#include "kprof/safety/plan.h"

#define SUMMARY_MAX_BYTES ((size_t)256 << 20)
#define BOM "\xef\xbb\xbf"
#define SUMMARY_REMEDY "give what `kprof optimize --json` printed for this kernel"

/* Beside the reasons: nothing stands in its way, and nothing is known to have. */
enum {
	OUTCOME_ELIGIBLE = REASON_COUNT,
	OUTCOME_KEPT,
	OUTCOME_COUNT
};

struct judging {
	struct kernel kernel;
	struct profile profile; /* made of a recording's counts */
	struct plan plan;
	struct code_map own_map;
	json_t *summary;
	struct strmap reported; /* each function's reason in @summary */
};

static void judging_deinit(struct judging *judging)
{
	plan_deinit(&judging->plan);
	profile_deinit(&judging->profile);
	kernel_close(&judging->kernel);
	code_map_deinit(&judging->own_map);
	strmap_deinit(&judging->reported);
	json_decref(judging->summary);
}

static struct error *note_reported(struct judging *judging, const json_t *function,
				   const char *path)
{
	const char *name = json_string_value(json_object_get(function, "name"));
	const char *id = json_string_value(json_object_get(function, "outcome"));

	for (enum reason reason = 0; name && id && reason < REASON_COUNT; reason++) {
		if (strcmp(id, reason_id(reason)) == 0) {
			*strmap_put(&judging->reported, name) = reason;
			return NULL;
		}
	}
	return error_failed("%s: a function has no name, or no outcome that this kprof knows",
			    path);
}

static struct error *read_summary(struct judging *judging, const char *path)
{
	CLEANUP(input_close) struct input input = { 0 };
	json_error_t problem;

	TRY(input_open(&input, path, SUMMARY_MAX_BYTES));

	size_t skip = input.size >= strlen(BOM) && memcmp(input.data, BOM, strlen(BOM)) == 0 ?
			      strlen(BOM) :
			      0;

	judging->summary =
		json_loadb((const char *)input.data + skip, input.size - skip, 0, &problem);
	if (!judging->summary)
		return error_failed("%s: line %d: %s", path, problem.line, problem.text);

	const json_t *functions =
		json_object_get(json_object_get(judging->summary, "profile"), "functions");

	if (!json_is_array(functions))
		return error_failed("%s: has no profile.functions", path);
	for (size_t i = 0; i < json_array_size(functions); i++)
		TRY(note_reported(judging, json_array_get(functions, i), path));
	return NULL;
}

static const struct profile *weigh(struct judging *judging, const struct outcome_inputs *inputs)
{
	struct fdata *fdata = &judging->profile.fdata;

	if (inputs->profile)
		return inputs->profile;
	fdata->kind = FDATA_SAMPLES;
	vec_for_each(place, &inputs->weights) {
		const struct function *function =
			function_at(&judging->kernel.functions, place->addr);
		AUTO_FREE char *name = function ? function_name(function) : NULL;

		if (name)
			vec_push(&fdata->records,
				 (struct fdata_record){ .from = fdata_place(fdata, name, 0),
							.count = place->weight });
	}
	return &judging->profile;
}

static bool is_rewritten(const struct code_map *map, uint64_t addr)
{
	vec_for_each(function, &map->functions)
		if (function->addr == addr || function->addr + function->cold_offset == addr)
			return true;
	return false;
}

static int judge(const struct judging *judging, const struct code_map *map,
		 const struct candidate *candidate)
{
	const size_t *reported = strmap_get(&judging->reported, candidate->name);

	if (map && is_rewritten(map, candidate->addr))
		return REASON_NONE;
	if (reported && (*reported || !map))
		return (int)*reported;
	if (candidate->reason)
		return candidate->reason;
	return map || judging->summary ? OUTCOME_KEPT : OUTCOME_ELIGIBLE;
}

static struct outcome named(int number)
{
	if (number == OUTCOME_ELIGIBLE)
		return (struct outcome){ .id = "eligible",
					 .text = "nothing is known to stand in its way" };
	if (number == OUTCOME_KEPT)
		return (struct outcome){
			.id = "kept", .text = "no better order was found, or it had no profile"
		};
	return (struct outcome){ .id = reason_id(number), .text = reason_text(number) };
}

static void add_up(struct outcomes *outcomes, const struct judging *judging,
		   const struct code_map *map)
{
	struct outcome rows[OUTCOME_COUNT];

	for (int i = 0; i < OUTCOME_COUNT; i++)
		rows[i] = named(i);
	vec_for_each(candidate, &judging->plan.candidates) {
		struct outcome *row = &rows[judge(judging, map, candidate)];

		row->functions++;
		row->weight += candidate->weight;
		outcomes->weight += candidate->weight;
		if (candidate->function)
			vec_push(&outcomes->functions,
				 (struct judged_function){
					 candidate->addr,
					 candidate->addr + candidate->function->size, row->id });
	}
	for (int i = 0; i < OUTCOME_COUNT; i++) {
		rows[i].rank = i == REASON_NONE || i == OUTCOME_ELIGIBLE ? 0 : ~rows[i].weight;
		if (rows[i].functions)
			vec_push(&outcomes->rows, rows[i]);
	}
	vec_sort_by_key(&outcomes->rows);
	outcomes->is_forecast = !map && !judging->summary;
}

struct error *outcomes_init(struct outcomes *outcomes, const struct outcome_inputs *inputs)
{
	CLEANUP(judging_deinit) struct judging judging = { 0 };
	const struct code_map *map = inputs->map;
	const char *summary = inputs->summary;
	struct error *error = kernel_open(&judging.kernel, inputs->vmlinux);

	if (error && !summary) {
		error_free(error);
		return NULL;
	}
	TRY(error);
	if (summary)
		TRY(error_remedy(read_summary(&judging, summary), SUMMARY_REMEDY));

	const struct section *own = image_section(&judging.kernel.image, CODE_MAP_SECTION);

	if (!map && own && own->data) {
		TRY(error_prefix(code_map_decode(&judging.own_map, own->data, own->size), "%s",
				 judging.kernel.image.path));
		map = &judging.own_map;
	}
	plan_init(&judging.plan, &judging.kernel, weigh(&judging, inputs));
	add_up(outcomes, &judging, map);
	return NULL;
}

void outcomes_deinit(struct outcomes *outcomes)
{
	vec_free(&outcomes->rows);
	vec_free(&outcomes->functions);
}

const char *outcome_at(const struct outcomes *outcomes, uint64_t addr)
{
	const struct judged_function *function = vec_floor(&outcomes->functions, addr);

	return function && addr < function->end ? function->id : NULL;
}
