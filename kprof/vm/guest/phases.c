// SPDX-License-Identifier: GPL-2.0-or-later
/* The workload step: the set-up, the server and the client, and when they are counted. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

#define OUTPUT_FILE GUEST_DIRECTORY "/output"
#define OUTPUT_LIMIT 65536
#define MAX_IDLE_POLLS 500 /* ten seconds of the guest's time */

/* What is left of --duration. The timer runs only while the workload is counted. */
static struct itimerval time_left;
static volatile sig_atomic_t timer_runs, time_is_up;

void wait_until_idle(void)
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

int counting_main(bool start)
{
	if (!start)
		SIGNAL_PLUGIN(MARKER_HOLD);
	kill(1, start ? SIGUSR1 : SIGUSR2);
	if (start)
		SIGNAL_PLUGIN(MARKER_RELEASE);
	return 0;
}

static void on_signal(int number)
{
	static const struct itimerval never;

	if (number == SIGALRM)
		time_is_up = true;
	else if (number == SIGUSR1 && !timer_runs)
		setitimer(ITIMER_REAL, &time_left, NULL);
	else if (number == SIGUSR2 && timer_runs)
		setitimer(ITIMER_REAL, &never, &time_left);
	timer_runs = number != SIGUSR2;
}

static void start_counting(void)
{
	const struct sigaction action = { .sa_handler = on_signal };
	uint64_t microseconds = read_number(GUEST_DURATION);

	/* The timer repeats, in case its first signal comes just before a wait. */
	time_left = (struct itimerval){
		.it_value = { microseconds / 1000000, microseconds % 1000000 },
		.it_interval.tv_usec = 1000,
	};
	sigaction(SIGALRM, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	SIGNAL_PLUGIN(MARKER_WATCH);
	provoke_interrupts();
	/* Another CPU may get its turn between two markers, so the counting starts held. */
	SIGNAL_PLUGIN(MARKER_HOLD);
	SIGNAL_PLUGIN(MARKER_START);
	counting_main(access(GUEST_PAUSED, F_OK) != 0);
}

/* A command that was not given has no path. */
static struct guest_program program_from(const char *list, int output_fd)
{
	char **words = read_list(list);

	if (!*words)
		return (struct guest_program){ 0 };
	return (struct guest_program){
		.directory = words[0],
		.path = words[1],
		.argv = words + 2,
		.environment = read_list(GUEST_ENVIRONMENT),
		.output_fd = output_fd,
		.root = access(GUEST_ROOT, F_OK) == 0 ? GUEST_ROOT : NULL,
		.in_cgroup = true,
	};
}

/*
 * Waits for @awaited, or until the time is up. A @server that ends earlier must end well, as one
 * does that goes into the background.
 */
static struct error *await(pid_t awaited, const char *name, pid_t server, const char *server_name)
{
	while (!time_is_up) {
		int status;
		pid_t ended = wait(&status);

		if (ended == awaited)
			return check_status(name, status);
		if (ended == server)
			TRY(check_status(server_name, status));
		if (ended < 0 && errno != EINTR)
			return error_errno("cannot wait for %s", name);
	}
	return NULL;
}

static struct error *run_phases(int output_fd, const char **name)
{
	struct guest_program setup = program_from(GUEST_SETUP, output_fd);
	struct guest_program command = program_from(GUEST_COMMAND, output_fd);
	struct guest_program client = program_from(GUEST_CLIENT, output_fd);
	const char *command_name = command.path ? command.argv[0] : NULL;
	pid_t server = 0, awaited;

	client.in_cgroup = false;
	*name = client.path ? "the client" : command_name;
	if (setup.path)
		TRY(error_prefix(run_program(&setup), "--setup"));
	if (client.path && command.path)
		TRY(start_program(&command, &server));
	wait_until_idle();
	report_modules();
	start_counting();

	struct error *error = start_program(client.path ? &client : &command, &awaited);

	if (!error)
		error = await(awaited, *name, server, command_name);
	SIGNAL_PLUGIN(MARKER_STOP);
	on_signal(SIGUSR2);
	return error;
}

/* The output goes to a file and is sent afterwards, to keep the serial driver out of the profile.
 */
void run_workload(void)
{
	int output_fd = open(OUTPUT_FILE, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	struct error *error = output_fd < 0 ? error_errno("cannot keep the output") : NULL;
	const char *name = "";

	if (!error && access(GUEST_ROOT, F_OK) == 0)
		error = mount_root();
	reserve_client_cpu();
	if (!error)
		error = run_phases(output_fd, &name);
	kill(-1, SIGKILL);
	send_output(output_fd);

	AUTO_FREE char *success = xasprintf(
		time_is_up ? "%s ran for the whole --duration" : "%s exited with status 0", name);

	report_step_result(STEP_WORKLOAD, error, success);
}
