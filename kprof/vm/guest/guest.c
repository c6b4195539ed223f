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

struct error *run_program(const char *path, char *const argv[], char *const envp[], int output_fd)
{
	pid_t child = fork();
	int status = 0;

	if (child < 0)
		return error_errno("cannot start %s", argv[0]);
	if (child == 0) {
		setsid();
		dup2(output_fd, STDOUT_FILENO);
		dup2(output_fd, STDERR_FILENO);
		execve(path, argv, envp);
		perror(path);
		_exit(127);
	}
	/* Orphans end up here too. */
	for (pid_t ended = 0; ended != child;)
		if ((ended = wait(&status)) < 0 && errno != EINTR)
			return error_errno("cannot wait for %s", argv[0]);
	if (WIFSIGNALED(status))
		return error_failed("%s was killed by signal %d (%s)", argv[0], WTERMSIG(status),
				    strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status))
		return error_failed("%s exited with status %d", argv[0], WEXITSTATUS(status));
	return NULL;
}
