// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/process.h"

static void remove_directory(const char *path)
{
	DIR *directory = opendir(path);

	if (!directory)
		return;
	for (struct dirent *entry; (entry = readdir(directory));)
		unlinkat(dirfd(directory), entry->d_name, 0);
	closedir(directory);
	rmdir(path);
}

/*
 * Starts a process that removes the directory when kprof ends, since Ctrl-C often ends a long
 * build.
 */
static void start_cleanup(struct scratch *scratch)
{
	int channel[2];
	char byte;

	if (pipe2(channel, O_CLOEXEC) < 0)
		return;

	pid_t pid = fork();

	if (pid == 0) {
		/* Leave the terminal's process group, and close the parent's files. */
		setsid();
		dup2(channel[0], 0);
		closefrom(1);
		if (TEMP_FAILURE_RETRY(read(0, &byte, 1)) == 0)
			remove_directory(scratch->path);
		_exit(0);
	}
	close(channel[0]);
	scratch->cleanup_fd = channel[1];
	if (pid > 0)
		scratch->cleanup_pid = pid;
	else
		close(channel[1]);
}

struct error *scratch_create(struct scratch *scratch)
{
	const char *parent = getenv("TMPDIR");

	if (!parent || !*parent)
		parent = "/tmp";
	*scratch = (struct scratch){ .path = xasprintf("%s/kprof.XXXXXX", parent) };
	if (mkdtemp(scratch->path)) {
		start_cleanup(scratch);
		return NULL;
	}

	struct error *error = error_errno("%s: cannot make a temporary directory", parent);

	free(scratch->path);
	scratch->path = NULL;
	return error_remedy(error, "set TMPDIR to a directory that you can write to");
}

char *scratch_path(const struct scratch *scratch, const char *name)
{
	return xasprintf("%s/%s", scratch->path, name);
}

void scratch_remove(struct scratch *scratch)
{
	if (scratch->cleanup_pid) {
		kill(scratch->cleanup_pid, SIGKILL);
		process_wait(scratch->cleanup_pid);
		close(scratch->cleanup_fd);
	}
	if (scratch->path)
		remove_directory(scratch->path);
	free(scratch->path);
	*scratch = (struct scratch){ 0 };
}
