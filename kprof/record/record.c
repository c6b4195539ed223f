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

/* The recording and its copies of kallsyms and the module list all reveal the KASLR slide. */
#define PRIVATE 0600
/* Converting while recording competes with the workload, and one thread keeps up with perf. */
#define STREAM_JOBS 1

static struct error *require_running(const struct host *host, const char *vmlinux)
{
	CLEANUP(object_close) struct object kernel = { 0 };
	CLEANUP(note_deinit) struct note note = { 0 };
	AUTO_FREE char *notes = host_path(host, RUNNING_KERNEL_NOTES);
	AUTO_FREE char *kallsyms = host_path(host, "/proc/kallsyms");
	AUTO_FREE char *running = NULL;
	struct kallsyms_slide slide;

	TRY(object_open(&kernel, vmlinux));
	TRY(profile_require_target(&kernel));
	error_free(note_from_list(&note, &running, notes));

	AUTO_FREE char *given = text_hex(kernel.image.build_id, kernel.image.build_id_size);

	if (running && *given && strcmp(running, given) != 0)
		return error_remedy(
			error_refused("%s: is not the running kernel: its build-id is %s, not %s",
				      vmlinux, given, running),
			"give the running kernel's vmlinux, from its build directory or debug package");
	return slide_from_kallsyms(&kernel.image, kallsyms, &slide);
}

/* The perf binary may have file capabilities, so permissions are checked only once it has failed.
 */
static struct error *choose_sampling(struct host_recorder *rec)
{
	struct sampling_request request = rec->options.sampling;
	AUTO_FREE char *perf = program_find(request.perf);

	if (!perf)
		return error_remedy(
			error_failed("%s: no such program", request.perf),
			"install perf (Debian: `sudo apt install linux-perf`), or name it with --perf");
	request.perf = perf;

	struct error *error = sampling_choose(&rec->sampling, &rec->host, &request);
	struct error *cause =
		error ? host_require_permission(&rec->host, rec->options.command) : NULL;

	if (cause)
		error_free(error);
	else if (request.period && rec->sampling.period > request.period)
		vec_push(&rec->warnings,
			 xasprintf("the period is raised to %" PRIu64
				   ", to stay within kernel.perf_event_max_sample_rate (%" PRIu64
				   ")",
				   rec->sampling.period, rec->host.max_sample_rate));
	return cause ? cause : error;
}

struct error *record_prepare(struct host_recorder *rec)
{
	const struct record_options *options = &rec->options;
	AUTO_FREE char *program = options->workload ? program_find(*options->workload) : NULL;

	if (options->workload && !program)
		return error_failed("%s: no such program", *options->workload);
	TRY(host_read(&rec->host, options->root));
	if (!options->sampling.plain)
		TRY(host_require_branches(&rec->host));
	if (!options->sampling.plain && host_records_nmi_handler(&rec->host))
		vec_push(
			&rec->warnings,
			xstrdup("/proc/cpuinfo does not list amd_lbr_pmc_freeze, so the branch stacks may hold "
				"little but the NMI handler; check a short recording with `kprof report` first"));
	TRY(choose_sampling(rec));
	TRY(host_require_addresses(&rec->host, options->command));
	if (options->format == FORMAT_AUTOFDO)
		TRY(convert_check_binary(options->vmlinux, options->format));
	return options->vmlinux ? require_running(&rec->host, options->vmlinux) : NULL;
}

void record_command_line(const struct host_recorder *rec, const char *output, text_vec *words)
{
	vec_for_each(word, &rec->sampling.command)
		vec_push(words, xstrdup(*word));
	vec_push(words, xstrdup("-o"));
	vec_push(words, xstrdup(output));
	if (rec->options.workload)
		vec_push(words, xstrdup("--"));
	for (char *const *word = rec->options.workload; word && *word; word++)
		vec_push(words, xstrdup(*word));
}

static struct error *start(struct host_recorder *rec, const char *output, int output_fd)
{
	CLEANUP(texts_free) text_vec argv = { 0 };

	record_command_line(rec, output, &argv);
	vec_push(&argv, NULL);
	rec->recorder.seconds = rec->options.seconds;
	return recorder_start(&rec->recorder, argv.at, output_fd);
}

/* When perf itself failed, that is the cause of whatever is wrong with its output. */
static struct error *attribute_to_perf(const struct host_recorder *rec, struct error *error)
{
	if (!error || !rec->recorder.status || rec->recorder.stopped)
		return error;
	error->kind = ERROR_FAILED;
	return error_remedy(error_prefix(error, "perf ended with status %d", rec->recorder.status),
			    "see what it printed");
}

static struct error *stream(struct host_recorder *rec)
{
	AUTO_FREE char *kallsyms = host_path(&rec->host, "/proc/kallsyms");
	int channel[2];

	if (pipe2(channel, O_CLOEXEC) < 0)
		return error_errno("cannot make a pipe");

	AUTO_FREE char *path = xasprintf("/dev/fd/%d", channel[0]);
	const char *input = path;
	struct convert_options options = { .binary = rec->options.vmlinux,
					   .inputs = { &input, 1, 1 },
					   .input_label = "perf's output",
					   .format = rec->options.format,
					   .jobs = STREAM_JOBS,
					   .max_samples = UINT64_MAX,
					   .plain_samples = rec->options.sampling.plain,
					   .restore = true,
					   .kallsyms = kallsyms,
					   .root = rec->host.root };
	struct error *error = start(rec, "-", channel[1]);

	close(channel[1]);
	if (!error)
		error = convert(&rec->conversion, &options);

	/* If converting failed before the end of the pipe, perf is still running and must be
	 * stopped. */
	struct pollfd end = { .fd = channel[0] };
	bool early = poll(&end, 1, 0) == 0 && error;

	close(channel[0]);
	if (early)
		rec->recorder.stopped = true;
	(early ? recorder_stop : recorder_wait)(&rec->recorder);
	if (!error)
		rec->totals = rec->conversion.inputs.at->totals;
	return attribute_to_perf(rec, error);
}

static void count_branches(void *context, unsigned int worker, const struct sample *sample)
{
	(void)worker;
	*(bool *)context |= sample->branch_count && !branch_is_empty(sample_branch(sample, 0));
}

static struct error *check_recording(struct host_recorder *rec, const char *path)
{
	CLEANUP(recording_close) struct recording recording = { 0 };
	bool has_branches = false;
	const struct scan_options scan = { .jobs = 1,
					   .max_samples = UINT64_MAX,
					   .visit = count_branches,
					   .context = &has_branches };

	TRY(recording_open(&recording, path));
	recording_rename(&recording, rec->options.output);
	TRY(recording_scan(&recording, &scan));
	rec->totals = recording.totals;
	vec_for_each(warning, &recording.warnings)
		vec_push(&rec->warnings, xstrdup(*warning));
	if (!rec->totals.samples)
		return error_remedy(error_refused("%s: perf took no samples", rec->options.output),
				    "record for longer, while the workload runs");
	if (!has_branches && !rec->options.sampling.plain)
		vec_push(
			&rec->warnings,
			xasprintf(
				"%s: every branch stack is empty; only `kprof convert --no-lbr` can use it",
				rec->options.output));
	return NULL;
}

/* A missing file is saved as an empty one: a kernel without modules has no /proc/modules. */
static struct error *save_proc_file(const struct host *host, const char *name,
				    struct output *output)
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

static struct error *record_file(struct host_recorder *rec)
{
	const char *output = rec->options.output;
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

	/* The output has no name until it is committed, so perf writes through its descriptor. */
	AUTO_FREE char *path = xasprintf("/proc/%d/fd/%d", getpid(), fileno(data.stream));

	TRY(start(rec, path, STDERR_FILENO));
	recorder_wait(&rec->recorder);
	TRY(attribute_to_perf(rec, check_recording(rec, path)));
	TRY(output_commit(&data));
	/* These are saved last, so that they include the modules that the workload loaded. */
	TRY(save_proc_file(&rec->host, "/proc/kallsyms", &kallsyms));
	return save_proc_file(&rec->host, "/proc/modules", &modules);
}

struct error *record_run(struct host_recorder *rec)
{
	return rec->options.output ? record_file(rec) : stream(rec);
}

void record_deinit(struct host_recorder *rec)
{
	recorder_stop(&rec->recorder);
	conversion_deinit(&rec->conversion);
	sampling_deinit(&rec->sampling);
	host_deinit(&rec->host);
	texts_free(&rec->warnings);
}
