// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/samples.h"

#include "kprof/vm/problems.h"

bool vm_problem_is_warning(const struct vm_problem *problem)
{
	return problem->kind == PROBLEM_WARN || problem->kind == PROBLEM_CONSOLE;
}

static struct error *check_run(const struct vm_run *run, const struct guest_config *config)
{
	vec_for_each(problem, &run->problems)
		if (!vm_problem_is_warning(problem))
			return vm_problem_error(run, problem);
	TRY(vm_run_check_results(run));
	/*
	 * When recording, only the module step can be skipped, for a feature that the kernel lacks.
	 * The recording would then miss the work of the modules that the user asked for.
	 */
	vec_for_each(step, &run->report.steps)
		if (step->status == STEP_SKIPPED && config->modules.len)
			return error_refused("%s: cannot load modules: %s", run->kernel->path,
					     step->detail);
	return NULL;
}

struct error *vm_write_samples(const struct vm_run *run, const struct guest_config *config,
			       FILE *stream, uint64_t *samples)
{
	TRY(check_run(run, config));

	const struct input *stacks = &run->output.streams[MACHINE_SAMPLES];
	AUTO_FREE char *cpu = xasprintf("QEMU TCG, model %s", run->machine.cpu);
	struct kernel_recording recording = {
		.release = run->report.release,
		.cpu = cpu,
		.task = "guest",
		.kernel = run->report.kernel,
		.modules = run->report.modules.at,
		.module_count = run->report.modules.len,
		.period = run->machine.period,
		.stacks = (const struct branch_stack *)stacks->data,
		.stack_count = stacks->size / sizeof(struct branch_stack),
	};

	*samples = recording.stack_count;
	if (!*samples)
		return error_remedy(error_refused("no sample: the kernel took only %" PRIu64
						  " branches during the workload",
						  run->counts->taken_branches),
				    "run a longer workload, or lower --period");
	perfdata_write(stream, &recording);
	return NULL;
}
