// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/status.h"

#include <jansson.h>

#include "kprof/object/kernel.h"
#include "kprof/safety/plan.h"

#define SUMMARY_MAX_BYTES ((size_t)256 << 20)
#define BOM "\xef\xbb\xbf"
#define SUMMARY_REMEDY "give what `kprof optimize --json` printed for this kernel"

/* Beside the reasons: nothing stands in its way, and nothing is known to have. */
enum {
	STATUS_ELIGIBLE = SKIP_COUNT,
	STATUS_KEPT,
	STATUS_COUNT
};

struct status_classifier {
	struct object kernel;
	struct profile profile; /* made of a recording's counts */
	struct plan plan;
	struct addr_map own_map;
	json_t *summary;
	struct strmap reported; /* each function's reason in @summary */
};

static void classifier_deinit(struct status_classifier *classifier)
{
	plan_deinit(&classifier->plan);
	profile_deinit(&classifier->profile);
	object_close(&classifier->kernel);
	addr_map_deinit(&classifier->own_map);
	strmap_deinit(&classifier->reported);
	json_decref(classifier->summary);
}

static struct error *note_reported(struct status_classifier *classifier, const json_t *function,
				   const char *path)
{
	const char *name = json_string_value(json_object_get(function, "name"));
	const char *id = json_string_value(json_object_get(function, "outcome"));

	for (enum skip_reason reason = 0; name && id && reason < SKIP_COUNT; reason++) {
		if (strcmp(id, skip_reason_id(reason)) == 0) {
			*strmap_put(&classifier->reported, name) = reason;
			return NULL;
		}
	}
	return error_failed("%s: a function has no name, or no outcome that this kprof knows",
			    path);
}

static struct error *read_summary(struct status_classifier *classifier, const char *path)
{
	CLEANUP(input_close) struct input input = { 0 };
	json_error_t problem;

	TRY(input_open(&input, path, SUMMARY_MAX_BYTES));

	size_t skip = input.size >= strlen(BOM) && memcmp(input.data, BOM, strlen(BOM)) == 0 ?
			      strlen(BOM) :
			      0;

	classifier->summary =
		json_loadb((const char *)input.data + skip, input.size - skip, 0, &problem);
	if (!classifier->summary)
		return error_failed("%s: line %d: %s", path, problem.line, problem.text);

	const json_t *functions =
		json_object_get(json_object_get(classifier->summary, "profile"), "functions");

	if (!json_is_array(functions))
		return error_failed("%s: has no profile.functions", path);
	for (size_t i = 0; i < json_array_size(functions); i++)
		TRY(note_reported(classifier, json_array_get(functions, i), path));
	return NULL;
}

static const struct profile *profile_of(struct status_classifier *classifier,
					const struct profile_view *view)
{
	struct fdata *fdata = &classifier->profile.fdata;

	if (view->is_profile)
		return &view->profile;
	fdata->kind = FDATA_SAMPLES;
	vec_for_each(entry, &view->main->entries) {
		const struct symbol *function =
			function_at(&classifier->kernel.symtab, entry->addr);
		AUTO_FREE char *name = function && entry->count ? bolt_name(function) : NULL;

		if (name)
			vec_push(&fdata->records,
				 (struct fdata_record){ .from = fdata_location(fdata, name, 0),
							.count = entry->count });
	}
	return &classifier->profile;
}

static bool is_rewritten(const struct addr_map *map, uint64_t addr)
{
	vec_for_each(function, &map->funcs)
		if (function->addr == addr || function->cold.addr == addr)
			return true;
	return false;
}

static int classify(const struct status_classifier *classifier, const struct addr_map *map,
		    const struct planned_func *candidate)
{
	const size_t *reported = strmap_get(&classifier->reported, candidate->name);

	if (map && is_rewritten(map, candidate->addr))
		return SKIP_NONE;
	if (reported && (*reported || !map))
		return (int)*reported;
	if (candidate->reason)
		return candidate->reason;
	return map || classifier->summary ? STATUS_KEPT : STATUS_ELIGIBLE;
}

static struct status_row status_row(int number)
{
	if (number == STATUS_ELIGIBLE)
		return (struct status_row){ .id = "eligible",
					    .text = "nothing is known to stand in its way" };
	if (number == STATUS_KEPT)
		return (struct status_row){
			.id = "kept", .text = "no better order was found, or it had no profile"
		};
	return (struct status_row){ .id = skip_reason_id(number),
				    .text = skip_reason_text(number) };
}

static void add_up(struct status_table *statuses, const struct status_classifier *classifier,
		   const struct addr_map *map)
{
	struct status_row rows[STATUS_COUNT];

	for (int i = 0; i < STATUS_COUNT; i++)
		rows[i] = status_row(i);
	vec_for_each(candidate, &classifier->plan.funcs) {
		struct status_row *row = &rows[classify(classifier, map, candidate)];

		row->functions++;
		row->weight += candidate->profile.weight;
		statuses->weight += candidate->profile.weight;
		if (candidate->profile.symbol)
			vec_push(&statuses->functions,
				 (struct func_status){ candidate->addr,
						       candidate->addr +
							       candidate->profile.symbol->size,
						       row->id });
	}
	for (int i = 0; i < STATUS_COUNT; i++) {
		rows[i].rank = i == SKIP_NONE || i == STATUS_ELIGIBLE ? 0 : ~rows[i].weight;
		if (rows[i].functions)
			vec_push(&statuses->rows, rows[i]);
	}
	vec_sort_by_key(&statuses->rows);
	statuses->is_prediction = !map && !classifier->summary;
}

struct error *status_table_init(struct status_table *statuses, const struct profile_view *view,
				const struct addr_map *map, const char *summary)
{
	CLEANUP(classifier_deinit) struct status_classifier classifier = { 0 };
	const struct dso *dso = view->main;
	const char *vmlinux = dso->image.symtab ? dso->image.path : dso->debug.path;

	if (dso->kind != DSO_KERNEL || !vmlinux)
		return summary ? error_failed("--outcomes: needs the kernel's vmlinux as BINARY") :
				 NULL;

	struct error *error = kernel_open(&classifier.kernel, vmlinux);

	if (error && !summary) {
		error_free(error);
		return NULL;
	}
	TRY(error);
	if (summary)
		TRY(error_remedy(read_summary(&classifier, summary), SUMMARY_REMEDY));

	const struct section *own = image_section(&classifier.kernel.image, CODE_MAP_SECTION);

	if (!map && own && own->data) {
		TRY(error_prefix(addr_map_decode(&classifier.own_map, own->data, own->size), "%s",
				 classifier.kernel.image.path));
		map = &classifier.own_map;
	}
	plan_init(&classifier.plan, &classifier.kernel, profile_of(&classifier, view));
	add_up(statuses, &classifier, map);
	return NULL;
}

void status_table_deinit(struct status_table *statuses)
{
	vec_free(&statuses->rows);
	vec_free(&statuses->functions);
}

const char *status_at(const struct status_table *statuses, uint64_t addr)
{
	const struct func_status *function = vec_floor(&statuses->functions, addr);

	return function && addr < function->end ? function->id : NULL;
}
