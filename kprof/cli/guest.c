// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/guest.h"

#include <sys/random.h>

#include "lib/base/text.h"

#define EXCERPT_LINES 40
#define TIMEOUT_SECONDS 300
#define WORKLOAD_TIMEOUT_SECONDS 3600
#define DEFAULT_CPUS 2
#define PROGRESS_SECONDS 10

int guest_options_init(struct guest_options *options, int argc, char **argv)
{
	*options = (struct guest_options){
		.machine = { .qemu = "qemu-system-x86_64",
			     .cpu = "max",
			     .cpus = DEFAULT_CPUS,
			     .counts = true },
	};
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "--") == 0) {
			options->config.command = argv + i + 1;
			return i;
		}
	}
	return argc;
}

static struct error *parse_duration(const char *text, uint64_t *microseconds)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 1e-6 && seconds <= INT32_MAX))
		return error_failed("--duration: '%s' is not a number from 0.000001 to %d", text,
				    INT32_MAX);
	*microseconds = (uint64_t)(seconds * 1e6 + 0.5);
	return NULL;
}

static struct error *take_command(char **argv, const char *option, const char **command)
{
	if (*command)
		return cli_usage_error(argv, "give one %s, with all the commands in it", option);
	*command = optarg;
	return NULL;
}

struct error *guest_option(struct guest_options *options, char **argv, int option)
{
	struct vm_machine *machine = &options->machine;

	switch (option) {
	case OPTION_ADD:
		vec_push(&options->config.files, optarg);
		return NULL;
	case OPTION_APPEND:
		if (machine->append)
			return cli_usage_error(argv, "give one --append, with all the words in it");
		machine->append = optarg;
		return NULL;
	case OPTION_CPU:
		machine->cpu = optarg;
		return NULL;
	case OPTION_CLIENT:
		return take_command(argv, "--client", &options->config.client);
	case OPTION_SETUP:
		return take_command(argv, "--setup", &options->config.setup);
	case OPTION_CPUS:
		machine->needs_cpus = true;
		return cli_number("--cpus", optarg, 1, GUEST_MAX_CPUS, &machine->cpus);
	case OPTION_DURATION:
		return parse_duration(optarg, &options->config.duration);
	case OPTION_PAUSED:
		options->config.paused = true;
		return NULL;
	case OPTION_INITRD:
		options->config.initrd = optarg;
		return NULL;
	case OPTION_JSON:
		options->json = true;
		return NULL;
	case OPTION_LOG:
		options->log_path = optarg;
		return NULL;
	case OPTION_MEMORY:
		return cli_number("--memory", optarg, 128, 1 << 20, &machine->memory);
	case OPTION_MODULE:
		vec_push(&options->config.modules, optarg);
		return NULL;
	case OPTION_MODULES:
		options->config.module_directory = optarg;
		return NULL;
	case OPTION_QEMU:
		machine->qemu = optarg;
		return NULL;
	case OPTION_ROOT:
		machine->disk = optarg;
		options->config.on_disk = true;
		return NULL;
	case OPTION_SEED:
		options->has_seed = true;
		return cli_number("--seed", optarg, 0, UINT32_MAX, &machine->seed);
	case OPTION_TIMEOUT:
		return cli_number("--timeout", optarg, 1, UINT32_MAX, &machine->timeout);
	default:
		return cli_option_error(argv, option);
	}
}

struct error *guest_options_finish(struct guest_options *options, char **argv)
{
	const struct guest_config *config = &options->config;
	bool built_in = !config->command && !config->client;
	uint32_t seed;

	options->machine.client_cpu = built_in || config->client;
	if (!options->machine.timeout)
		options->machine.timeout =
			built_in && config->brief ? TIMEOUT_SECONDS : WORKLOAD_TIMEOUT_SECONDS;
	if (config->paused && built_in)
		return cli_usage_error(argv, "--paused needs a WORKLOAD that runs kprof-start");
	if (options->config.command && !*options->config.command)
		return cli_usage_error(argv, "missing WORKLOAD after --");
	if (config->files.len && built_in && !config->setup)
		return cli_usage_error(argv, "--add needs a WORKLOAD, after --");
	if ((options->config.initrd || options->config.on_disk) && built_in)
		return cli_usage_error(argv, "%s needs a WORKLOAD that is in it, after --",
				       options->config.on_disk ? "--root" : "--initrd");
	if (options->config.on_disk && (options->config.initrd || options->config.files.len))
		return cli_usage_error(argv,
				       "with --root the workload sees only the image, so %s "
				       "would add nothing",
				       options->config.initrd ? "--initrd" : "--add");
	if (!options->has_seed) {
		if (getrandom(&seed, sizeof(seed), 0) < 0)
			return error_errno("cannot draw a seed");
		options->machine.seed = seed >> 1;
	}
	return options->log_path ? output_open(&options->log, options->log_path, 0666) : NULL;
}

void guest_options_deinit(struct guest_options *options)
{
	guest_config_deinit(&options->config);
	output_close(&options->log);
}

void guest_files(const struct guest_options *options, struct file_set *files)
{
	const struct guest_config *config = &options->config;

	if (config->command) {
		file_set_input(files, *config->command);
		files_run_program(files, *config->command);
	}
	files_run_program(files, options->machine.qemu);
	file_set_input(files, config->initrd);
	file_set_input(files, options->machine.disk);
	file_set_input(files, config->probes.path);
	file_set_input(files, config->module_directory);
	vec_for_each(module, &config->modules)
		file_set_input(files, *module);
	vec_for_each(file, &config->files)
		file_set_input(files, *file);
	file_set_output(files, options->log_path);
}

static void show_workload_output(const struct input *output)
{
	if (!output->size)
		return;

	AUTO_FREE char *text = xcalloc(output->size + 1, 1);

	/* A NUL would end the text, and a tab would be printed as an escape. */
	for (size_t i = 0; i < output->size; i++)
		text[i] = output->data[i] && output->data[i] != '\t' ? output->data[i] : ' ';
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && (rest || *line);)
		cli_progress("workload: %s", line);
}

static void show_excerpt(const struct vm_run *run)
{
	size_t first = NO_CONSOLE_LINE;

	vec_for_each(problem, &run->problems)
		first = MIN(first, problem->console_line);
	/* The kernel often prints the cause in the lines just before its report. */
	if (first != NO_CONSOLE_LINE)
		first -= MIN(first, 2);
	for (size_t i = first; i < run->console.lines.len && i - first < EXCERPT_LINES; i++)
		cli_progress("console: %s", run->console.lines.at[i].text);
}

void guest_show_progress(const struct machine_output *so_far, uint64_t *shown)
{
	const struct input *progress = &so_far->streams[MACHINE_PROGRESS];
	const struct emulator_counts *counts = (const struct emulator_counts *)progress->data;

	if (so_far->seconds < *shown + PROGRESS_SECONDS)
		return;
	*shown = so_far->seconds;
	if (so_far->streams[MACHINE_COUNTS].size)
		cli_progress("%" PRIu64 " s: the workload has ended", so_far->seconds);
	else if (progress->size < sizeof(*counts))
		cli_progress("%" PRIu64 " s: nothing is counted yet", so_far->seconds);
	else
		cli_progress("%" PRIu64 " s: %.1f million taken branches", so_far->seconds,
			     (double)counts->taken_branches / 1e6);
}

void guest_show_run(struct guest_options *options, const struct vm_run *run)
{
	const struct input *console = &run->output.streams[MACHINE_CONSOLE];

	vec_for_each(lack, &run->report.lacks)
		cli_progress("the kernel lacks %s", *lack);
	show_workload_output(&run->output.streams[MACHINE_WORKLOAD_OUTPUT]);
	show_excerpt(run);
	for (size_t i = 0; options->log.stream && i < console->size; i++)
		if (console->data[i] != '\r')
			putc(console->data[i], options->log.stream);
}

struct error *guest_commit_log(struct guest_options *options)
{
	return options->log_path ? output_commit(&options->log) : NULL;
}

static json_t *counts_json(const struct emulator_counts *counts)
{
	if (!counts)
		return json_null();
	return json_pack("{sI sI sI sI sI sI}", "instructions", (json_int_t)counts->instructions,
			 "taken_branches", (json_int_t)counts->taken_branches,
			 "modelled_l1i_misses", (json_int_t)counts->l1i_misses,
			 "modelled_itlb_misses", (json_int_t)counts->itlb_misses, "hot_pages",
			 (json_int_t)counts->hot_pages, "pages", (json_int_t)counts->pages);
}

json_t *guest_json(const struct vm_run *run)
{
	const struct mapped_code *text = &run->report.kernel;
	AUTO_FREE char *build_id = text->id.size ? text_hex(text->id.bytes, text->id.size) : NULL;
	json_t *problems = json_array();

	vec_for_each(problem, &run->problems)
		json_array_append_new(problems,
				      json_pack("{ss so}", "kind", problem_kind_name(problem->kind),
						"message", json_for_text(problem->message)));

	json_t *object = json_object();

	json_object_set_new(object, "kernel", json_for_text(run->kernel->path));
	json_object_set_new(object, "release", json_for_text(run->kernel->release));
	json_object_set_new(object, "build_id", json_for_text(build_id));
	json_object_set_new(object, "cpu", json_for_text(run->machine.cpu));
	json_object_set_new(object, "cpus", json_integer(run->machine.cpus));
	json_object_set_new(object, "seed", json_integer(run->machine.seed));
	json_object_set_new(object, "slide",
			    text->start ? json_for_address(run->slide) : json_null());
	json_object_set_new(object, "emulator_counts", counts_json(run->counts));
	json_object_set_new(object, "lacks", json_for_texts(&run->report.lacks));
	json_object_set_new(object, "problems", problems);
	return object;
}
