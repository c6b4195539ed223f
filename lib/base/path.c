// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/path.h"

#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The same limit as in the kernel, which fails with ELOOP after this many links. */
#define MOST_LINKS 40

bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && same_inode(&first, &second);
}

char *path_directory(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? xstrndup(path, MAX(slash - path, 1)) : xstrdup(".");
}

char *path_hidden(const char *path, const char *suffix)
{
	const char *name = basename(path);

	return xasprintf("%.*s.%s%s", (int)(name - path), path, name, suffix);
}

bool path_is_in_proc(const char *path)
{
	AUTO_FREE char *directory = path_directory(path);
	struct statfs system;

	return statfs(directory, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

char *path_resolve(const char *path)
{
	char *resolved = xstrdup(path), link[PATH_MAX];

	for (int i = 0; i < MOST_LINKS; i++) {
		ssize_t length = readlink(resolved, link, sizeof(link));

		if (length <= 0 || path_is_in_proc(resolved))
			break;

		int kept = *link == '/' ? 0 : (int)(basename(resolved) - resolved);
		char *next = xasprintf("%.*s%.*s", kept, resolved, (int)length, link);

		free(resolved);
		resolved = next;
	}
	return resolved;
}

int path_descriptor(const char *path)
{
	AUTO_FREE char *directory = path_directory(path);
	const char *name = basename(path);
	size_t digits = strspn(name, "0123456789");

	if (!digits || digits > 9 || name[digits] || !same_file(directory, "/proc/self/fd"))
		return -1;
	return (int)strtol(name, NULL, 10);
}
