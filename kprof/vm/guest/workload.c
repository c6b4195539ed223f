// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The built-in workload: `workload [ROUNDS]` repeats a fixed mix of network, file, memory and
 * process work. It checks the data that the kernel hands back.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "kprof/vm/protocol.h"
#include "lib/base/util.h"

#define DEFAULT_ROUNDS 600
#define PAGE 4096
#define DIRECTORY "/tmp/kprof-workload"

#define MUST(call) must((long)(call) >= 0, #call)

/* One side of a connection: the descriptors that the client or the server writes and reads. */
struct channel {
	int out, in;
};

struct workload {
	int round;
	char data[2 * PAGE];
	struct channel clients[4], servers[4];
	size_t channel_count;
	int listener; /* -1 without TCP/IP */
	struct sockaddr_in address;
};

static void must(bool succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(1);
	}
}

static void must_equal(const void *got, const void *expected, size_t size, const char *source)
{
	if (memcmp(got, expected, size) != 0) {
		fprintf(stderr, "wrong data from %s\n", source);
		exit(1);
	}
}

static void reap(pid_t child)
{
	int status;

	MUST(waitpid(child, &status, 0));
	if (status) {
		fprintf(stderr, "a child ended with wait status %#x\n", status);
		exit(1);
	}
}

static bool has_sockets(int family, const char *option)
{
	int fd = socket(family, SOCK_STREAM, 0);

	if (fd < 0 && (errno == ENOSYS || errno == EAFNOSUPPORT)) {
		printf("the kernel lacks %s, so those sockets are left out\n", option);
		fflush(stdout);
		return false;
	}
	MUST(close(fd));
	return true;
}

static void add_channel(struct workload *work, struct channel client, struct channel server)
{
	work->clients[work->channel_count] = client;
	work->servers[work->channel_count++] = server;
}

static void add_sockets(struct workload *work, const int ends[2])
{
	add_channel(work, (struct channel){ ends[0], ends[0] },
		    (struct channel){ ends[1], ends[1] });
}

static int bound_socket(int type, struct sockaddr_in *address)
{
	int fd = socket(AF_INET, type, 0);
	socklen_t size = sizeof(*address);

	*address = (struct sockaddr_in){ .sin_family = AF_INET,
					 .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	MUST(bind(fd, (struct sockaddr *)address, size));
	MUST(getsockname(fd, (struct sockaddr *)address, &size));
	return fd;
}

static void connect_tcp(const struct workload *work, int ends[2])
{
	const int on = 1;

	MUST(ends[0] = socket(AF_INET, SOCK_STREAM, 0));
	MUST(connect(ends[0], (const struct sockaddr *)&work->address, sizeof(work->address)));
	MUST(ends[1] = accept(work->listener, NULL, NULL));
	for (int i = 0; i < 2; i++)
		MUST(setsockopt(ends[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
}

static void connect_udp(int ends[2])
{
	struct sockaddr_in addresses[2];

	for (int i = 0; i < 2; i++)
		ends[i] = bound_socket(SOCK_DGRAM, &addresses[i]);
	for (int i = 0; i < 2; i++)
		MUST(connect(ends[i], (struct sockaddr *)&addresses[!i], sizeof(*addresses)));
}

static void open_channels(struct workload *work)
{
	int requests[2], replies[2], ends[2];

	MUST(pipe(requests));
	MUST(pipe(replies));
	add_channel(work, (struct channel){ requests[1], replies[0] },
		    (struct channel){ replies[1], requests[0] });
	if (has_sockets(AF_UNIX, "CONFIG_UNIX")) {
		MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
		add_sockets(work, ends);
	}
	if (has_sockets(AF_INET, "CONFIG_INET")) {
		work->listener = bound_socket(SOCK_STREAM, &work->address);
		MUST(listen(work->listener, 8));
		connect_tcp(work, ends);
		add_sockets(work, ends);
		connect_udp(ends);
		add_sockets(work, ends);
	}
}

/* Echoes on every channel until the client closes the first. */
static void serve(struct workload *work)
{
	struct pollfd waits[ARRAY_SIZE(work->servers)] = { 0 };

	close(work->clients[0].out);
	for (size_t i = 0; i < work->channel_count; i++)
		waits[i] = (struct pollfd){ .fd = work->servers[i].in, .events = POLLIN };
	for (;;) {
		MUST(poll(waits, work->channel_count, -1));
		for (size_t i = 0; i < work->channel_count; i++) {
			if (!waits[i].revents)
				continue;

			ssize_t size = read(waits[i].fd, work->data, sizeof(work->data));

			if (size <= 0)
				_exit(size < 0);
			MUST(write(work->servers[i].out, work->data, size));
		}
	}
}

static void exchange(const struct workload *work, struct channel channel, size_t size)
{
	char reply[sizeof(work->data)];

	MUST(write(channel.out, work->data, size));
	for (ssize_t have = 0, got; (size_t)have < size; have += got)
		must((got = read(channel.in, reply + have, size - have)) > 0, "read a reply");
	must_equal(reply, work->data, size, "a pipe or socket");
}

static void use_network(const struct workload *work)
{
	size_t size = 64U << work->round % 6;
	int ends[2];

	for (size_t i = 0; i < work->channel_count; i++)
		exchange(work, work->clients[i], size);
	if (work->listener >= 0 && work->round % 8 == 0) {
		connect_tcp(work, ends);
		exchange(work, (struct channel){ ends[0], ends[1] }, size);
		MUST(close(ends[0]));
		MUST(close(ends[1]));
	}
}

static void list_directory(const char *path)
{
	DIR *directory = opendir(path);
	struct stat status;

	must(directory, path);
	for (struct dirent *entry; (entry = readdir(directory));)
		MUST(fstatat(dirfd(directory), entry->d_name, &status, 0));
	closedir(directory);
}

static void use_files(const struct workload *work)
{
	char copy[sizeof(work->data)], name[64];
	size_t size = 512U << work->round % 5;
	struct stat status;
	int fd;

	MUST(fd = open(DIRECTORY "/new", O_RDWR | O_CREAT | O_EXCL, 0644));
	MUST(write(fd, work->data, size));
	MUST(fstat(fd, &status));
	MUST(close(fd));
	snprintf(name, sizeof(name), DIRECTORY "/file-%d", work->round % 8);
	MUST(rename(DIRECTORY "/new", name));
	MUST(fd = open(name, O_RDONLY));
	MUST(read(fd, copy, sizeof(copy)));
	must_equal(copy, work->data, size, "a file");
	MUST(close(fd));
	must(stat(DIRECTORY "/absent", &status) < 0, "stat a missing file");
	if (work->round % 4)
		return;
	MUST(mkdir(DIRECTORY "/directory", 0755));
	list_directory(DIRECTORY);
	MUST(rmdir(DIRECTORY "/directory"));
	MUST(unlink(name));
	MUST(fd = open("/proc/self/stat", O_RDONLY));
	MUST(read(fd, copy, sizeof(copy)));
	MUST(close(fd));
}

static void use_memory(const struct workload *work)
{
	const size_t size = 8 * PAGE;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd;

	must(memory != MAP_FAILED, "map memory");
	for (size_t at = 0; at < size; at += 3 * PAGE)
		memcpy(memory + at, work->data, 64);
	MUST(mprotect(memory, size / 2, PROT_READ));
	must_equal(memory, work->data, 64, "memory");
	MUST(munmap(memory, size));
	if (work->round % 4)
		return;
	MUST(fd = open(GUEST_WORKLOAD, O_RDONLY));
	memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	must(memory != MAP_FAILED, "map a file");
	must_equal(memory, "\177ELF", 4, "a mapped file");
	MUST(munmap(memory, size));
	MUST(close(fd));
}

static void on_signal(int number)
{
	(void)number;
}

static void use_processes(const struct workload *work)
{
	const struct timespec moment = { .tv_nsec = 20000 };
	pid_t child;

	MUST(kill(getpid(), SIGUSR1));
	if (work->round % 4 == 0)
		MUST(nanosleep(&moment, NULL));
	if (work->round % 16)
		return;
	MUST(child = fork());
	if (child == 0 && work->round % 64 == 0)
		MUST(execl(GUEST_WORKLOAD, "workload", "0", NULL));
	if (child == 0)
		_exit(0);
	reap(child);
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_ROUNDS;
	struct workload work = { .listener = -1 };
	pid_t server;

	if (rounds == 0)
		return 0;
	must(mkdir(DIRECTORY, 0755) == 0 || errno == EEXIST, DIRECTORY);
	must(signal(SIGUSR1, on_signal) != SIG_ERR, "catch a signal");
	for (size_t i = 0; i < sizeof(work.data); i++)
		work.data[i] = i % 251;
	open_channels(&work);
	MUST(server = fork());
	if (server == 0)
		serve(&work);
	for (; work.round < rounds; work.round++) {
		memcpy(work.data, &work.round, sizeof(work.round));
		use_network(&work);
		use_files(&work);
		use_memory(&work);
		use_processes(&work);
	}
	MUST(close(work.clients[0].out));
	reap(server);
	return 0;
}
