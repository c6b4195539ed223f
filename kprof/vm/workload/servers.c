// SPDX-License-Identifier: GPL-2.0-or-later
/* A web server and a cache, both on epoll, with their clients at the far end of the network. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "kprof/vm/workload/service.h"

#define WEB_WORKERS 2
#define NOBODY 65534
#define LOG_LINE_BYTES 90

static int access_log;

static const char *web_file(uint32_t number)
{
	static char path[64];

	snprintf(path, sizeof(path), "%s/page-%u.html", number % 2 ? ON_DISK : IN_MEMORY,
		 number % WEB_FILES);
	return path;
}

static void make_web_files(void)
{
	for (uint32_t number = 0; number < WEB_FILES; number++) {
		int fd = open(web_file(number), O_WRONLY | O_CREAT | O_TRUNC, 0644);

		MUST(write(fd, pattern + WEB_HEADER_BYTES, web_file_size(number)));
		MUST(close(fd));
	}
	MUST(access_log = open(ON_DISK "/access.log", O_WRONLY | O_CREAT | O_APPEND, 0644));
}

static void set_option(int fd, int level, int option, int value)
{
	MUST(setsockopt(fd, level, option, &value, sizeof(value)));
}

/* Sends the rest of a file, from @offset. */
static void send_file(int fd, int file, off_t offset, off_t size)
{
	while (offset < size)
		if (sendfile(fd, file, &offset, size - offset) < 0)
			must(errno == EAGAIN && poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1) > 0,
			     "send a file");
}

/* Servers differ in whether they copy a file or use sendfile(), so this does both. */
static void send_page(int fd, const struct request *request)
{
	static char body[PATTERN_BYTES];
	int file = open(web_file(request->number), O_RDONLY | O_NONBLOCK);
	struct iovec parts[] = { { pattern, WEB_HEADER_BYTES }, { body, 0 } };
	struct stat status;
	ssize_t sent;

	MUST(fstat(file, &status));
	if (request->number / WEB_FILES % 2) {
		MUST(parts[1].iov_len = pread(file, body, status.st_size, 0));
		must((sent = writev(fd, parts, 2)) >= WEB_HEADER_BYTES, "send a page");
		send_file(fd, file, sent - WEB_HEADER_BYTES, status.st_size);
	} else {
		set_option(fd, IPPROTO_TCP, TCP_CORK, 1);
		must(writev(fd, parts, 1) == WEB_HEADER_BYTES, "send a header");
		send_file(fd, file, 0, status.st_size);
		if (!request->is_last)
			set_option(fd, IPPROTO_TCP, TCP_CORK, 0);
	}
	MUST(write(access_log, pattern, LOG_LINE_BYTES));
	MUST(close(file));
}

static void watch(int epoll, int operation, int fd, uint32_t events)
{
	MUST(epoll_ctl(epoll, operation, fd, &(struct epoll_event){ events, { .fd = fd } }));
}

static void answer(enum service service, int epoll, int fd)
{
	struct request requests[8];
	ssize_t got = service == SERVICE_WEB ? recv(fd, requests, sizeof(requests), 0) :
					       read(fd, requests, sizeof(requests));

	if (got < 0 && errno == EAGAIN)
		return;
	must(got == 0 || got == sizeof(*requests), "read a request");
	if (got && service == SERVICE_WEB)
		send_page(fd, requests);
	else if (got)
		MUST(write(fd, pattern, answer_size(service, requests->number)));
	if (service == SERVICE_CACHE && (!got || requests->number % 16 == 0))
		watch(epoll, got ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, fd, EPOLLIN);
	if (!got || requests->is_last)
		MUST(close(fd));
}

static void serve(enum service service, int listener)
{
	uint32_t events = service == SERVICE_WEB ? EPOLLIN | EPOLLRDHUP | EPOLLET : EPOLLIN;
	struct epoll_event ready[64];
	int epoll = epoll_create1(0);

	must(exists(setuid(NOBODY)) ? getuid() == NOBODY : true, "become nobody");
	watch(epoll, EPOLL_CTL_ADD, listener, EPOLLIN | EPOLLEXCLUSIVE);
	for (int count; (count = epoll_wait(epoll, ready, ARRAY_SIZE(ready), 100)) >= 0;) {
		for (int i = 0, fd; i < count; i++) {
			if (ready[i].data.fd != listener)
				answer(service, epoll, ready[i].data.fd);
			else if ((fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0)
				watch(epoll, EPOLL_CTL_ADD, fd, events);
		}
	}
	must(false, "wait for a request");
}

static void serve_web(int listener)
{
	serve(SERVICE_WEB, listener);
}

static void serve_cache(int listener)
{
	serve(SERVICE_CACHE, listener);
}

static int listen_for(enum service service)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_port = htons(FIRST_PORT + service) };
	int fd = socket(AF_INET, SOCK_STREAM | (service == SERVICE_URING ? 0 : SOCK_NONBLOCK), 0);

	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (service != SERVICE_WEB)
		set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	MUST(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	MUST(listen(fd, 511));
	return fd;
}

static void run_service(enum service service, void (*server)(int), int workers, int requests)
{
	int listener = listen_for(service);
	char count[16], number[] = { (char)('0' + service), '\0' };
	pid_t servers[WEB_WORKERS], client;

	for (int i = 0; i < workers; i++)
		servers[i] = spawn(server, listener);
	snprintf(count, sizeof(count), "%d", requests);
	MUST(client = fork());
	if (client == 0)
		MUST(execl(GUEST_AS_CLIENT, GUEST_AS_CLIENT, GUEST_WORKLOAD, count, number, NULL));
	reap(client);
	for (int i = 0; i < workers; i++) {
		kill(servers[i], SIGKILL);
		MUST(waitpid(servers[i], NULL, 0));
	}
	/* io_uring keeps the socket for a while, and this frees its port at once. */
	MUST(shutdown(listener, SHUT_RDWR));
	MUST(close(listener));
}

void use_servers(int rounds)
{
	if (!has(socket(AF_INET, SOCK_STREAM, 0) >= 0, "CONFIG_INET", "the servers"))
		return;
	if (has(exists(epoll_create1(0)), "CONFIG_EPOLL", "the web server and the cache")) {
		make_web_files();
		run_service(SERVICE_WEB, serve_web, WEB_WORKERS, 5 * rounds);
		run_service(SERVICE_CACHE, serve_cache, 1, 10 * rounds);
	}
	if (has(has_uring(), "CONFIG_IO_URING", "its server"))
		run_service(SERVICE_URING, serve_with_uring, 1, 3 * rounds);
}
