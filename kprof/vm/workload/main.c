// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The built-in workload: `workload ROUNDS` does what servers make a kernel do, and checks the data
 * that comes back. It is no benchmark. It is there to take the usual way through each hot function.
 */
#include <sys/stat.h>
#include <sys/wait.h>

#include "kprof/vm/workload/service.h"

char pattern[PATTERN_BYTES];

void must(bool succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(1);
	}
}

void must_equal(const void *got, const void *expected, size_t size, const char *source)
{
	if (memcmp(got, expected, size) != 0) {
		fprintf(stderr, "wrong data from %s\n", source);
		exit(1);
	}
}

bool has(bool present, const char *option, const char *part)
{
	if (!present)
		dprintf(STDOUT_FILENO, "the kernel lacks %s, so this leaves out %s\n", option,
			part);
	return present;
}

bool exists(long result)
{
	return result >= 0 || errno != ENOSYS;
}

bool write_text(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;

	if (fd >= 0)
		close(fd);
	return written;
}

void read_whole(const char *path)
{
	char text[PAGE];
	int fd = open(path, O_RDONLY);

	if (fd < 0)
		return;
	while (read(fd, text, sizeof(text)) > 0)
		;
	MUST(close(fd));
}

pid_t spawn(void (*function)(int), int argument)
{
	pid_t child;

	MUST(child = fork());
	if (child == 0) {
		function(argument);
		_exit(0);
	}
	return child;
}

void reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	if (status) {
		fprintf(stderr, "a child ended with wait status %#x\n", status);
		exit(1);
	}
}

int main(int argc, char **argv)
{
	static void (*const parts[])(int) = { use_servers,  use_local_sockets, use_files,
					      use_database, use_memory,	       use_reclaim,
					      use_threads,  use_processes };
	int rounds = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;

	if (rounds == 0)
		return 0;
	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = (char)(i % 251);
	/* This is how use_servers() starts its clients: workload REQUESTS SERVICE. */
	if (argc > 2) {
		run_client((enum service)strtol(argv[2], NULL, 10), rounds);
		return 0;
	}
	mkdir(GUEST_DISK, 01777);
	must(mkdir(ON_DISK, 0755) == 0 || errno == EEXIST, ON_DISK);
	must(mkdir(IN_MEMORY, 0755) == 0 || errno == EEXIST, IN_MEMORY);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		reap(spawn(parts[i], rounds));
	return 0;
}
