// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/retarget/retarget.h"

#include "kprof/cli/profiles.h"

#define DROPPED_LISTED 10

static const char help[] =
	"usage: kprof retarget BINARY --profile FILE -o PROFILE [OPTION...]\n\n"
	"Remaps a profile to another build: unchanged functions exactly, and changed ones block by\n"
	"block where they match. The build that was recorded is not needed. BINARY is a vmlinux,\n"
	"a module or a program.\n\n"
	"  --profile FILE        the old profile, best with its meta file beside it\n"
	"  -o, --output PROFILE  also writes PROFILE.meta; - is standard output\n"
	"  --modules PATH        also remap to the new kernel's modules, in this directory or\n"
	"                        modules.order (default: keep the modules' profiles as they are)\n"
	"  --min-fit PERCENT     refuse to write a profile that keeps less of the weight (default: 0)\n"
	"  --json                print the summary as JSON, with every function's outcome\n";

struct retarget_args {
	const char *binary, *profile, *output, *modules;
	uint64_t min_match_rate;
	bool json;
};

struct total {
	size_t functions;
	uint64_t weight, kept;
};

static struct error *parse(struct retarget_args *args, int argc, char **argv)
{
	static const struct option known[] = {
		{ "profile", required_argument, NULL, 'P' },
		{ "output", required_argument, NULL, 'o' },
		{ "modules", required_argument, NULL, 'm' },
		{ "min-fit", required_argument, NULL, 'M' },
		{ "json", no_argument, NULL, 'J' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;) {
		if (option == 'P')
			args->profile = optarg;
		else if (option == 'o')
			args->output = optarg;
		else if (option == 'm')
			args->modules = optarg;
		else if (option == 'M')
			TRY(cli_number("--min-fit", optarg, 0, 100, &args->min_match_rate));
		else if (option == 'J')
			args->json = true;
		else
			return cli_option_error(argv, option);
	}
	TRY(cli_operands(argc, argv, 1, 1, "BINARY"));
	args->binary = argv[optind];
	if (!args->profile || !args->output)
		return cli_usage_error(argv, "missing %s",
				       args->profile ? "-o PROFILE" : "--profile FILE");

	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	files_read_profile(&files, args->profile);
	file_set_input(&files, args->binary);
	files_write_profile(&files, args->output);
	return cli_check_outputs(argv, &files, args->json);
}

static void warn_about_input(const struct profile *old, const char *path)
{
	bool has_blocks = false;

	vec_for_each(function, &old->meta.functions)
		has_blocks |= function->blocks != NULL;
	if (!has_blocks)
		cli_warning(
			"%s: %s, so a changed function is kept only if its branches stayed where they were",
			path,
			old->meta_state == META_PRESENT ? "its meta file describes no blocks" :
							  "has no meta file");
	if (old->fdata.memory.len)
		cli_warning("%s: its data accesses are left out", path);
}

static struct total total_of(const struct retargeting *result, enum match_kind kind)
{
	struct total total = { 0 };

	vec_for_each(function, &result->functions) {
		if (function->kind == kind) {
			total.functions++;
			total.weight += function->weight;
			total.kept += function->kept;
		}
	}
	return total;
}

static void print_summary(const struct retargeting *result, const char *output)
{
	cli_print("%9s %7s %7s  %s", "functions", "weight", "kept", "outcome");
	for (enum match_kind kind = 0; kind < MATCH_KIND_COUNT; kind++) {
		struct total total = total_of(result, kind);

		if (total.functions)
			cli_print("%9zu %6.1f%% %6.1f%%  %-13s %s", total.functions,
				  percent(total.weight, result->weight),
				  percent(total.kept, result->weight), match_kind_id(kind),
				  match_kind_text(kind));
	}
	if (result->kept < result->weight)
		cli_print("the hottest losses:");
	for (size_t i = 0; i < MIN(result->functions.len, DROPPED_LISTED); i++) {
		const struct remapped_func *function = &result->functions.at[i];

		if (function->kept < function->weight)
			cli_print("%16.2f%%  %s (%s)",
				  percent(function->weight - function->kept, result->weight),
				  function->old_name, match_kind_id(function->kind));
	}
	vec_for_each(module, &result->modules)
		cli_print("module %s: %.1f%% of the weight kept", module->name,
			  percent(module->kept, module->weight));
	cli_print("wrote %s: %.1f%% of the weight kept", output,
		  percent(result->kept, result->weight));
}

static json_t *modules_json(const struct retargeting *result)
{
	json_t *modules = json_array();

	vec_for_each(module, &result->modules)
		json_array_append_new(modules,
				      json_pack("{so so so}", "name", json_for_text(module->name),
						"weight", json_for_count(module->weight), "kept",
						json_for_count(module->kept)));
	return modules;
}

static void print_json(const struct retargeting *result, const char *output)
{
	json_t *statuses = json_object(), *functions = json_array();

	for (enum match_kind kind = 0; kind < MATCH_KIND_COUNT; kind++) {
		struct total total = total_of(result, kind);

		json_object_set_new(statuses, match_kind_id(kind),
				    json_pack("{so so so}", "functions",
					      json_for_count(total.functions), "weight",
					      json_for_count(total.weight), "kept",
					      json_for_count(total.kept)));
	}
	vec_for_each(function, &result->functions)
		json_array_append_new(functions,
				      json_pack("{so so ss so so}", "name",
						json_for_text(function->old_name), "new_name",
						json_for_text(function->new_name), "outcome",
						match_kind_id(function->kind), "weight",
						json_for_count(function->weight), "kept",
						json_for_count(function->kept)));

	json_t *root =
		json_pack("{so so so sf so so}", "output", json_for_text(output), "weight",
			  json_for_count(result->weight), "kept", json_for_count(result->kept),
			  "kept_percent", percent(result->kept, result->weight), "outcomes",
			  statuses, "functions", functions);

	if (result->modules.len)
		json_object_set_new(root, "modules", modules_json(result));
	cli_json_add_modules(root, &result->profile);
	cli_print_json(root);
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(profile_deinit) struct profile old = { 0 };
	CLEANUP(retargeting_deinit) struct retargeting result = { 0 };
	struct retarget_args args = { 0 };

	TRY(parse(&args, argc, argv));
	TRY(profile_read(&old, args.profile));
	fdata_drop_kernel_addresses(&old.fdata);
	warn_about_input(&old, args.profile);
	TRY(retarget_to_file(&result, &old, args.profile, args.binary, args.modules,
			     args.min_match_rate));
	TRY(cli_write_profile(&result.profile, args.output));
	if (args.json)
		print_json(&result, args.output);
	else
		print_summary(&result, args.output);
	return NULL;
}

const struct command retarget_command = { "retarget",
					  "remap a profile to a rebuilt or newer kernel", help,
					  run };
