/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `record` and `boot` share: the guest's options, and printing what it did. */
#pragma once

#include "kprof/cli/outputs.h"
#include "kprof/vm/run.h"
#include "lib/base/output.h"

enum {
	OPTION_ADD = 256,
	OPTION_APPEND,
	OPTION_CLIENT,
	OPTION_CPU,
	OPTION_CPUS,
	OPTION_DURATION,
	OPTION_INITRD,
	OPTION_JSON,
	OPTION_LOG,
	OPTION_MEMORY,
	OPTION_MODULE,
	OPTION_MODULES,
	OPTION_PAUSED,
	OPTION_QEMU,
	OPTION_ROOT,
	OPTION_SEED,
	OPTION_SETUP,
	OPTION_TIMEOUT,
	GUEST_OPTIONS_END
};

/* clang-format off */
#define GUEST_OPTIONS \
	{ "add", required_argument, NULL, OPTION_ADD }, \
	{ "append", required_argument, NULL, OPTION_APPEND }, \
	{ "client", required_argument, NULL, OPTION_CLIENT }, \
	{ "cpu", required_argument, NULL, OPTION_CPU }, \
	{ "cpus", required_argument, NULL, OPTION_CPUS }, \
	{ "duration", required_argument, NULL, OPTION_DURATION }, \
	{ "initrd", required_argument, NULL, OPTION_INITRD }, \
	{ "json", no_argument, NULL, OPTION_JSON }, \
	{ "log", required_argument, NULL, OPTION_LOG }, \
	{ "memory", required_argument, NULL, OPTION_MEMORY }, \
	{ "module", required_argument, NULL, OPTION_MODULE }, \
	{ "modules", required_argument, NULL, OPTION_MODULES }, \
	{ "paused", no_argument, NULL, OPTION_PAUSED }, \
	{ "qemu", required_argument, NULL, OPTION_QEMU }, \
	{ "root", required_argument, NULL, OPTION_ROOT }, \
	{ "seed", required_argument, NULL, OPTION_SEED }, \
	{ "setup", required_argument, NULL, OPTION_SETUP }, \
	{ "timeout", required_argument, NULL, OPTION_TIMEOUT }

#define GUEST_OPTIONS_HELP \
	"  --setup COMMAND    run this shell command first, without counting it\n" \
	"  --client COMMAND   start WORKLOAD as a server, and count while this command drives it\n" \
	"                     over the network, where it is called server\n" \
	"  --paused           count nothing until the workload runs kprof-start; see also kprof-stop\n" \
	"  --duration SECONDS  end the workload after this long on the guest's clock, such as 0.5\n" \
	"  --cpus N           the workload's CPUs (default: 2)\n" \
	"  --add PATH         copy a file, directory or program into the guest (repeatable)\n" \
	"  --initrd FILE      run WORKLOAD from this initramfs\n" \
	"  --root IMAGE       run WORKLOAD from this disk image, which is left unchanged\n" \
	"  --module FILE      load this module, or one by its name, first (repeatable)\n" \
	"  --modules DIR      the kernel's lib/modules/RELEASE, to be loaded on demand\n" \
	"  --cpu MODEL        QEMU's CPU model, such as Skylake-Server or EPYC (default: max)\n" \
	"  --append TEXT      add to the kernel's command line\n" \
	"  --memory MIB       the guest's memory (default: 512, and more for large files)\n" \
	"  --seed N           fix the guest's randomness, so that a run repeats exactly\n" \
	"  --timeout SECONDS  stop the guest after this much real time (default: 3600; 300 for a\n" \
	"                     boot test with no WORKLOAD)\n" \
	"  --log FILE         save the kernel's console\n" \
	"  --qemu PROGRAM     the emulator (default: qemu-system-x86_64)\n" \
	"  --json             print the result as JSON\n"
/* clang-format on */

struct guest_options {
	struct vm_machine machine;
	struct guest_config config;
	const char *log_path;
	struct output log;
	bool has_seed, json;
};

/* Sets the defaults and takes the workload after "--". Returns how many arguments come before. */
int guest_options_init(struct guest_options *options, int argc, char **argv);
/* Takes what getopt_long() returned, unless that was one of the command's own options. */
MUST_CHECK struct error *guest_option(struct guest_options *options, char **argv, int option);
/* Call it after the last option. It opens the log. */
MUST_CHECK struct error *guest_options_finish(struct guest_options *options, char **argv);
void guest_options_deinit(struct guest_options *options);
/* Adds the inputs and the log that the options name. */
void guest_files(const struct guest_options *options, struct file_set *files);

/* Prints a line of progress, if ten seconds have passed since @shown. It updates @shown. */
void guest_show_progress(const struct machine_output *so_far, uint64_t *shown);
/* Shows the workload's output and the kernel's report of any problem, and writes the log. */
void guest_show_run(struct guest_options *options, const struct vm_run *run);
MUST_CHECK struct error *guest_commit_log(struct guest_options *options);
/* A JSON object with the keys that `record --vm` and `boot` share. */
json_t *guest_json(const struct vm_run *run);
