// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/optimize.h"

#include "kprof/cli/findings.h"
#include "kprof/cli/forecast.h"
#include "kprof/cli/outputs.h"
#include "kprof/cli/plan.h"
#include "lib/base/text.h"

enum {
	PROFILE = 256,
	LLVM_BOLT,
	BOLT_LOG,
	BOLT_FLAG,
	MIN_FIT,
	MODULES,
	SPLIT,
	NO_SPLIT,
	IN_PLACE,
	SKIP,
	ONLY,
	LIST,
	DROP_SIGNATURE,
	JSON
};

/* BOLT sees a proxy whose functions have other names, so these flags would select nothing. */
static struct error *require_no_selection(char **argv, const char *flag)
{
	const char *name = flag + strspn(flag, "-");

	if (!starts_with(name, "skip-funcs") && !starts_with(name, "funcs") &&
	    !starts_with(name, "max-funcs"))
		return NULL;
	return cli_usage_error(argv, "llvm-bolt's %s cannot select functions; use --skip or --only",
			       flag);
}

static struct error *parse(int argc, char **argv, struct optimize_options *options, bool *json)
{
	static const struct option known[] = {
		{ "profile", required_argument, NULL, PROFILE },
		{ "output", required_argument, NULL, 'o' },
		{ "llvm-bolt", required_argument, NULL, LLVM_BOLT },
		{ "bolt-log", required_argument, NULL, BOLT_LOG },
		{ "bolt-flag", required_argument, NULL, BOLT_FLAG },
		{ "split", no_argument, NULL, SPLIT },
		{ "no-split", no_argument, NULL, NO_SPLIT },
		{ "in-place", no_argument, NULL, IN_PLACE },
		{ "skip", required_argument, NULL, SKIP },
		{ "only", required_argument, NULL, ONLY },
		{ "list", required_argument, NULL, LIST },
		{ "drop-signature", no_argument, NULL, DROP_SIGNATURE },
		{ "min-fit", required_argument, NULL, MIN_FIT },
		{ "modules", required_argument, NULL, MODULES },
		{ "json", no_argument, NULL, JSON },
		{ 0 },
	};
	uint64_t min_match_rate = DEFAULT_MIN_MATCH_RATE;

	for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;) {
		if (option == PROFILE)
			options->profile = optarg;
		else if (option == 'o')
			options->output = optarg;
		else if (option == LLVM_BOLT)
			options->llvm_bolt = optarg;
		else if (option == BOLT_LOG)
			options->bolt.log_path = optarg;
		else if (option == BOLT_FLAG)
			vec_push(&options->bolt.flags, optarg);
		else if (option == SPLIT)
			options->split = SPLIT_ALWAYS;
		else if (option == NO_SPLIT)
			options->split = SPLIT_NEVER;
		else if (option == IN_PLACE)
			options->in_place = true;
		else if (option == SKIP)
			vec_push(&options->selection.skip, optarg);
		else if (option == ONLY)
			vec_push(&options->selection.only, optarg);
		else if (option == LIST)
			options->list = optarg;
		else if (option == DROP_SIGNATURE)
			options->drop_signature = true;
		else if (option == MODULES)
			options->modules = optarg;
		else if (option == MIN_FIT)
			TRY(cli_number("--min-fit", optarg, 0, 100, &min_match_rate));
		else if (option == JSON)
			*json = true;
		else
			return cli_option_error(argv, option);
	}
	TRY(cli_operands(argc, argv, 1, 1, "VMLINUX or MODULE"));
	vec_for_each(flag, &options->bolt.flags)
		TRY(require_no_selection(argv, *flag));
	if (options->in_place && options->split == SPLIT_ALWAYS)
		return cli_usage_error(
			argv,
			"only a function that moves can be split; leave out --split or --in-place");
	if (!options->profile || !options->output)
		return cli_usage_error(argv, "missing %s",
				       options->profile ? "-o OUT" : "--profile FILE");
	options->input = argv[optind];
	options->min_match_rate = min_match_rate;
	return NULL;
}

static struct error *check_outputs(char **argv, const struct optimize_options *options, bool json)
{
	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	/* The optimised kernel may replace the vmlinux, since that is its purpose. */
	files.rewritten = options->input;
	files_read_profile(&files, options->profile);
	files_run_program(&files, options->llvm_bolt);
	file_set_output(&files, options->output);
	file_set_output(&files, options->bolt.log_path);
	file_set_output(&files, options->list);
	return cli_check_outputs(argv, &files, json);
}

static json_t *moved_json(const struct optimization *opt)
{
	struct layout_totals totals = optimize_totals(opt);

	if (!opt->plan.moves)
		return json_null();
	return json_pack("{sI sI}", "functions", (json_int_t)totals.moved, "bytes",
			 (json_int_t)totals.moved_bytes);
}

/* What `kprof report --outcomes` knows the kernel by. A vmlinux.o has no build-id. */
static json_t *input_json(const struct optimization *opt)
{
	AUTO_FREE char *release = image_kernel_release(&opt->input.image);
	CLEANUP(func_deinit) struct func func = { 0 };
	json_t *hashes = json_object();

	vec_for_each(planned, &opt->plan.funcs) {
		if (!planned->profile.symbol)
			continue;
		func_load(&func, &opt->input, planned->profile.symbol);
		json_object_set_new(hashes, planned->name, json_for_address(func_hash(&func)));
	}
	return json_pack("{so so}", "release", json_for_text(release), "code_hashes", hashes);
}

static json_t *split_json(const struct optimization *opt)
{
	struct layout_totals totals = optimize_totals(opt);

	if (!optimize_splits(opt))
		return json_null();
	return json_pack("{sI sI}", "functions", (json_int_t)totals.split, "bytes",
			 (json_int_t)totals.cold_bytes);
}

static void layout_print(const struct optimization *opt)
{
	struct layout_totals totals = optimize_totals(opt);

	if (opt->plan.moves)
		cli_print("moved %zu functions into %zu bytes of hot text, and split %zu of them%s",
			  totals.moved, totals.moved_bytes, totals.split,
			  kernel_has_livepatch(&opt->input) ? ", because of live patching" : "");
	else if (!object_is_relocatable(&opt->input))
		cli_print(
			"no function moved; `make kernel-bolt` optimises vmlinux.o, and would pack the code that ran into %zu KiB",
			optimize_packed_pages(opt) * PAGE_BYTES / 1024);
}

static void report(const struct optimization *opt, bool json)
{
	const struct image *output =
		optimize_has_changes(opt) ? &opt->output.image : &opt->input.image;
	const struct verification *verified = &opt->verification;
	AUTO_FREE char *id =
		output->build_id ? text_hex(output->build_id, output->build_id_size) : NULL;

	struct forecast forecast = optimize_forecast(opt);

	if (json) {
		cli_print_json(json_pack("{so so so so so so so so so}", "input", input_json(opt),
					 "forecast", forecast_json(&forecast), "output",
					 json_for_text(opt->options.output), "moved",
					 moved_json(opt), "split", split_json(opt), "build_id",
					 json_for_text(id), "bolt", bolt_json(&opt->bolt),
					 "verified", verification_json(verified), "profile",
					 plan_json(&opt->plan, skip_reason_id(SKIP_NONE))));
		return;
	}
	plan_print(&opt->plan, skip_reason_id(SKIP_NONE), skip_reason_text(SKIP_NONE));
	if (!optimize_has_changes(opt)) {
		cli_print("wrote %s with its code unchanged", opt->options.output);
		return;
	}
	layout_print(opt);
	forecast_print(&forecast, "forecast for the profiled workload: ");
	verification_print(verified);
	cli_print("wrote %s%s%s", opt->options.output, id ? ", build-id " : "", id ? id : "");
}

/* A module lacks most names, so only a kernel can show that one is mistyped. */
static void warn_of_idle_patterns(const struct optimization *opt, const pattern_vec *patterns)
{
	const struct symtab *symtab = &opt->input.symtab;
	const char *first = NULL;
	size_t idle = 0;

	if (object_is_module(&opt->input))
		return;
	vec_for_each(pattern, patterns) {
		const struct planned_func *planned = opt->plan.funcs.at,
					  *end = planned + opt->plan.funcs.len;

		while (planned < end &&
		       !(planned->profile.symbol &&
			 pattern_names_function(*pattern, symtab, planned->profile.symbol)))
			planned++;
		if (planned == end && !idle++)
			first = *pattern;
	}
	if (idle)
		cli_warning("%s has no profiled function for '%s'%s", opt->options.input, first,
			    idle > 1 ? ", nor for some other patterns" : "");
}

static void warn_of_age(const struct optimization *opt)
{
	if (opt->plan.weight && plan_match_rate(&opt->plan) < DEFAULT_MIN_MATCH_RATE)
		cli_warning(
			"only %.1f%% of %s matches the code of %s; record a new profile to get the whole gain",
			plan_match_rate(&opt->plan), opt->options.profile, opt->options.input);
}

static struct error *rewrite(struct optimization *opt)
{
	TRY(optimize_rewrite(opt));
	findings_print(&opt->warnings, &opt->input.symtab, cli_progress);

	struct error *error = optimize_verify_and_write(opt);

	findings_print(&opt->verification.findings, &opt->input.symtab, cli_progress);
	return error;
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(optimize_deinit) struct optimization opt = { 0 };
	bool json = false;

	TRY(parse(argc, argv, &opt.options, &json));
	TRY(check_outputs(argv, &opt.options, json));
	TRY(optimize_prepare(&opt));
	plan_warn_about_meta(&opt.profile, opt.options.profile);
	warn_of_age(&opt);
	warn_of_idle_patterns(&opt, &opt.options.selection.skip);
	warn_of_idle_patterns(&opt, &opt.options.selection.only);
	cli_progress("ordering %zu functions with %s (%s)",
		     plan_total(&opt.plan, SKIP_NONE).functions, opt.bolt.path, opt.bolt.version);
	TRY(optimize_lay_out(&opt));
	TRY(optimize_has_changes(&opt) ? rewrite(&opt) : optimize_write_unchanged(&opt));
	if (opt.options.list)
		TRY(optimize_write_list(&opt));
	report(&opt, json);
	return NULL;
}

const struct command optimize_command = {
	.name = "optimize",
	.summary = "reorder a vmlinux or a module with llvm-bolt, update its tables and verify it",
	.help = "usage: kprof optimize (VMLINUX | MODULE) --profile FILE -o OUT [OPTION...]\n\n"
		"Reorders the blocks of the profiled functions, updates every table entry and relocation,\n"
		"and writes OUT only if it verifies. In vmlinux.o or a module, it also packs the hot code\n"
		"together. A linked VMLINUX needs its relocations, and its functions keep their addresses.\n"
		"OUT takes the input's place, and may be the same file.\n\n"
		"  --profile FILE     an fdata profile, as from `kprof convert`\n"
		"  -o, --output OUT   the optimised file; - is standard output\n"
		"  --llvm-bolt PATH   default: llvm-bolt, else the newest llvm-bolt-N in $PATH\n"
		"  --bolt-log FILE    keep what llvm-bolt prints\n"
		"  --bolt-flag FLAG   one more option for llvm-bolt; repeatable\n"
		"  --split            leave the cold blocks behind when a function moves; the default for\n"
		"                     vmlinux.o, and not for a kernel with live patching\n"
		"  --no-split         move functions whole\n"
		"  --in-place         move no function\n"
		"  --skip PATTERN     leave these functions as they are, such as 'tcp_*'; repeatable\n"
		"  --only PATTERN     leave all other functions as they are; repeatable\n"
		"  --list FILE        write the name of each function that changed\n"
		"  --drop-signature   accept a signed module, and write it unsigned\n"
		"  --min-fit PERCENT  refuse a profile with a lower match rate (default 90)\n"
		"  --modules PATH     a vmlinux's modules (a directory or modules.order); code that\n"
		"                     has moved into them does not count against --min-fit\n"
		"  --json             print the summary as JSON, with every function's outcome\n",
	.run = run,
};
