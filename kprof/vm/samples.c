// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/samples.h"

#include "kprof/vm/problems.h"

bool vm_problem_is_warning(const struct vm_run *run, const struct vm_problem *problem)
{
	/* A stall that the kernel reports comes first, and is no mere timeout. */
	if (problem->kind == PROBLEM_HANG)
		return run->counts && starts_with(problem->message, TIMED_OUT);
	return problem->kind == PROBLEM_WARN || problem->kind == PROBLEM_CONSOLE;
}

struct error *vm_check_recording(const struct vm_run *run, const struct guest_config *config)
{
	vec_for_each(problem, &run->problems)
		if (!vm_problem_is_warning(run, problem))
			return vm_problem_error(run, problem);
	if (run->output.stopped && !run->counts)
		return error_refused("stopped before the workload began, so nothing was recorded");
	TRY(vm_run_check_results(run));
	/*
	 * When recording, only the module step can be skipped, for a feature that the kernel lacks.
	 * The recording would then miss the work of the modules that the user asked for.
	 */
	vec_for_each(step, &run->report.steps)
		if (step->status == STEP_SKIPPED && config->modules.len)
			return error_refused("%s: cannot load modules: %s", run->kernel->path,
					     step->detail);
	if (!run->counts->taken_branches)
		return error_remedy(error_refused("nothing was counted"),
				    "with --paused, the workload must run kprof-start");
	if (run->machine.period && !vm_sample_count(run))
		return error_remedy(error_refused("no sample: the kernel took only %" PRIu64
						  " branches during the workload",
						  run->counts->taken_branches),
				    "run a longer workload, or lower --period");
	return NULL;
}

uint64_t vm_sample_count(const struct vm_run *run)
{
	return run->output.streams[MACHINE_SAMPLES].size / sizeof(struct branch_stack);
}

void vm_write_samples(const struct vm_run *run, FILE *stream, uint64_t count)
{
	const struct input *stacks = &run->output.streams[MACHINE_SAMPLES];
	AUTO_FREE char *cpu = xasprintf("QEMU TCG, model %s", run->machine.cpu);
	struct kernel_recording recording = {
		.release = run->report.release,
		.cpu = cpu,
		.task = "guest",
		.kernel = run->report.kernel,
		.modules = run->report.modules.at,
		.module_count = run->report.modules.len,
		.period = run->machine.period ?: 1,
		.stacks = (const struct branch_stack *)stacks->data,
		.stack_count = count,
	};

	perfdata_write(stream, &recording);
}
