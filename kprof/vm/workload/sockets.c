// SPDX-License-Identifier: GPL-2.0-or-later
/* An echo server on the same machine, over pipes, a Unix socket, and TCP and UDP on the loopback.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "kprof/vm/workload/workload.h"

/* One side of a connection: the descriptors that the client or the server writes and reads. */
struct channel {
	int out, in;
};

struct echo {
	int round;
	char data[2 * PAGE];
	struct channel clients[4], servers[4];
	size_t channel_count;
	int listener; /* -1 without TCP/IP */
	struct sockaddr_in address;
};

static void add_channel(struct echo *work, struct channel client, struct channel server)
{
	work->clients[work->channel_count] = client;
	work->servers[work->channel_count++] = server;
}

static void add_sockets(struct echo *work, const int ends[2])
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

static void connect_tcp(const struct echo *work, int ends[2])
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

static void open_channels(struct echo *work)
{
	int requests[2], replies[2], ends[2];

	MUST(pipe(requests));
	MUST(pipe(replies));
	add_channel(work, (struct channel){ requests[1], replies[0] },
		    (struct channel){ replies[1], requests[0] });
	if (has(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "CONFIG_UNIX", "those sockets"))
		add_sockets(work, ends);
	if (socket(AF_INET, SOCK_STREAM, 0) >= 0) {
		work->listener = bound_socket(SOCK_STREAM, &work->address);
		MUST(listen(work->listener, 8));
		connect_tcp(work, ends);
		add_sockets(work, ends);
		connect_udp(ends);
		add_sockets(work, ends);
	}
}

/* Echoes on every channel until the client closes the first. */
static void serve(struct echo *work)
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

static void exchange(const struct echo *work, struct channel channel, size_t size)
{
	char reply[sizeof(work->data)];

	MUST(write(channel.out, work->data, size));
	for (ssize_t have = 0, got; (size_t)have < size; have += got)
		must((got = read(channel.in, reply + have, size - have)) > 0, "read a reply");
	must_equal(reply, work->data, size, "a pipe or socket");
}

static void exchange_everywhere(const struct echo *work)
{
	size_t size = 64U << work->round % 6;
	int ends[2];

	for (size_t i = 0; i < work->channel_count; i++)
		exchange(work, work->clients[i], size);
	if (work->listener >= 0 && work->round % 16 == 0) {
		connect_tcp(work, ends);
		exchange(work, (struct channel){ ends[0], ends[1] }, size);
		MUST(close(ends[0]));
		MUST(close(ends[1]));
	}
}

void use_local_sockets(int rounds)
{
	struct echo work = { .listener = -1 };
	pid_t server;

	memcpy(work.data, pattern, sizeof(work.data));
	open_channels(&work);
	MUST(server = fork());
	if (server == 0)
		serve(&work);
	for (; work.round < rounds; work.round++) {
		memcpy(work.data, &work.round, sizeof(work.round));
		exchange_everywhere(&work);
	}
	MUST(close(work.clients[0].out));
	reap(server);
}
