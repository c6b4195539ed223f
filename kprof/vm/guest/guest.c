// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "lib/base/vec.h"

/* Init's standard output is the report's port. */
void report(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vdprintf(STDOUT_FILENO, format, args);
	va_end(args);
	dprintf(STDOUT_FILENO, "\n");
	tcdrain(STDOUT_FILENO);
}

void report_step_result(const char *step, struct error *error, const char *success)
{
	if (error)
		report("%s %s %s", error->kind == ERROR_REFUSED ? "skipped" : "failed", step,
		       error->message);
	else
		report("ok %s %s", step, success);
	error_free(error);
}

struct error *write_setting(const char *path, const char *value)
{
	int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
	struct error *error = NULL;

	if (fd < 0 || write(fd, value, strlen(value)) < 0)
		error = error_errno("cannot write '%s' to %s", value, path);
	if (fd >= 0)
		close(fd);
	return error;
}

char *read_file(const char *path, size_t *size)
{
	VEC(char) text = { 0 };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char chunk[4096];

	if (fd < 0)
		return NULL;
	for (ssize_t got; (got = read(fd, chunk, sizeof(chunk))) > 0;)
		vec_append(&text, chunk, (size_t)got);
	close(fd);
	if (size)
		*size = text.len;
	vec_push(&text, '\0');
	return text.at;
}

char **read_list(const char *path)
{
	VEC(char *) list = { 0 };
	size_t size = 0;
	AUTO_FREE char *text = read_file(path, &size);

	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		vec_push(&list, xstrdup(text + at));
	vec_push(&list, NULL);
	return list.at;
}

uint64_t read_number(const char *path)
{
	AUTO_FREE char *text = read_file(path, NULL);

	return text ? strtoull(text, NULL, 10) : 0;
}

int open_port(const char *path)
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

static void exec_program(const struct guest_program *program)
{
	setsid();
	if (program->in_cgroup)
		error_free(write_setting(GUEST_CGROUP "/cgroup.procs", "0"));
	dup2(program->output_fd, STDOUT_FILENO);
	dup2(program->output_fd, STDERR_FILENO);
	/* execvp() takes PATH from here. */
	environ = program->environment;
	if ((!program->root || chroot(program->root) == 0) && chdir(program->directory) == 0)
		execvp(program->path, program->argv);
	perror(program->path);
	_exit(127);
}

struct error *start_program(const struct guest_program *program, pid_t *child)
{
	*child = fork();
	if (*child == 0)
		exec_program(program);
	return *child < 0 ? error_errno("cannot start %s", program->argv[0]) : NULL;
}

struct error *check_status(const char *name, int status)
{
	if (WIFSIGNALED(status))
		return error_failed("%s was killed by signal %d (%s)", name, WTERMSIG(status),
				    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return error_failed("%s exited with status %d", name, WEXITSTATUS(status));
	return NULL;
}

struct error *run_program(const struct guest_program *program)
{
	pid_t child;
	int status = 0;

	TRY(start_program(program, &child));
	/* As init, this process also has to reap the workload's orphans. */
	for (pid_t ended = 0; ended != child;)
		if ((ended = wait(&status)) < 0 && errno != EINTR)
			return error_errno("cannot wait for %s", program->argv[0]);
	return check_status(program->argv[0], status);
}

struct error *run_short_workload(void)
{
	char *const argv[] = { "the built-in workload", "1", NULL };
	struct guest_program program = { GUEST_WORKLOAD, argv, environ, STDERR_FILENO,
					 .directory = "/" };

	return run_program(&program);
}
