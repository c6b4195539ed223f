// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/convert/dump.h"
#include "kprof/cli/profiles.h"
#include "lib/base/text.h"

static const char help[] =
	"usage: kprof dump -p RECORDING [--stats] [--json]\n\n"
	"Prints each branch of a perf recording as object + offset.\n\n"
	"  -p, --perfdata RECORDING  a file, a --threads directory, or - for standard input\n"
	"      --stats               print totals instead\n"
	"      --json                print JSON\n";

struct dump_request {
	const char *path;
	bool stats, json;
};

static struct error *parse(struct dump_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "perfdata", required_argument, NULL, 'p' },
		{ "stats", no_argument, NULL, 's' },
		{ "json", no_argument, NULL, 'J' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":p:", options, NULL)) != -1;) {
		if (option == 'p' && request->path)
			return cli_usage_error(argv, "give only one -p");
		if (option == 'p')
			request->path = optarg;
		else if (option == 's' || option == 'J')
			*(option == 's' ? &request->stats : &request->json) = true;
		else
			return cli_option_error(argv, option);
	}
	if (!request->path)
		return cli_usage_error(argv, "missing -p RECORDING");
	return cli_operands(argc, argv, 0, 0, "");
}

struct printer {
	bool json;
	uint64_t printed;
	struct strmap index; /* from an object's name to its place in @names, plus 1 */
	text_vec names;	     /* escaped, and for JSON quoted */
};

static void printer_deinit(struct printer *printer)
{
	texts_free(&printer->names);
	strmap_deinit(&printer->index);
}

static const char *escaped(struct printer *printer, const char *name)
{
	size_t *number = strmap_put(&printer->index, name);

	if (!*number) {
		json_auto_t *text = json_for_text(name);

		vec_push(&printer->names,
			 printer->json ? json_dumps(text, JSON_ENCODE_ANY | JSON_ENSURE_ASCII) :
					 text_printable(name));
		*number = printer->names.len;
	}
	return printer->names.at[*number - 1];
}

#define JSON_OPENING "{\n  \"branches\": ["

/* The JSON is written as it goes, since a recording can hold more branches than memory would. */
static void print_branch(void *context, const struct dumped_branch *branch)
{
	struct printer *printer = context;
	const char *from = escaped(printer, branch->from.object),
		   *to = escaped(printer, branch->to.object);

	if (printer->json)
		printf("%s\n    {\"sample\": %" PRIu64
		       ", \"from_object\": %s, \"from_offset\": \"0x%" PRIx64
		       "\", \"to_object\": %s, \"to_offset\": \"0x%" PRIx64
		       "\", \"mispredicted\": %s%s%s}",
		       printer->printed ? "," : JSON_OPENING, branch->sample, from,
		       branch->from.offset, to, branch->to.offset,
		       branch->mispredicted ? "true" : "false",
		       branch->not_taken ? ", \"not_taken\": true" : "",
		       branch->wrong_path ? ", \"wrong_path\": true" : "");
	else
		printf("%s+0x%" PRIx64 " -> %s+0x%" PRIx64 "%s%s%s\n", from, branch->from.offset,
		       to, branch->to.offset, branch->mispredicted ? " mispredicted" : "",
		       branch->not_taken ? " not-taken" : "",
		       branch->wrong_path ? " wrong-path" : "");
	printer->printed++;
}

static struct error *print_branches(struct recording *recording, bool json)
{
	CLEANUP(printer_deinit) struct printer printer = { .json = json };

	TRY(dump_branches(recording, print_branch, &printer));
	if (json)
		printf("%s\n  ]\n}\n", printer.printed ? "" : JSON_OPENING);
	if (!printer.printed)
		cli_warning("%s: holds no branches; --stats shows what it does hold",
			    recording->path);
	return NULL;
}

static json_t *events_as_json(const struct events *events)
{
	static const char *const contents[] = { [BRANCHES_NONE] = "none",
						[BRANCHES_HISTORY] = "all",
						[BRANCHES_FILTERED] = "filtered",
						[BRANCHES_CALL_STACK] = "call-stack" };
	json_t *list = json_array();

	vec_for_each(event, &events->list)
		json_array_append_new(list,
				      json_pack("{so sI ss}", "name", json_for_text((*event)->name),
						"samples", (json_int_t)(*event)->samples,
						"branches", contents[(*event)->branches]));
	return list;
}

static json_t *stats_as_json(const struct recording *recording,
			     const struct branch_totals *branches)
{
	const struct kernel_map *kernel = &recording->kernel_map;
	AUTO_FREE char *build_id = text_hex(recording->kernel_id.bytes, recording->kernel_id.size);
	const struct {
		const char *key;
		uint64_t value;
	} counts[] = {
		{ "samples", recording->totals.samples },
		{ "branch_entries", branches->entries },
		{ "kernel_branch_entries", branches->kernel },
		{ "zero_branch_entries", branches->empty },
		{ "mispredicted_branch_entries", branches->mispredicted },
		{ "not_taken_branch_entries", branches->not_taken },
		{ "wrong_path_branch_entries", branches->wrong_path },
		{ "lost_samples", recording->totals.lost_samples },
		{ "lost_records", recording->totals.lost_records },
	};
	json_t *root = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
		json_object_set_new(root, counts[i].key, json_for_count(counts[i].value));
	json_object_set_new(root, "cut_short", json_boolean(recording->cut_short));
	json_object_set_new(root, "arch", json_for_text(recording->arch));
	json_object_set_new(root, "kernel_release", json_for_text(recording->release));
	json_object_set_new(root, "kernel_build_id", json_for_text(*build_id ? build_id : NULL));
	json_object_set_new(
		root, "kernel_symbol",
		json_for_text(kernel->symbol && *kernel->symbol ? kernel->symbol : NULL));
	json_object_set_new(root, "kernel_address",
			    kernel->addr ? json_for_address(kernel->addr) : json_null());
	json_object_set_new(root, "events", events_as_json(&recording->events));
	return root;
}

static void print_stats_as_text(json_t *stats)
{
	const char *key;
	json_t *value;
	size_t index;

	json_object_foreach(stats, key, value) {
		if (json_is_integer(value))
			cli_print("%-28s %lld", key, json_integer_value(value));
		else if (json_is_string(value) || json_is_true(value))
			cli_print("%-28s %s", key,
				  json_is_true(value) ? "yes" : json_string_value(value));
	}
	json_array_foreach(json_object_get(stats, "events"), index, value)
		cli_print("%-28s %s: %lld samples, branches: %s", "event",
			  json_string_value(json_object_get(value, "name")),
			  json_integer_value(json_object_get(value, "samples")),
			  json_string_value(json_object_get(value, "branches")));
}

static struct error *print_stats(struct recording *recording, bool json)
{
	struct branch_totals branches;

	TRY(dump_totals(recording, cli_default_jobs(), &branches));

	json_auto_t *stats = stats_as_json(recording, &branches);

	if (json)
		cli_print_json(json_incref(stats));
	else
		print_stats_as_text(stats);
	return NULL;
}

static struct error *run(int argc, char **argv)
{
	struct dump_request request = { 0 };
	CLEANUP(recording_close) struct recording recording = { 0 };

	TRY(parse(&request, argc, argv));
	TRY(recording_open(&recording, request.path));
	TRY(request.stats ? print_stats(&recording, request.json) :
			    print_branches(&recording, request.json));
	cli_warnings(&recording.warnings);
	return NULL;
}

const struct command dump_command = { "dump", "print a recording's branches or totals", help, run };
