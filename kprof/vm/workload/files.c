// SPDX-License-Identifier: GPL-2.0-or-later
/* Small files and directories, on the disk and in memory. */
#include <dirent.h>
#include <sys/stat.h>

#include "kprof/vm/workload/workload.h"

static void list_directory(const char *path)
{
	DIR *directory = opendir(path);
	struct stat status;

	must(directory, path);
	for (struct dirent *entry; (entry = readdir(directory));)
		MUST(fstatat(dirfd(directory), entry->d_name, &status, 0));
	closedir(directory);
}

static void replace_and_read(int round)
{
	char copy[2 * PAGE], name[16];
	size_t size = 512U << round % 5;
	struct stat status;
	int fd;

	MUST(fd = open("new", O_RDWR | O_CREAT | O_EXCL, 0644));
	MUST(write(fd, pattern, size));
	MUST(close(fd));
	snprintf(name, sizeof(name), "file-%d", round % 16);
	MUST(rename("new", name));
	for (int i = 0; i < 3; i++) {
		MUST(stat(name, &status));
		MUST(fd = open(name, O_RDONLY | O_CLOEXEC));
		MUST(fstat(fd, &status));
		MUST(read(fd, copy, sizeof(copy)));
		must_equal(copy, pattern, size, "a file");
		MUST(lseek(fd, 0, SEEK_CUR));
		MUST(close(fd));
		must(stat("absent", &status) < 0, "stat a missing file");
	}
	if (round % 4)
		MUST(unlink(name));
}

static void use_directories(void)
{
	char target[8];

	MUST(mkdir("directory", 0755));
	MUST(symlink("..", "directory/link"));
	MUST(readlink("directory/link", target, sizeof(target)));
	list_directory("directory/link");
	MUST(unlink("directory/link"));
	MUST(rmdir("directory"));
}

void use_files(int rounds)
{
	static const char *const directories[] = { ON_DISK, IN_MEMORY };

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		MUST(chdir(directories[i]));
		for (int round = 0; round < (rounds + 1) / 2; round++) {
			replace_and_read(round);
			if (round % 8 == 0)
				use_directories();
			if (round % 4 == 0)
				read_whole(round % 16 ? "/proc/self/stat" : "/proc/meminfo");
		}
	}
}
