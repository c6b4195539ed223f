// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/optimize.h"

#include "kprof/debug/debug.h"
#include "kprof/retarget/retarget.h"
#include "lib/base/output.h"

/* These sections hold offsets into functions, which kprof cannot update. */
static struct error *require_no_offset_maps(const struct image *image)
{
	static const struct {
		const char *prefix, *remedy;
	} maps[] = {
		{ ".llvm_bb_addr_map",
		  "this kernel was built to be profiled for Propeller; set CLANG_PROPELLER_PROFILE_PREFIX, or switch off CONFIG_PROPELLER_CLANG" },
		{ ".BTF.", "switch off CONFIG_DEBUG_INFO_BTF_INLINE" },
		{ ".sframe", "assemble the kernel without --gsframe" },
	};

	vec_for_each(section, &image->sections)
		for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
			if (section->size && starts_with(section->name, maps[i].prefix))
				return error_remedy(
					error_refused(
						"%s: %s holds offsets into the code, which would go stale",
						image->path, section->name),
					"%s", maps[i].remedy);
	return NULL;
}

static struct error *require_rewritable(const struct object *kernel)
{
	const char *path = kernel->image.path;

	if (object_is_relocatable(kernel))
		return error_failed("%s: this is a module, not a vmlinux", path);
	if (kernel_is_rewritten(kernel))
		return error_remedy(error_refused("%s: already optimised", path),
				    "link the kernel again, and optimise that");
	if (!kernel_has_relocs(kernel))
		return error_remedy(
			error_refused("%s: no relocations; without them code cannot be moved "
				      "safely, and KASLR would be off",
				      path),
			RELOCATIONS_REMEDY);
	TRY(require_no_offset_maps(&kernel->image));
	return kernel_require_sound(kernel);
}

static struct error *require_valid_tables(struct optimization *opt)
{
	check_tables(&opt->check, &opt->input);

	size_t errors = findings_count(&opt->check.findings, SEVERITY_ERROR);

	if (!errors)
		return NULL;
	return error_remedy(
		error_refused("%s: its tables have %zu error%s before any rewriting",
			      opt->options.vmlinux, errors, errors == 1 ? "" : "s"),
		"`kprof check` lists them; give the vmlinux exactly as the kernel's build linked it");
}

static struct error *require_splittable(const struct cold_text *cold_text)
{
	const char *path = cold_text->kernel->image.path;

	if (!cold_text->text.addr)
		return error_remedy(error_refused("%s: no text is reserved for cold parts", path),
				    "apply kprof's patch series, and switch on CONFIG_KPROF_SPLIT");
	if (cold_text->livepatch)
		return error_remedy(
			error_refused("%s: livepatch would not see a task asleep in a cold part",
				      path),
			"do not split this kernel, or switch off CONFIG_LIVEPATCH");
	return NULL;
}

struct error *optimize_prepare(struct optimization *opt)
{
	const struct optimize_options *options = &opt->options;

	TRY(kernel_open(&opt->input, options->vmlinux));
	TRY(require_rewritable(&opt->input));
	cold_text_init(&opt->cold_text, &opt->input);
	if (options->split)
		TRY(require_splittable(&opt->cold_text));
	TRY(profile_read(&opt->profile, options->profile));
	TRY(fdata_check_total(&opt->profile.fdata, options->profile));
	note_set_profile(&opt->note, &opt->profile.fdata, &opt->input.symtab);
	TRY(bolt_find(&opt->bolt, options->llvm_bolt));
	TRY(bolt_require_recent(&opt->bolt));
	TRY(require_valid_tables(opt));
	TRY(retarget_if_needed(&opt->profile, options->profile, &opt->input));
	plan_init(&opt->plan, &opt->input, &opt->profile);
	return plan_require_match(&opt->plan, options->profile, options->min_match_rate);
}

static struct error *require_gain(const struct optimization *opt)
{
	AUTO_VEC plan_total_vec totals = { 0 };

	plan_totals(&opt->plan, &totals);
	if (totals.at[0].functions)
		return NULL;
	return error_remedy(
		error_refused(
			"%s: none of the functions in %s can be improved; the main reason: %s",
			opt->options.vmlinux, opt->options.profile,
			skip_reason_text(totals.at[1].reason)),
		"record a longer or wider workload; `kprof check --profile` lists the reasons");
}

struct error *optimize_lay_out(struct optimization *opt)
{
	rewrites_init(&opt->rewrites, &opt->plan);
	TRY(require_gain(opt));
	TRY(rewrites_reorder(&opt->rewrites, &opt->bolt, &opt->options.bolt));
	rewrites_shrink(&opt->rewrites, opt->options.split ? &opt->cold_text : NULL);
	cold_parts_allocate(&opt->rewrites, &opt->cold_text);
	if (!opt->options.plan_only)
		TRY(cold_parts_take_symbols(&opt->rewrites, &opt->cold_text));
	for_each_kept(rewrite, &opt->rewrites)
		rewrite->planned->reason = rewrite_emit(rewrite);
	unwind_limit_entries(&opt->input.orc, &opt->rewrites);
	return require_gain(opt);
}

struct split_totals optimize_split_totals(const struct optimization *opt)
{
	struct split_totals totals = { .reserved_bytes = range_size(opt->cold_text.text) };

	for_each_kept(rewrite, &opt->rewrites) {
		totals.functions += rewrite->cold.addr != 0;
		totals.bytes += range_size(rewrite->cold);
	}
	return totals;
}

struct error *optimize_write_split_plan(struct optimization *opt)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, opt->options.output, 0666));
	cold_parts_print(&opt->rewrites, &opt->cold_text, output.stream);
	return output_commit(&output);
}

struct error *optimize_rewrite(struct optimization *opt)
{
	CLEANUP(editor_deinit) struct editor editor = { 0 };

	TRY(editor_init(&editor, &opt->input.image));
	TRY(note_store(&opt->note, &editor, opt->bolt.version,
		       plan_total(&opt->plan, SKIP_NONE).functions));
	repair_store_map(&editor, &opt->rewrites, &opt->map);
	repair_apply(&editor, &opt->plan.safety, &opt->rewrites, &opt->map);
	TRY(debug_update(&editor, &opt->map, &opt->warnings));
	TRY(editor_finish(&editor));

	uint8_t *bytes = editor.bytes.at;

	editor.bytes.at = NULL;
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

	TRY(verify_kernels(&opt->verification, &opt->input, &opt->output));
	check_output(opt);
	if (findings_count(&opt->verification.findings, SEVERITY_ERROR))
		return error_remedy(
			error_refused(
				"%s: not written, because the rewritten kernel does not verify",
				opt->options.output),
			"this is a fault in kprof; use the unoptimised kernel, and report the findings");
	return file_write(opt->options.output, 0777, file->data, file->size);
}

void optimize_deinit(struct optimization *opt)
{
	verification_deinit(&opt->verification);
	findings_deinit(&opt->warnings);
	check_deinit(&opt->check);
	addr_map_deinit(&opt->map);
	rewrites_deinit(&opt->rewrites);
	cold_text_deinit(&opt->cold_text);
	vec_free(&opt->options.bolt.flags);
	note_deinit(&opt->note);
	plan_deinit(&opt->plan);
	bolt_deinit(&opt->bolt);
	profile_deinit(&opt->profile);
	object_close(&opt->output);
	object_close(&opt->input);
}
