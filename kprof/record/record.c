// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/record/record.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kaslr/kallsyms.h"
#include "kprof/object/note.h"
#include "kprof/profile/target.h"
#include "lib/base/output.h"
#include "lib/base/process.h"

/* All three files show where the kernel is. */
#define PRIVATE 0600
/* Streaming takes its time from the workload, and one thread keeps up with perf. */
#define STREAM_JOBS 1

static struct error *require_running(const struct host *host, const char *vmlinux)
{
	CLEANUP(object_close) struct object binary = { 0 };
	CLEANUP(note_deinit) struct note note = { 0 };
	AUTO_FREE char *notes = host_path(host, RUNNING_KERNEL_NOTES);
	AUTO_FREE char *kallsyms = host_path(host, "/proc/kallsyms");
	AUTO_FREE char *running = NULL;
	struct kallsyms_slide slide;

	TRY(object_open(&binary, vmlinux));
	TRY(profile_require_target(&binary));
	error_free(note_from_list(&note, &running, notes));

	AUTO_FREE char *given = text_hex(binary.image.build_id, binary.image.build_id_size);

	if (running && *given && strcmp(running, given) != 0)
		return error_remedy(
			error_refused("%s: is not the running kernel: its build-id is %s, not %s",
				      vmlinux, given, running),
			"give the running kernel's vmlinux, from its build folder or debug package");
	return slide_from_kallsyms(&binary.image, kallsyms, &slide);
}

/* perf may have capabilities of its own, so only its failure shows a lack of permission. */
static struct error *choose_sampling(struct record_job *job)
{
	struct sampling_request request = job->options.sampling;
	AUTO_FREE char *perf = program_find(request.perf);

	if (!perf)
		return error_remedy(
			error_failed("%s: no such program", request.perf),
			"install perf (Debian: `sudo apt install linux-perf`), or name it with --perf");
	request.perf = perf;

	struct error *error = sampling_choose(&job->sampling, &job->host, &request);
	struct error *cause =
		error ? host_require_permission(&job->host, job->options.command) : NULL;

	if (cause)
		error_free(error);
	else if (request.period && job->sampling.period > request.period)
		vec_push(&job->warnings,
			 xasprintf("the period is raised to %" PRIu64
				   ", to stay within kernel.perf_event_max_sample_rate (%" PRIu64
				   ")",
				   job->sampling.period, job->host.max_sample_rate));
	return cause ? cause : error;
}

struct error *record_prepare(struct record_job *job)
{
	const struct record_options *options = &job->options;
	AUTO_FREE char *program = options->workload ? program_find(*options->workload) : NULL;

	if (options->workload && !program)
		return error_failed("%s: no such program", *options->workload);
	TRY(host_read(&job->host, options->root));
	if (!options->sampling.plain)
		TRY(host_require_branches(&job->host));
	TRY(choose_sampling(job));
	TRY(host_require_addresses(&job->host, options->command));
	return options->vmlinux ? require_running(&job->host, options->vmlinux) : NULL;
}

void record_command_line(const struct record_job *job, const char *output, text_vec *words)
{
	vec_for_each(word, &job->sampling.command)
		vec_push(words, xstrdup(*word));
	vec_push(words, xstrdup("-o"));
	vec_push(words, xstrdup(output));
	if (job->options.workload)
		vec_push(words, xstrdup("--"));
	for (char *const *word = job->options.workload; word && *word; word++)
		vec_push(words, xstrdup(*word));
}

static struct error *start(struct record_job *job, const char *output, int output_fd)
{
	CLEANUP(texts_free) text_vec argv = { 0 };

	record_command_line(job, output, &argv);
	vec_push(&argv, NULL);
	job->recorder.seconds = job->options.seconds;
	return recorder_start(&job->recorder, argv.at, output_fd);
}

/* When perf itself failed, that is the cause of whatever is wrong with its output. */
static struct error *blame_perf(const struct record_job *job, struct error *error)
{
	if (!error || !job->recorder.status || job->recorder.stopped)
		return error;
	error->kind = ERROR_FAILED;
	return error_remedy(error_prefix(error, "perf ended with status %d", job->recorder.status),
			    "see what it printed");
}

static struct error *stream(struct record_job *job)
{
	AUTO_FREE char *kallsyms = host_path(&job->host, "/proc/kallsyms");
	int channel[2];

	if (pipe2(channel, O_CLOEXEC) < 0)
		return error_errno("cannot make a pipe");

	AUTO_FREE char *path = xasprintf("/dev/fd/%d", channel[0]);
	const char *input = path;
	struct convert_options options = { .binary = job->options.vmlinux,
					   .inputs = { &input, 1, 1 },
					   .input_label = "perf's output",
					   .jobs = STREAM_JOBS,
					   .max_samples = UINT64_MAX,
					   .plain_samples = job->options.sampling.plain,
					   .restore = true,
					   .kallsyms = kallsyms,
					   .root = job->host.root };
	struct error *error = start(job, "-", channel[1]);

	close(channel[1]);
	if (!error)
		error = convert(&job->conversion, &options);

	/* If the pipe has not ended, perf is still recording, for nothing. */
	struct pollfd end = { .fd = channel[0] };
	bool early = poll(&end, 1, 0) == 0 && error;

	close(channel[0]);
	if (early)
		job->recorder.stopped = true;
	(early ? recorder_stop : recorder_wait)(&job->recorder);
	if (!error)
		job->totals = job->conversion.inputs.at->totals;
	return blame_perf(job, error);
}

static void count_branches(void *context, unsigned int worker, const struct sample *sample)
{
	(void)worker;
	*(bool *)context |= sample->branch_count && !branch_is_empty(sample_branch(sample, 0));
}

static struct error *examine(struct record_job *job, const char *path)
{
	CLEANUP(recording_close) struct recording recording = { 0 };
	bool has_branches = false;
	const struct scan_options scan = { .jobs = 1,
					   .max_samples = UINT64_MAX,
					   .visit = count_branches,
					   .context = &has_branches };

	TRY(recording_open(&recording, path));
	recording_rename(&recording, job->options.output);
	TRY(recording_scan(&recording, &scan));
	job->totals = recording.totals;
	vec_for_each(warning, &recording.warnings)
		vec_push(&job->warnings, xstrdup(*warning));
	if (!job->totals.samples)
		return error_remedy(error_refused("%s: perf took no samples", job->options.output),
				    "record for longer, while the workload runs");
	if (!has_branches && !job->options.sampling.plain)
		vec_push(
			&job->warnings,
			xasprintf(
				"%s: every branch stack is empty; only `kprof convert --no-lbr` can use it",
				job->options.output));
	return NULL;
}

/* A kernel without modules has no list of them, which an empty one says as well. */
static struct error *save(const struct host *host, const char *name, struct output *output)
{
	AUTO_FREE char *path = host_path(host, name);
	CLEANUP(input_close) struct input input = { 0 };

	if (access(path, F_OK) == 0)
		TRY(input_open(&input, path, KALLSYMS_MAX_BYTES));
	if (input.size)
		fwrite(input.data, 1, input.size, output->stream);
	return output_commit(output);
}

/* The mode of a replaced file is not kept here, since that could publish the kernel's addresses. */
static struct error *open_private(struct output *output, const char *path)
{
	TRY(output_open(output, path, PRIVATE));
	if (!output->direct)
		fchmod(fileno(output->stream), PRIVATE);
	return NULL;
}

static struct error *record_file(struct record_job *job)
{
	const char *output = job->options.output;
	AUTO_FREE char *kallsyms_path = xasprintf("%s.kallsyms", output);
	AUTO_FREE char *modules_path = xasprintf("%s.modules", output);
	CLEANUP(output_close) struct output data = { 0 };
	CLEANUP(output_close) struct output kallsyms = { 0 };
	CLEANUP(output_close) struct output modules = { 0 };

	if (output_is_direct(output))
		return error_remedy(error_failed("%s: is not a plain file", output),
				    "to keep no recording, give --vmlinux and --profile instead");
	TRY(open_private(&data, output));
	TRY(open_private(&kallsyms, kallsyms_path));
	TRY(open_private(&modules, modules_path));

	/* The file has no name until it is whole. */
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fileno(data.stream));

	TRY(start(job, path, STDERR_FILENO));
	recorder_wait(&job->recorder);
	TRY(blame_perf(job, examine(job, path)));
	TRY(output_commit(&data));
	/* Afterwards, so that they have the modules that the workload loaded. */
	TRY(save(&job->host, "/proc/kallsyms", &kallsyms));
	return save(&job->host, "/proc/modules", &modules);
}

struct error *record_run(struct record_job *job)
{
	return job->options.output ? record_file(job) : stream(job);
}

void record_deinit(struct record_job *job)
{
	recorder_stop(&job->recorder);
	conversion_deinit(&job->conversion);
	sampling_deinit(&job->sampling);
	host_deinit(&job->host);
	texts_free(&job->warnings);
}
