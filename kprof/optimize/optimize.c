// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/optimize.h"

#include "kprof/debug/debug.h"
#include "kprof/object/module.h"
#include "kprof/profile/events.h"
#include "kprof/retarget/parts.h"
#include "kprof/retarget/retarget.h"
#include "lib/base/memstream.h"
#include "lib/base/output.h"

static struct error *require_valid_tables(struct optimization *opt)
{
	check_tables(&opt->check, &opt->input);

	size_t errors = findings_count(&opt->check.findings, SEVERITY_ERROR);

	/* States are only copied and compared, so their format does not matter. */
	vec_for_each(finding, &opt->check.findings)
		if (strcmp(finding->rule, "orc.format") == 0)
			findings_warn(&opt->warnings, finding->rule, finding->addr, "%s",
				      finding->message);
	if (!errors)
		return NULL;
	return error_remedy(
		error_refused("%s: its tables have %zu error%s before any rewriting",
			      opt->options.input, errors, errors == 1 ? "" : "s"),
		"`kprof check` lists them; give the file exactly as the kernel's build linked it");
}

static void put_options(FILE *stream, const char *option, const char *const *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fprintf(stream, " %s=%s", option, values[i]);
}

/* Those that decide what is written. Each follows a space. */
static char *describe_options(const struct optimize_options *options)
{
	const struct selection *selection = &options->selection;
	char *text;
	size_t size;
	FILE *stream = xopen_memstream(&text, &size);

	if (options->in_place)
		fputs(" --in-place", stream);
	if (options->split != SPLIT_IF_SAFE)
		fputs(options->split == SPLIT_ALWAYS ? " --split" : " --no-split", stream);
	put_options(stream, "--bolt-flag", options->bolt.flags.at, options->bolt.flags.len);
	put_options(stream, "--skip", selection->skip.at, selection->skip.len);
	put_options(stream, "--only", selection->only.at, selection->only.len);
	xclose_memstream(stream);
	return text;
}

struct error *optimize_prepare(struct optimization *opt)
{
	const struct optimize_options *options = &opt->options;
	AUTO_FREE char *described = describe_options(options);

	TRY(kernel_open(&opt->input, options->input));
	TRY(optimize_require_rewritable(opt));
	TRY(profile_read(&opt->profile, options->profile));
	TRY(profile_select_part(&opt->profile, options->profile, &opt->input.image,
				options->modules));
	TRY(fdata_check_total(&opt->profile.fdata, options->profile));
	TRY(sample_event_require_usable(&opt->profile.fdata, options->profile));
	note_set_profile(&opt->note, &opt->profile, &opt->input.symtab);
	note_set_options(&opt->note, described + (*described == ' '));
	TRY(bolt_find(&opt->bolt, options->llvm_bolt));
	TRY(bolt_require_recent(&opt->bolt));
	TRY(require_valid_tables(opt));
	TRY(retarget_if_needed(&opt->profile, options->profile, &opt->input));
	plan_init(&opt->plan, &opt->input, &opt->profile,
		  object_is_relocatable(&opt->input) && !options->in_place, &options->selection);
	if (object_is_module(&opt->input) && !opt->plan.weight)
		return NULL;
	return plan_require_match(&opt->plan, options->profile, options->min_match_rate);
}

static struct error *require_gain(const struct optimization *opt)
{
	AUTO_VEC plan_total_vec totals = { 0 };

	plan_totals(&opt->plan, &totals);
	if (totals.at[0].functions || plan_total(&opt->plan, SKIP_EXCLUDED).functions)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: none of the functions in %s can be improved; the main reason: %s",
			opt->options.input, opt->options.profile,
			skip_reason_text(totals.at[1].reason)),
		"record a longer or wider workload; `kprof check --profile` lists the reasons");
}

bool optimize_has_changes(const struct optimization *opt)
{
	return plan_total(&opt->plan, SKIP_NONE).functions;
}

bool optimize_splits(const struct optimization *opt)
{
	if (opt->options.split != SPLIT_IF_SAFE)
		return opt->options.split == SPLIT_ALWAYS;
	return opt->plan.moves && !object_is_module(&opt->input) &&
	       !kernel_has_livepatch(&opt->input);
}

static struct error *lay_out(struct optimization *opt)
{
	struct hotness hotness = rewrites_hotness(&opt->rewrites);

	TRY(rewrites_reorder(&opt->rewrites, &opt->bolt, &opt->options.bolt));
	rewrites_shrink(&opt->rewrites, optimize_splits(opt), hotness.rare);
	if (opt->plan.moves)
		hot_text_pack(&opt->hot_texts, &opt->rewrites, &opt->plan, hotness.hot);
	rewrites_emit(&opt->rewrites, &opt->plan);
	if (!object_is_relocatable(&opt->input))
		unwind_limit_entries(&opt->input.orc, &opt->rewrites);
	return NULL;
}

/* Many modules have nothing to gain, and that must not stop a build. A kernel always has, unless
 * the user has left it out. */
struct error *optimize_lay_out(struct optimization *opt)
{
	rewrites_init(&opt->rewrites, &opt->plan);
	if (optimize_has_changes(opt))
		TRY(lay_out(opt));
	return object_is_module(&opt->input) ? NULL : require_gain(opt);
}

struct error *optimize_rewrite(struct optimization *opt)
{
	CLEANUP(editor_deinit) struct editor editor = { 0 };

	TRY(editor_init(&editor, &opt->input.image));
	rewrites_map(&opt->rewrites, &opt->input.image, &opt->map);
	if (object_is_relocatable(&opt->input))
		TRY(relink_apply(&editor, &opt->plan, &opt->rewrites, &opt->map, &opt->hot_texts));
	else
		repair_apply(&editor, &opt->plan.safety, &opt->rewrites, &opt->map);
	TRY(debug_update(&editor, &opt->map, &opt->warnings));
	TRY(note_store(&opt->note, &editor, opt->bolt.version,
		       plan_total(&opt->plan, SKIP_NONE).functions));
	TRY(editor_finish(&editor));

	uint8_t *bytes = editor.bytes.at;

	editor.bytes.at = NULL;
	/* Loading a relocatable file changes it, so the bytes to write are a copy of their own. */
	if (object_is_relocatable(&opt->input))
		vec_append(&opt->relocatable_bytes, bytes, editor.bytes.len);
	TRY(image_adopt(&opt->output.image, opt->options.output, bytes, editor.bytes.len));
	return kernel_load(&opt->output);
}

/* The input passed `check`, so any error in the output's tables comes from the rewrite. */
static void check_output(struct optimization *opt)
{
	CLEANUP(check_deinit) struct check check = { 0 };

	check_tables(&check, &opt->output);
	vec_for_each(finding, &check.findings)
		if (finding->severity == SEVERITY_ERROR)
			findings_error(&opt->verification.findings, finding->rule, finding->addr,
				       "%s", finding->message);
}

struct error *optimize_verify_and_write(struct optimization *opt)
{
	const struct input *file = &opt->output.image.file;

	TRY(verify_images(&opt->verification, &opt->input.image, &opt->output.image));
	check_output(opt);
	if (findings_count(&opt->verification.findings, SEVERITY_ERROR))
		return error_remedy(
			error_refused(
				"%s: not written, because the rewritten kernel does not verify",
				opt->options.output),
			"this is a fault in kprof; use the unoptimised kernel, and report the findings");
	if (object_is_relocatable(&opt->input))
		return file_write(opt->options.output, 0666, opt->relocatable_bytes.at,
				  opt->relocatable_bytes.len);
	return file_write(opt->options.output, 0777, file->data, file->size);
}

struct error *optimize_write_unchanged(const struct optimization *opt)
{
	CLEANUP(image_close) struct image image = { 0 };

	TRY(image_open(&image, opt->options.input));
	return file_write(opt->options.output, image.type == ET_REL ? 0666 : 0777, image.file.data,
			  module_unsigned_size(&image));
}

struct error *optimize_write_list(const struct optimization *opt)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = xopen_memstream(&text, &size);

	for_each_kept(rewrite, &opt->rewrites)
		fprintf(stream, "%s\n", rewrite->planned->name);
	xclose_memstream(stream);
	return file_write(opt->options.list, 0666, text, size);
}

void optimize_deinit(struct optimization *opt)
{
	verification_deinit(&opt->verification);
	findings_deinit(&opt->warnings);
	check_deinit(&opt->check);
	addr_map_deinit(&opt->map);
	vec_free(&opt->relocatable_bytes);
	vec_free(&opt->hot_texts);
	rewrites_deinit(&opt->rewrites);
	vec_free(&opt->options.bolt.flags);
	selection_deinit(&opt->options.selection);
	note_deinit(&opt->note);
	plan_deinit(&opt->plan);
	bolt_deinit(&opt->bolt);
	profile_deinit(&opt->profile);
	object_close(&opt->output);
	object_close(&opt->input);
}
