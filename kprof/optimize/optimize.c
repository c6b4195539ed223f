// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/optimize.h"

#include "kprof/debug/debug.h"
#include "kprof/retarget/retarget.h"
#include "lib/base/output.h"

/* These sections name places within functions by offsets, which nothing here can carry along. */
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

static struct error *require_rewritable(const struct kernel *kernel)
{
	const char *path = kernel->image.path;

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

static struct error *require_valid_tables(struct optimization *job)
{
	check_tables(&job->check, &job->input);

	size_t errors = findings_count(&job->check.findings, SEVERITY_ERROR);

	if (!errors)
		return NULL;
	return error_remedy(
		error_refused("%s: its tables have %zu error%s before any rewriting",
			      job->options.vmlinux, errors, errors == 1 ? "" : "s"),
		"`kprof check` lists them; give the vmlinux exactly as the kernel's build linked it");
}

static struct error *require_splittable(const struct reserve *reserve)
{
	const char *path = reserve->kernel->image.path;

	if (!reserve->text.addr)
		return error_remedy(error_refused("%s: no text is reserved for cold parts", path),
				    "apply kprof's patch series, and switch on CONFIG_KPROF_SPLIT");
	if (reserve->livepatch)
		return error_remedy(
			error_refused("%s: livepatch would not see a task asleep in a cold part",
				      path),
			"do not split this kernel, or switch off CONFIG_LIVEPATCH");
	return NULL;
}

struct error *optimize_prepare(struct optimization *job)
{
	const struct optimize_options *options = &job->options;

	TRY(kernel_open(&job->input, options->vmlinux));
	TRY(require_rewritable(&job->input));
	reserve_init(&job->reserve, &job->input);
	if (options->split)
		TRY(require_splittable(&job->reserve));
	TRY(profile_read(&job->profile, options->profile));
	TRY(fdata_check_total(&job->profile.fdata, options->profile));
	note_set_profile(&job->note, &job->profile.fdata, &job->input.functions);
	TRY(bolt_find(&job->bolt, options->llvm_bolt));
	TRY(bolt_require_recent(&job->bolt));
	TRY(require_valid_tables(job));
	TRY(retarget_if_needed(&job->profile, options->profile, &job->input.image));
	plan_init(&job->plan, &job->input, &job->profile);
	return plan_require_fit(&job->plan, options->profile, options->min_fit);
}

static struct error *require_gain(const struct optimization *job)
{
	enum reason most = REASON_NOT_FOUND;

	if (plan_tally(&job->plan, REASON_NONE).functions)
		return NULL;
	for (enum reason reason = most; reason < REASON_COUNT; reason++)
		if (plan_tally(&job->plan, reason).weight > plan_tally(&job->plan, most).weight)
			most = reason;
	return error_remedy(
		error_refused("%s: no function that %s weighs can be improved; the main reason: %s",
			      job->options.vmlinux, job->options.profile, reason_text(most)),
		"record a longer or wider workload; `kprof check --profile` lists the reasons");
}

struct error *optimize_lay_out(struct optimization *job)
{
	rewrites_init(&job->rewrites, &job->plan);
	TRY(require_gain(job));
	TRY(bolt_reorder(&job->bolt, &job->options.bolt, &job->rewrites));
	rewrites_fit(&job->rewrites, job->options.split ? &job->reserve : NULL);
	cold_parts_allot(&job->rewrites, &job->reserve);
	if (!job->options.plan_only)
		TRY(cold_parts_take_symbols(&job->rewrites, &job->reserve));
	for_each_open(rewrite, &job->rewrites)
		rewrite->candidate->reason = rewrite_emit(rewrite);
	unwind_fit(&job->input.orc, &job->rewrites);
	return require_gain(job);
}

struct error *optimize_write_split_plan(struct optimization *job)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, job->options.output, 0666));
	cold_parts_print(&job->rewrites, &job->reserve, output.stream);
	return output_commit(&output);
}

struct error *optimize_rewrite(struct optimization *job)
{
	CLEANUP(editor_deinit) struct editor editor = { 0 };

	TRY(editor_init(&editor, &job->input.image));
	TRY(note_store(&job->note, &editor, job->bolt.version,
		       plan_tally(&job->plan, REASON_NONE).functions));
	repair_apply(&editor, &job->input, &job->rewrites);
	repair_store_code_map(&editor, &job->rewrites, &job->map);
	TRY(debug_update(&editor, &job->map, &job->warnings));
	editor_finish(&editor);

	uint8_t *bytes = editor.bytes.at;

	editor.bytes.at = NULL;
	TRY(image_adopt(&job->output.image, job->options.output, bytes, editor.bytes.len));
	return kernel_load(&job->output);
}

/* The input passed `check`, so any error in the output's tables comes from the rewrite. */
static void check_output(struct optimization *job)
{
	CLEANUP(check_deinit) struct check check = { 0 };

	check_tables(&check, &job->output);
	vec_for_each(finding, &check.findings)
		if (finding->severity == SEVERITY_ERROR)
			findings_error(&job->verification.findings, finding->rule, finding->addr,
				       "%s", finding->message);
}

struct error *optimize_verify_and_write(struct optimization *job)
{
	const struct input *file = &job->output.image.file;

	TRY(verify_kernels(&job->verification, &job->input, &job->output));
	check_output(job);
	if (findings_count(&job->verification.findings, SEVERITY_ERROR))
		return error_remedy(
			error_refused(
				"%s: not written, because the rewritten kernel does not verify",
				job->options.output),
			"this is a fault in kprof; use the unoptimised kernel, and report the findings");
	return file_write(job->options.output, 0777, file->data, file->size);
}

void optimize_deinit(struct optimization *job)
{
	verification_deinit(&job->verification);
	findings_deinit(&job->warnings);
	check_deinit(&job->check);
	code_map_deinit(&job->map);
	rewrites_deinit(&job->rewrites);
	reserve_deinit(&job->reserve);
	vec_free(&job->options.bolt.flags);
	note_deinit(&job->note);
	plan_deinit(&job->plan);
	bolt_deinit(&job->bolt);
	profile_deinit(&job->profile);
	kernel_close(&job->output);
	kernel_close(&job->input);
}
