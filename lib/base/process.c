// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/vec.h"

static bool is_executable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *program_find(const char *name)
{
	if (strchr(name, '/'))
		return is_executable(name) ? xstrdup(name) : NULL;

	const char *search = getenv("PATH");
	AUTO_FREE char *directories = xstrdup(search ? search : "/usr/bin:/bin");

	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

		if (is_executable(path))
			return path;
		free(path);
	}
	return NULL;
}

/* Returns only if the program cannot be started. */
static void become(const char *const argv[], int output_fd, pid_t parent)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && nothing >= 0 &&
	    dup2(nothing, 0) >= 0 && dup2(output_fd, 1) >= 0 && dup2(output_fd, 2) >= 0)
		execv(argv[0], (char *const *)argv);
}

struct error *process_start(const char *const argv[], int output_fd, pid_t *pid)
{
	pid_t parent = getpid();
	int report[2], code = 0;

	if (pipe2(report, O_CLOEXEC) < 0)
		return error_errno("%s: cannot run", argv[0]);
	*pid = fork();
	if (*pid == 0) {
		become(argv, output_fd, parent);
		code = errno;
		_exit(write(report[1], &code, sizeof(code)) < 0 ? 126 : 127);
	}
	if (*pid < 0)
		code = errno;
	close(report[1]);
	if (*pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &code, sizeof(code))) > 0)
		process_wait(*pid);
	close(report[0]);
	errno = code;
	return code ? error_errno("%s: cannot run", argv[0]) : NULL;
}

int process_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return 127;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct error *process_run(const char *const argv[], char **output, int *status)
{
	VEC(char) text = { 0 };
	int channel[2];
	char chunk[4096];
	pid_t pid = 0;

	if (pipe2(channel, O_CLOEXEC) < 0)
		return error_errno("%s: cannot run", argv[0]);

	struct error *error = process_start(argv, channel[1], &pid);

	close(channel[1]);
	if (!error) {
		for (ssize_t got;
		     (got = TEMP_FAILURE_RETRY(read(channel[0], chunk, sizeof(chunk)))) > 0;)
			vec_append(&text, chunk, (size_t)got);
		vec_push(&text, '\0');
		*output = text.at;
		*status = process_wait(pid);
	}
	close(channel[0]);
	return error;
}
