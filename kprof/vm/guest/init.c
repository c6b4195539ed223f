// SPDX-License-Identifier: GPL-2.0-or-later
/* The guest's first process: runs the steps, reports their results, and resets the machine. */
#include <fcntl.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/reboot.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

#define OUTPUT_FILE GUEST_DIRECTORY "/output"
#define OUTPUT_LIMIT 65536
#define MAX_IDLE_POLLS 500 /* ten seconds of the guest's time */

static int open_port(const char *path)
{
	int fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	struct termios settings;

	if (fd < 0 || tcgetattr(fd, &settings) < 0) {
		/* The kernel panics when init exits, and kprof shows the console. */
		perror(path);
		exit(1);
	}
	cfmakeraw(&settings);
	cfsetspeed(&settings, B115200);
	tcsetattr(fd, TCSANOW, &settings);
	return fd;
}

static void start_loopback(void)
{
	struct ifreq request = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (fd >= 0) {
		ioctl(fd, SIOCSIFFLAGS, &request);
		close(fd);
	}
}

/* Waits for work left over from the boot, such as self-tests, to keep it out of the profile. */
static void wait_until_idle(void)
{
	for (int polls = 0, idle = 0; idle < 3 && polls < MAX_IDLE_POLLS; polls++) {
		usleep(20000);

		/* loadavg_proc_show() in fs/proc/loadavg.c prints RUNNABLE/ALL; this task is one.
		 */
		AUTO_FREE char *load = read_file("/proc/loadavg", NULL);

		idle = !load || strstr(load, " 1/") ? idle + 1 : 0;
	}
}

/* Shows the plugin where timer interrupts and page faults enter the kernel. */
static void provoke_interrupts(void)
{
	for (int i = 0; i < 8; i++) {
		volatile char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (page != MAP_FAILED)
			*page = 1;
		usleep(5000);
	}
}

static void send_output(int file)
{
	static char text[OUTPUT_LIMIT];
	off_t left_out = MAX(lseek(file, 0, SEEK_END) - OUTPUT_LIMIT, 0);
	ssize_t size = pread(file, text, sizeof(text), left_out);
	int port = open_port(GUEST_OUTPUT_PORT);

	if (left_out)
		dprintf(port, "[the first %lld bytes are left out]\n", (long long)left_out);
	if (size > 0 && write(port, text, size) == size)
		tcdrain(port);
	close(port);
}

/* The output goes to a file and is sent afterwards, to keep the serial driver out of the profile.
 */
static struct error *run_command(char **command)
{
	struct guest_program program = {
		.directory = command[0],
		.path = command[1],
		.argv = command + 2,
		.environment = read_list(GUEST_ENVIRONMENT),
		.output_fd = open(OUTPUT_FILE, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600),
		.root = access(GUEST_ROOT, F_OK) == 0 ? GUEST_ROOT : NULL,
	};

	if (program.output_fd < 0)
		return error_errno("cannot keep the output");
	if (program.root) {
		TRY(mount_root());
		wait_until_idle();
	}
	SIGNAL_PLUGIN(MARKER_WATCH);
	provoke_interrupts();
	SIGNAL_PLUGIN(MARKER_START);

	struct error *error = run_program(&program);

	SIGNAL_PLUGIN(MARKER_STOP);
	kill(-1, SIGKILL);
	send_output(program.output_fd);
	return error;
}

static void run_workload(void)
{
	char **command = read_list(GUEST_COMMAND);
	AUTO_FREE char *success = xasprintf("%s exited with status 0", command[2]);

	report_step_result(STEP_WORKLOAD, run_command(command), success);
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
	if (argc && strcmp(basename(argv[0]), basename(GUEST_MODPROBE)) == 0)
		return modprobe_main(argv);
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
	start_loopback();
	report_kernel(!boot_test);
	report_mitigations();
	run_step(STEP_MODULE, load_modules);
	wait_until_idle();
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
