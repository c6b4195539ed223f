// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/audit.h"

#include "kprof/profile/events.h"
#include "kprof/retarget/parts.h"
#include "kprof/retarget/retarget.h"

static struct error *plan_profile(struct audit *audit)
{
	const struct audit_options *options = &audit->options;

	TRY(profile_read(&audit->profile, options->profile));
	TRY(profile_select_part(&audit->profile, options->profile, &audit->kernel.image,
				options->modules));
	TRY(fdata_check_total(&audit->profile.fdata, options->profile));
	TRY(retarget_if_needed(&audit->profile, options->profile, &audit->kernel));
	TRY(sample_event_require_usable(&audit->profile.fdata, audit->options.profile));
	plan_init(&audit->plan, &audit->kernel, &audit->profile,
		  object_is_relocatable(&audit->kernel), NULL);

	struct error *mismatch =
		plan_require_match(&audit->plan, options->profile, options->min_match_rate);

	if (mismatch)
		findings_error(&audit->check.findings, "profile.fit", 0, "%s", mismatch->message)
			->remedy = "record a profile on this build";
	error_free(mismatch);
	return NULL;
}

static struct error *audit_file(struct audit *audit)
{
	if (audit->options.profile)
		TRY(plan_profile(audit));
	TRY(note_from_image(&audit->note, &audit->kernel.image));
	check_tables(&audit->check, &audit->kernel);
	return NULL;
}

/* llvm-bolt cannot read a relocatable file, so there is nothing to predict. */
static struct error *audit_relocatable(struct audit *audit)
{
	if (audit->options.skip_list)
		return error_remedy(
			error_failed(
				"%s: llvm-bolt cannot read a relocatable file, so it needs no skip list",
				audit->options.vmlinux),
			"leave out --skip-funcs-file; `kprof optimize` takes modules and vmlinux.o");
	TRY(audit_file(audit));
	if (object_is_module(&audit->kernel))
		check_module(&audit->check, &audit->kernel);
	return NULL;
}

static struct error *audit_vmlinux(struct audit *audit)
{
	const struct audit_options *options = &audit->options;
	struct error *no_bolt = bolt_find(&audit->bolt, options->llvm_bolt);
	const struct plan *plan = options->profile ? &audit->plan : NULL;

	if (no_bolt && options->llvm_bolt)
		return no_bolt;
	if (no_bolt)
		bolt_deinit(&audit->bolt);
	error_free(no_bolt);
	TRY(audit_file(audit));
	predict_bolt(&audit->check.findings, &audit->kernel, &audit->bolt, plan);
	if (!options->skip_list)
		return NULL;
	return skip_list_write(&audit->kernel, plan, options->skip_list, &audit->skip_list_length);
}

struct error *audit_run(struct audit *audit)
{
	return object_is_relocatable(&audit->kernel) ? audit_relocatable(audit) :
						       audit_vmlinux(audit);
}

struct error *audit_verdict(const struct audit *audit)
{
	size_t errors = findings_count(&audit->check.findings, SEVERITY_ERROR);

	if (errors)
		return error_refused("%s: %zu error%s", audit->options.vmlinux, errors,
				     errors == 1 ? "" : "s");
	vec_for_each(table, &audit->check.tables)
		if (audit->options.strict && table->status == STATUS_NOT_CHECKED)
			return error_refused(
				"%s: table %s could not be checked in full, which --strict requires",
				audit->options.vmlinux, table->name);
	return NULL;
}

void audit_deinit(struct audit *audit)
{
	note_deinit(&audit->note);
	plan_deinit(&audit->plan);
	profile_deinit(&audit->profile);
	bolt_deinit(&audit->bolt);
	check_deinit(&audit->check);
	object_close(&audit->kernel);
}
