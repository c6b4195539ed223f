// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/process.h"

static void remove_folder(const char *path)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
	rmdir(path);
}

/* A staged kernel is large, and Ctrl-C is the usual end of a long build. */
static void start_janitor(struct scratch *scratch)
{
	int channel[2];
	char byte;

	if (pipe2(channel, O_CLOEXEC) < 0)
		return;

	pid_t pid = fork();

	if (pid == 0) {
		/* Out of the terminal's reach, and holding none of the parent's files open. */
		setsid();
		dup2(channel[0], 0);
		closefrom(1);
		if (TEMP_FAILURE_RETRY(read(0, &byte, 1)) == 0)
			remove_folder(scratch->path);
		_exit(0);
	}
	close(channel[0]);
	scratch->lifeline = channel[1];
	if (pid > 0)
		scratch->janitor = pid;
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
		start_janitor(scratch);
		return NULL;
	}

	struct error *error = error_errno("%s: cannot make a temporary folder", parent);

	free(scratch->path);
	scratch->path = NULL;
	return error_remedy(error, "set TMPDIR to a folder that you can write to");
}

char *scratch_path(const struct scratch *scratch, const char *name)
{
	return xasprintf("%s/%s", scratch->path, name);
}

void scratch_remove(struct scratch *scratch)
{
	if (scratch->janitor) {
		kill(scratch->janitor, SIGKILL);
		process_wait(scratch->janitor);
		close(scratch->lifeline);
	}
	if (scratch->path)
		remove_folder(scratch->path);
	free(scratch->path);
	*scratch = (struct scratch){ 0 };
}
