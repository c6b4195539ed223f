// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The guest's init for unwind-dump. It puts tasks to sleep in different system calls, and prints
 * what the running kernel says about them and about itself.
 */
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mount.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The dump's reader looks for this in the variables of the reading tasks. */
#define READ_SIZE 4242

enum sleeper {
	PIPE_READ,
	PIPE_WRITE,
	SOCKET_READ,
	DATAGRAM_READ,
	POLL,
	SELECT,
	EPOLL,
	FUTEX,
	SLEEP,
	WAIT,
	SLEEPERS,
};

static char buffer[1 << 20];

static long sleep_in(enum sleeper sleeper)
{
	int ends[2], word = 0;
	struct epoll_event event;

	if (sleeper == SOCKET_READ || sleeper == DATAGRAM_READ ?
		    socketpair(AF_UNIX, sleeper == SOCKET_READ ? SOCK_STREAM : SOCK_DGRAM, 0,
			       ends) :
		    pipe(ends))
		return -1;
	switch (sleeper) {
	case PIPE_WRITE:
		return write(ends[1], buffer, sizeof(buffer));
	case POLL:
		return poll(&(struct pollfd){ .fd = ends[0], .events = POLLIN }, 1, -1);
	case SELECT:
		return select(0, NULL, NULL, NULL, NULL);
	case EPOLL:
		return epoll_wait(epoll_create1(0), &event, 1, -1);
	case FUTEX:
		return syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);
	case SLEEP:
		return sleep(100000);
	case WAIT:
		return fork() ? wait(NULL) : pause();
	default:
		return read(ends[0], buffer, READ_SIZE);
	}
}

/* As one line: @key and the file's bytes in hexadecimal. */
static void report(const char *key, const char *path)
{
	FILE *file = fopen(path, "re");

	printf("\n%s ", key);
	for (int byte; file && (byte = getc(file)) != EOF;)
		printf("%02x", byte);
	printf("\n");
	if (file)
		fclose(file);
}

int main(void)
{
	pid_t pids[SLEEPERS];

	mkdir("/proc", 0755);
	mkdir("/sys", 0755);
	mount("proc", "/proc", "proc", 0, NULL);
	mount("sysfs", "/sys", "sysfs", 0, NULL);
	for (enum sleeper sleeper = 0; sleeper < SLEEPERS; sleeper++) {
		pids[sleeper] = fork();
		if (!pids[sleeper])
			return sleep_in(sleeper) < 0;
	}
	sleep(2);
	for (enum sleeper sleeper = 0; sleeper < SLEEPERS; sleeper++) {
		char key[32], path[32];

		snprintf(key, sizeof(key), "stack:%d", pids[sleeper]);
		snprintf(path, sizeof(path), "/proc/%d/stack", pids[sleeper]);
		if (!waitpid(pids[sleeper], NULL, WNOHANG))
			report(key, path);
	}
	report("notes", "/sys/kernel/notes");
	report("vmcoreinfo", "/sys/kernel/vmcoreinfo");
	printf("ready\n");
	fflush(stdout);
	return pause();
}
