// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/status.h"

#include <jansson.h>

#include "kprof/object/kernel.h"
#include "kprof/safety/plan.h"

#define SUMMARY_MAX_BYTES ((size_t)256 << 20)
#define BOM "\xef\xbb\xbf"
#define SUMMARY_REMEDY "give what `kprof optimize --json` printed for this kernel"

/* In place of a skip_reason: the function was not rewritten, and no reason is known. */
#define STATUS_KEPT SKIP_COUNT

struct status_classifier {
	struct object kernel;
	struct profile profile; /* made of a recording's counts */
	struct plan plan;
	const struct addr_map *map; /* of the optimised kernel, or NULL */
	json_t *summary;
	struct strmap reported; /* each function's reason in @summary */
};

static void classifier_deinit(struct status_classifier *classifier)
{
	plan_deinit(&classifier->plan);
	profile_deinit(&classifier->profile);
	object_close(&classifier->kernel);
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

/* Local functions of one name are numbered by address, so a link may have swapped their names. */
static bool has_namesakes(const struct bolt_names *names, const struct symbol *function)
{
	AUTO_FREE char *second = xasprintf("%s/2", function->name);

	return bolt_names_find(names, second);
}

/* The name of a function that the summary has and the kernel lacks, or has with other code; or
 * NULL. */
static const char *first_stranger(const struct status_classifier *classifier,
				  const struct object *kernel)
{
	json_t *hashes =
		json_object_get(json_object_get(classifier->summary, "input"), "code_hashes");
	CLEANUP(bolt_names_deinit) struct bolt_names names;
	CLEANUP(func_deinit) struct func func = { 0 };
	const char *name;
	json_t *hash;

	bolt_names_init(&names, &kernel->symtab);
	json_object_foreach(hashes, name, hash) {
		const struct symbol *function = bolt_names_find(&names, name);

		if (!function)
			return name;
		func_load(&func, kernel, function);
		if (strtoull(json_string_value(hash) ?: "", NULL, 16) != func_hash(&func) &&
		    !has_namesakes(&names, function))
			return name;
	}
	return NULL;
}

static struct error *require_own_summary(const struct status_classifier *classifier,
					 const char *path)
{
	CLEANUP(object_close) struct object kernel = { 0 };
	const char *vmlinux = classifier->kernel.image.path;
	const json_t *input = json_object_get(classifier->summary, "input");
	const char *theirs = json_string_value(json_object_get(input, "release"));
	AUTO_FREE char *ours = image_kernel_release(&classifier->kernel.image);

	if (theirs && !same_text(theirs, ours))
		return error_refused("%s: is of Linux %s, and %s is not", path, theirs, vmlinux);
	TRY(object_open(&kernel, vmlinux));
	object_load_symtab(&kernel);
	TRY(object_restore(&kernel));

	const char *stranger = first_stranger(classifier, &kernel);

	return stranger ? error_refused("%s: is of another build than %s, in which %s differs",
					path, vmlinux, stranger) :
			  NULL;
}

/* A plan needs a profile, so a recording's counts are made into one, as plain samples. */
static const struct profile *profile_of(struct status_classifier *classifier,
					const struct profile_view *view)
{
	struct fdata *fdata = &classifier->profile.fdata;

	if (view->is_profile)
		return &view->profile;
	fdata->kind = FDATA_SAMPLES;
	vec_for_each(entry, &view->main->entries) {
		const struct symbol *function =
			function_at(&classifier->kernel.symtab, entry->symbol->addr);
		AUTO_FREE char *name = function && entry->count ? bolt_name(function) : NULL;

		if (name)
			vec_push(&fdata->records,
				 (struct fdata_record){ .from = fdata_location(fdata, name, 0),
							.count = entry->count });
	}
	return &classifier->profile;
}

/* The code map says best what was rewritten, and the summary why the rest was not. */
static enum skip_reason classify(const struct status_classifier *classifier,
				 const struct planned_func *planned)
{
	const size_t *reported = strmap_get(&classifier->reported, planned->name);
	const struct addr_map *map = classifier->map;

	/* The kernel has the new code if the map is its own, unless it was restored. */
	if (map == &classifier->kernel.map && !classifier->kernel.is_restored ?
		    addr_map_find_new(map, planned->addr) != NULL :
		    map && addr_map_func(map, planned->addr))
		return SKIP_NONE;
	if (reported && (*reported != SKIP_NONE || !map))
		return *reported;
	return planned->reason == SKIP_NONE && (map || classifier->summary) ? STATUS_KEPT :
									      planned->reason;
}

static struct status_row name_status(const struct status_table *statuses, enum skip_reason reason)
{
	if (reason == STATUS_KEPT)
		return (struct status_row){
			.id = "kept", .text = "no better order was found, or it had no profile"
		};
	if (reason == SKIP_NONE && statuses->is_prediction)
		return (struct status_row){ .id = "eligible",
					    .text = "nothing is known to stand in its way" };
	return (struct status_row){ .id = skip_reason_id(reason),
				    .text = skip_reason_text(reason) };
}

static void add_row(struct status_table *statuses, struct plan_total total)
{
	struct status_row row = name_status(statuses, total.reason);

	row.functions = total.functions;
	row.weight = total.weight;
	if (row.functions)
		vec_push(&statuses->rows, row);
}

static void fill_table(struct status_table *statuses, struct status_classifier *classifier)
{
	struct plan *plan = &classifier->plan;
	AUTO_VEC plan_total_vec totals = { 0 };

	statuses->is_prediction = !classifier->map && !classifier->summary;
	statuses->weight = plan->weight;
	vec_for_each(planned, &plan->funcs) {
		planned->reason = classify(classifier, planned);
		if (planned->profile.symbol)
			vec_push(&statuses->functions,
				 (struct func_status){ symbol_range(planned->profile.symbol),
						       name_status(statuses, planned->reason).id });
	}

	/* plan_totals() has no row for the kept functions, so that one is put in by its weight. */
	struct plan_total kept = plan_total(plan, STATUS_KEPT);
	size_t i = 0;

	plan_totals(plan, &totals);
	for (; i < totals.len && (!i || totals.at[i].weight >= kept.weight); i++)
		add_row(statuses, totals.at[i]);
	add_row(statuses, kept);
	for (; i < totals.len; i++)
		add_row(statuses, totals.at[i]);
}

struct error *status_table_init(struct status_table *statuses, const struct profile_view *view,
				const struct addr_map *map, const char *summary)
{
	CLEANUP(classifier_deinit) struct status_classifier classifier = { .map = map };
	const struct dso *dso = view->main;
	const char *vmlinux = dso->object.image.symtab ? dso->object.image.path : dso->debug.path;

	if (dso->kind != DSO_KERNEL || !vmlinux)
		return summary ? error_failed("--outcomes: needs the kernel's vmlinux as BINARY") :
				 NULL;

	struct error *error = kernel_open(&classifier.kernel, vmlinux);

	if (error && !summary) {
		error_free(error);
		return NULL;
	}
	TRY(error);
	if (summary) {
		TRY(error_remedy(read_summary(&classifier, summary), SUMMARY_REMEDY));
		TRY(error_remedy(require_own_summary(&classifier, summary), SUMMARY_REMEDY));
	}
	if (!map && code_map_section(&classifier.kernel.image)) {
		TRY(dso->object.is_restored ?
			    object_restore(&classifier.kernel) :
			    addr_map_read(&classifier.kernel.map, &classifier.kernel.image));
		classifier.map = &classifier.kernel.map;
	}
	plan_init(&classifier.plan, &classifier.kernel, profile_of(&classifier, view), false, NULL);
	fill_table(statuses, &classifier);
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

	return function && range_holds(function->range, addr) ? function->id : NULL;
}
