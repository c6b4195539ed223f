// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/record_guest.h"

#include <signal.h>

#include "kprof/vm/profile.h"
#include "kprof/vm/samples.h"

struct guest_recorder {
	const struct guest_request *request;
	struct guest_options *options;
	struct bzimage kernel;
	vmlinux_vec vmlinux_files;
	struct output output;
	struct vm_run run;
	struct conversion conversion;
	uint64_t progress_shown;
};

static volatile sig_atomic_t interrupted;

static void recorder_deinit(struct guest_recorder *rec)
{
	conversion_deinit(&rec->conversion);
	vm_run_deinit(&rec->run);
	output_close(&rec->output);
	vmlinux_files_free(&rec->vmlinux_files);
	bzimage_close(&rec->kernel);
}

/* This runs first, so that a long recording is not lost to an output that cannot be written. */
static struct error *check_outputs(const struct guest_recorder *rec, char **argv)
{
	CLEANUP(file_set_deinit) struct file_set files = { 0 };

	file_set_input(&files, rec->request->kernel);
	file_set_input(&files, rec->request->vmlinux);
	file_set_output(&files, rec->request->output);
	files_write_conversion(&files, rec->request->profile, rec->request->format);
	guest_files(rec->options, &files);
	return cli_check_outputs(argv, &files, rec->options->json);
}

static bool runs_other_build(const struct guest_recorder *rec, const struct guest_report *report)
{
	/* The guest reports its CPUs after its kernel, so that line is whole by then. */
	return rec->request->profile && report->cpus &&
	       !vm_choose_vmlinux(&rec->vmlinux_files, &report->kernel);
}

static bool look(void *context, const struct machine_output *so_far)
{
	struct guest_recorder *rec = context;
	CLEANUP(guest_report_deinit) struct guest_report report = { 0 };

	guest_show_progress(so_far, &rec->progress_shown);
	guest_report_parse(&report, &so_far->streams[MACHINE_REPORT]);
	return !interrupted && !runs_other_build(rec, &report);
}

static void on_signal(int number)
{
	(void)number;
	interrupted = true;
}

/* The handlers stay, because a signal often comes twice: to the process, and to its group. */
static struct error *run_guest(struct guest_recorder *rec)
{
	const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct guest_options *options = rec->options;

	options->machine.exact = rec->request->profile;
	options->machine.plain_indirect_calls = rec->request->format == FORMAT_AUTOFDO;
	options->machine.watcher = (struct machine_watcher){ look, rec };
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	cli_progress("recording %s in QEMU; Ctrl-C ends it and keeps the result", rec->kernel.path);
	TRY(vm_run(&rec->run, &options->machine, &rec->kernel, &options->config));
	guest_show_run(options, &rec->run);
	TRY(guest_commit_log(options));
	if (runs_other_build(rec, &rec->run.report))
		return error_remedy(
			error_failed("%s: has another build-id than %s",
				     rec->vmlinux_files.at->path, rec->kernel.path),
			"give the vmlinux that this bzImage was made from, with --vmlinux");
	vec_for_each(problem, &rec->run.problems)
		if (vm_problem_is_warning(&rec->run, problem) && problem->kind != PROBLEM_HANG)
			cli_warning("%s: %s", rec->kernel.path, problem->message);
	return vm_check_recording(&rec->run, &options->config);
}

static struct error *write_profile(struct guest_recorder *rec)
{
	struct convert_options options = {
		.binary = vm_choose_vmlinux(&rec->vmlinux_files, &rec->run.report.kernel),
		.format = rec->request->format,
		.jobs = cli_default_jobs(),
		.max_samples = UINT64_MAX,
		.restore = true,
	};
	struct error *error =
		vm_convert(&rec->conversion, options, &rec->run, &rec->options->config);

	cli_warnings(&rec->conversion.warnings);
	TRY(error);
	return conversion_write(&rec->conversion, rec->request->profile);
}

static void print_json(const struct guest_recorder *rec)
{
	const struct guest_request *request = rec->request;
	const struct vm_run *run = &rec->run;
	json_t *result = guest_json(run);

	json_object_set_new(result, "output", json_for_text(request->output));
	json_object_set_new(result, "samples", json_for_count(vm_sample_count(run)));
	json_object_set_new(result, "period",
			    request->output ? json_for_count(run->machine.period) : json_null());
	json_object_set_new(result, "stopped",
			    json_boolean(run->output.stopped || run->output.timed_out));
	json_object_set_new(result, "profile",
			    request->profile ? conversion_json(&rec->conversion, request->profile) :
					       json_null());
	cli_print_json(result);
}

static void print_text(const struct guest_recorder *rec)
{
	const struct vm_run *run = &rec->run;

	if (rec->request->output)
		cli_print("%s: %" PRIu64 " samples of %" PRIu64 " taken branches, from an emulator",
			  rec->request->output, vm_sample_count(run), run->counts->taken_branches);
	cli_print("Linux %s, KASLR slide 0x%" PRIx64 ", CPU model %s, seed %" PRIu64,
		  run->kernel->release, run->slide, run->machine.cpu, run->machine.seed);
	if (rec->request->profile) {
		cli_print("every taken branch was counted, in an emulator:");
		conversion_print(&rec->conversion, rec->request->profile);
	}
}

struct error *record_in_guest(const struct guest_request *request, struct guest_options *options,
			      char **argv)
{
	CLEANUP(recorder_deinit) struct guest_recorder rec = { request, .options = options };

	TRY(check_outputs(&rec, argv));
	TRY(guest_options_finish(options, argv));
	TRY(bzimage_open(&rec.kernel, request->kernel));
	if (request->profile)
		TRY(vm_find_vmlinux(&rec.vmlinux_files, request->vmlinux, &rec.kernel));
	if (request->format == FORMAT_AUTOFDO)
		TRY(convert_check_binary(rec.vmlinux_files.at->path, request->format));
	if (request->output)
		TRY(output_open(&rec.output, request->output, 0666));
	TRY(run_guest(&rec));
	if (request->output) {
		vm_write_samples(&rec.run, rec.output.stream, vm_sample_count(&rec.run));
		TRY(output_commit(&rec.output));
	}
	if (request->profile)
		TRY(write_profile(&rec));
	if (options->json)
		print_json(&rec);
	else
		print_text(&rec);
	if (rec.run.output.stopped)
		cli_progress("stopped early; what was recorded until then is kept");
	if (!rec.run.output.timed_out)
		return NULL;
	return error_remedy(error_refused("the guest was stopped after %" PRIu64
					  " seconds; what was recorded until then is kept",
					  options->machine.timeout),
			    "to record all of the workload, raise --timeout");
}
