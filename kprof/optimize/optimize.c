// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/optimize/optimize.h"

#include "kprof/optimize/rewrite.h"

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
	return kernel_require_sound(kernel);
}

static struct error *require_valid_tables(struct optimization *job)
{
	TRY(check_tables(&job->check, &job->input));

	size_t errors = findings_count(&job->check.findings, SEVERITY_ERROR);

	if (!errors)
		return NULL;
	return error_remedy(
		error_refused("%s: its tables have %zu error%s before any rewriting",
			      job->options.vmlinux, errors, errors == 1 ? "" : "s"),
		"`kprof check` lists them; give the vmlinux exactly as the kernel's build linked it");
}

/* The output may replace the vmlinux, since that is its purpose, but nothing else may. */
static struct error *protect_inputs(const struct optimize_options *options)
{
	AUTO_FREE char *meta = profile_meta_path(options->profile);
	const char *inputs[] = { options->profile, meta, options->vmlinux };

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		if ((options->bolt_log && same_file(options->bolt_log, inputs[i])) ||
		    (inputs[i] != options->vmlinux && same_file(options->output, inputs[i])))
			return error_remedy(
				error_failed("%s: an output would overwrite this input", inputs[i]),
				"choose another name for the output");
	return NULL;
}

struct error *optimize_prepare(struct optimization *job)
{
	const struct optimize_options *options = &job->options;

	TRY(protect_inputs(options));
	TRY(kernel_open(&job->input, options->vmlinux));
	TRY(require_rewritable(&job->input));
	TRY(profile_read(&job->profile, options->profile));
	TRY(bolt_find(&job->bolt, options->llvm_bolt));
	TRY(bolt_require_recent(&job->bolt));
	TRY(require_valid_tables(job));
	plan_init(&job->plan, &job->input, &job->profile);
	return plan_require_fit(&job->plan, options->profile, options->min_fit);
}

static enum reason rewrite_function(struct rewrite *rewrite, const struct kernel *kernel,
				    const struct kernel *bolted)
{
	const struct function *function = rewrite->candidate->function;
	const struct function *theirs = vec_find(&bolted->functions.list, function->addr);
	CLEANUP(body_deinit) struct body old = { 0 };
	CLEANUP(body_deinit) struct body new = { 0 };
	AUTO_VEC order_vec order = { 0 };

	if (!theirs)
		return REASON_UNMAPPED;
	body_init(&old, kernel, function);
	body_init(&new, bolted, theirs);

	enum reason reason = order_read(&order, &old, &new);

	return reason ? reason : rewrite_emit(rewrite, &old, &order);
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

struct error *optimize_rewrite(struct optimization *job)
{
	CLEANUP(kernel_close) struct kernel bolted = { 0 };
	CLEANUP(rewrites_deinit) rewrite_vec rewrites = { 0 };
	CLEANUP(editor_deinit) struct editor editor = { 0 };

	TRY(require_gain(job));
	TRY(bolt_reorder(&job->bolt, &job->plan, job->options.bolt_log, &bolted));
	TRY(plan_require_fit(&job->plan, job->options.profile, job->options.min_fit));
	vec_for_each(candidate, &job->plan.candidates) {
		if (candidate->reason)
			continue;
		vec_push(&rewrites, (struct rewrite){ .candidate = candidate });
		candidate->reason = rewrite_function(vec_last(&rewrites), &job->input, &bolted);
	}
	unwind_fit(&job->input.orc, &rewrites);
	TRY(require_gain(job));
	TRY(editor_init(&editor, &job->input.image, EDITOR_WHOLE));
	repair_apply(&editor, &job->input, &rewrites);

	uint8_t *bytes = editor.bytes.at;

	editor.bytes.at = NULL;
	TRY(image_adopt(&job->output.image, job->options.output, bytes, editor.bytes.len));
	return kernel_load(&job->output);
}

struct error *optimize_verify_and_write(struct optimization *job)
{
	const struct input *file = &job->output.image.file;

	TRY(verify_kernels(&job->verification, &job->input, &job->output));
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
	check_deinit(&job->check);
	plan_deinit(&job->plan);
	bolt_deinit(&job->bolt);
	profile_deinit(&job->profile);
	kernel_close(&job->output);
	kernel_close(&job->input);
}
