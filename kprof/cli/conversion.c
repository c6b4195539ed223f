// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/conversion.h"

#define LISTED_MAX 10

static const char *const format_names[] = {
	[FORMAT_FDATA] = "fdata", [FORMAT_AUTOFDO] = "autofdo"
};

struct error *cli_format(const char *text, enum profile_format *format)
{
	for (*format = 0; *format < ARRAY_SIZE(format_names); ++*format)
		if (same_text(text, format_names[*format]))
			return NULL;
	return error_failed("--format: '%s' is neither fdata nor autofdo", text);
}

void files_write_conversion(struct file_set *files, const char *path, enum profile_format format)
{
	(format == FORMAT_FDATA ? files_write_profile : file_set_output)(files, path);
}

struct error *conversion_write(struct conversion *conversion, const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };

	if (conversion->format == FORMAT_FDATA)
		return cli_write_profile(&conversion->profile, path);
	TRY(output_open(&output, path, 0666));
	autofdo_write(&conversion->autofdo, output.stream);
	return output_commit(&output);
}

static size_t function_count(const struct profile *profile)
{
	size_t count = profile->meta.functions.len;

	if (profile->fdata.bolted)
		vec_for_each(name, &profile->fdata.names)
			count += **name != '[';
	return count;
}

static void print_autofdo(const struct autofdo_profile *profile, const char *output)
{
	size_t functions = profile->root.inlinees.len;

	cli_print("wrote %s: an AutoFDO profile of %zu functions, with %zu inlined calls", output,
		  functions, profile->all.len - functions);
	if (profile->flow_sensitive)
		cli_print("for Clang to use its flow-sensitive discriminators too, encode it with "
			  "`llvm-profdata merge --sample --extbinary --profile-isfs`");
}

static void print_modules(const struct conversion *conversion, uint64_t total)
{
	const struct meta *meta = &conversion->profile.meta;

	if (conversion->modules.len)
		cli_print(meta->modules.len ?
				  "the hottest modules:" :
				  "these modules have no profile; --modules DIR makes theirs too:");
	for (size_t i = 0; i < MIN(conversion->modules.len, LISTED_MAX); i++) {
		const struct hot_module *module = &conversion->modules.at[i];
		bool left_out = meta->modules.len && !meta_find_module(meta, module->name);

		cli_print("%14" PRIu64 " %6.2f%%  %s (%s)%s", module->count,
			  percent(module->count, total), module->name,
			  module->path ? module->path : "file not found",
			  left_out ? ", left out" : "");
	}
}

void conversion_print(const struct conversion *conversion, const char *output)
{
	const struct branch_stats *stats = &conversion->stats;
	uint64_t total = branch_stats_total(stats);

	/* This goes into build logs, so it leaves out the KASLR slide. */
	vec_for_each(input, &conversion->inputs)
		if (input->totals.samples)
			cli_print("%s: %" PRIu64 " samples%s", input->path, input->totals.samples,
				  input->matched_by == MATCHED_BY_BUILD_ID ? ", build-id matches" :
									     "");
	cli_print("%14" PRIu64 "          %s", total, cli_profile_kind(&conversion->profile.fdata));
	for (int class = 0; class < CLASS_COUNT; class ++)
		if (stats->classes[class])
			cli_print("%14" PRIu64 " %6.2f%%  %s", stats->classes[class],
				  percent(stats->classes[class], total), branch_class_label(class));
	print_modules(conversion, total);
	for (size_t i = 0; i < MIN(conversion->undecoded.len, LISTED_MAX); i++)
		cli_print("skipped %s, which does not decode", conversion->undecoded.at[i]);
	if (conversion->undecoded.len > LISTED_MAX)
		cli_print("and %zu more, which --json lists",
			  conversion->undecoded.len - LISTED_MAX);
	if (conversion->restored)
		cli_print(
			"kprof had rewritten %zu functions; the profile is for the code that they had before",
			conversion->restored);
	if (conversion->format == FORMAT_AUTOFDO)
		return print_autofdo(&conversion->autofdo, output);
	cli_print("wrote %s: %zu lines for %zu functions", output,
		  conversion->profile.fdata.records.len, function_count(&conversion->profile));
	if (conversion->profile.meta.modules.len)
		cli_print("its meta file holds the profiles of %zu module%s",
			  conversion->profile.meta.modules.len,
			  conversion->profile.meta.modules.len == 1 ? "" : "s");
}

static json_t *input_as_json(const struct input_summary *input, bool is_kernel)
{
	return json_pack("{so ss so sI sI sI sb}", "path", json_for_text(input->path), "evidence",
			 matched_by_name(input->matched_by), "slide",
			 is_kernel ? json_for_address(input->slide) : json_null(), "samples",
			 (json_int_t)input->totals.samples, "lost_samples",
			 (json_int_t)input->totals.lost_samples, "lost_records",
			 (json_int_t)input->totals.lost_records, "cut_short", input->cut_short);
}

json_t *conversion_json(const struct conversion *conversion, const char *output)
{
	const struct branch_stats *stats = &conversion->stats;
	json_t *root = json_object(), *inputs = json_array(), *classes = json_object(),
	       *modules = json_array();

	vec_for_each(input, &conversion->inputs)
		json_array_append_new(inputs, input_as_json(input, conversion->is_kernel));
	for (int class = 0; class < CLASS_COUNT; class ++)
		json_object_set_new(classes, branch_class_key(class),
				    json_integer(stats->classes[class]));
	vec_for_each(module, &conversion->modules)
		json_array_append_new(modules,
				      json_pack("{so so sI}", "name", json_for_text(module->name),
						"path", json_for_text(module->path), "count",
						(json_int_t)module->count));
	json_object_set_new(root, "output", json_for_text(output));
	json_object_set_new(root, "format", json_string(format_names[conversion->format]));
	if (conversion->format == FORMAT_AUTOFDO)
		json_object_set_new(root, "autofdo",
				    json_pack("{so sb}", "functions",
					      json_for_count(conversion->autofdo.root.inlinees.len),
					      "flow_sensitive",
					      conversion->autofdo.flow_sensitive));
	json_object_set_new(root, "kind",
			    json_string(cli_profile_kind(&conversion->profile.fdata)));
	json_object_set_new(root, "lines", json_integer(conversion->profile.fdata.records.len));
	json_object_set_new(root, "functions", json_integer(function_count(&conversion->profile)));
	json_object_set_new(root, "restored_functions", json_integer(conversion->restored));
	json_object_set_new(root, "inputs", inputs);
	json_object_set_new(root, "total", json_integer(branch_stats_total(stats)));
	json_object_set_new(root, "counts", classes);
	json_object_set_new(root, "runs", json_integer(stats->ranges));
	json_object_set_new(root, "runs_used", json_integer(stats->ranges_used));
	json_object_set_new(root, "modules", modules);
	cli_json_add_modules(root, &conversion->profile);
	json_object_set_new(root, "undecoded_functions", json_for_texts(&conversion->undecoded));
	json_object_set_new(root, "warnings", json_for_texts(&conversion->warnings));
	return root;
}
