// SPDX-License-Identifier: GPL-2.0-or-later
/* The guest's first process: runs the steps, reports their results, and resets the machine. */
#include <fcntl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

static void install_tools(void)
{
	static const char *const links[] = { GUEST_START, GUEST_STOP, GUEST_AS_CLIENT };
	size_t size = 0;
	AUTO_FREE char *program = read_file(GUEST_INIT, &size);

	mkdir(GUEST_TOOLS, 0755);

	int fd = open(GUEST_TOOLS "/init", O_WRONLY | O_CREAT | O_CLOEXEC, 0755);
	bool copied = write(fd, program, size) == (ssize_t)size;

	close(fd);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		if (!copied || symlink("init", links[i]) < 0)
			perror(links[i]);
}

static void start_devices(void)
{
	load_drivers();
	start_network();
	if (access(GUEST_ROOT, F_OK) != 0)
		mount_empty_disk();
}

static bool is_run_as(char **argv, const char *path)
{
	return *argv && strcmp(basename(*argv), basename(path)) == 0;
}

static void run_step(const char *name, void (*step)(void))
{
	report("begin %s", name);
	for (char **skip = read_list(GUEST_SKIPS); *skip; skip++) {
		if (strcmp(*skip, name) == 0) {
			report("skipped %s left out by --skip", name);
			return;
		}
	}
	step();
}

int main(int argc, char **argv)
{
	if (is_run_as(argv, GUEST_MODPROBE))
		return modprobe_main(argv);
	if (is_run_as(argv, GUEST_AS_CLIENT) && argc > 1)
		return as_client_main(argv);
	if (is_run_as(argv, GUEST_START) || is_run_as(argv, GUEST_STOP))
		return counting_main(is_run_as(argv, GUEST_START));
	/* Anywhere else, this program would kill every process and reset the machine. */
	if (getpid() != 1 || access(GUEST_COMMAND, F_OK) != 0) {
		fputs("this program is the init of kprof's guest\n", stderr);
		return 2;
	}

	bool boot_test = access(GUEST_RUN_CHECKS, F_OK) == 0;

	dup2(open_port(GUEST_REPORT_PORT), STDOUT_FILENO);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	mount_file_systems("");
	enable_modprobe();
	install_tools();
	make_cgroup();
	report_kernel(!boot_test);
	report_mitigations();
	run_step(STEP_MODULE, load_modules);
	start_devices();
	run_step(STEP_WORKLOAD, run_workload);
	if (boot_test) {
		run_step(STEP_FTRACE, check_ftrace);
		run_step(STEP_EVENTS, check_events);
		run_step(STEP_UNWIND, check_unwinder);
		run_step(STEP_KPROBES, check_kprobes);
	}
	report_modules();
	report_taint();
	/* KUnit reports failures at KERN_INFO, so the marker has to show that this level gets out.
	 */
	error_free(write_setting(GUEST_LOG, "<6>" GUEST_END_MARKER "\n"));
	report("done");
	return reboot(RB_AUTOBOOT);
}
