// SPDX-License-Identifier: GPL-2.0-or-later
/* The client of every service. It keeps many requests in flight, as a server's users do. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "kprof/vm/workload/service.h"

struct client {
	enum service service;
	uint32_t sent, total;
	struct pollfd waits[CONNECTIONS];
	struct {
		size_t expected, received;
		bool is_last;
	} answers[CONNECTIONS];
};

static int connect_to(enum service service)
{
	const int on = 1;
	struct sockaddr_in server = { .sin_family = AF_INET,
				      .sin_port = htons(FIRST_PORT + service) };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	inet_aton(GUEST_SERVER_ADDRESS, &server.sin_addr);
	MUST(connect(fd, (struct sockaddr *)&server, sizeof(server)));
	MUST(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)));
	return fd;
}

/* Half of the web connections serve one request, and the others many. */
static void send_request(struct client *client, int i)
{
	struct request request = { .number = client->sent++ };

	request.is_last = client->service == SERVICE_WEB && (i % 2 || request.number % 37 == 0);
	if (client->waits[i].fd < 0)
		client->waits[i].fd = connect_to(client->service);
	client->answers[i].expected = answer_size(client->service, request.number);
	client->answers[i].received = 0;
	client->answers[i].is_last = request.is_last;
	must(write(client->waits[i].fd, &request, sizeof(request)) == sizeof(request),
	     "send a request");
}

/* Returns true once the whole answer is there. */
static bool receive(struct client *client, int i)
{
	static char data[PATTERN_BYTES];
	size_t *received = &client->answers[i].received, expected = client->answers[i].expected;
	ssize_t got = read(client->waits[i].fd, data, sizeof(data));

	must(got > 0 ? *received + got <= expected : got == 0 && *received == expected,
	     "read an answer");
	must_equal(data, pattern + *received, got, "a server");
	*received += got;
	return client->answers[i].is_last ? got == 0 : *received == expected;
}

void run_client(enum service service, int requests)
{
	struct client client = { service, .total = requests };

	for (int i = 0; i < CONNECTIONS; i++) {
		client.waits[i] = (struct pollfd){ .fd = -1, .events = POLLIN };
		if (client.sent < client.total)
			send_request(&client, i);
	}
	for (uint32_t answered = 0; answered < client.total;) {
		MUST(poll(client.waits, CONNECTIONS, -1));
		for (int i = 0; i < CONNECTIONS; i++) {
			if (!client.waits[i].revents || !receive(&client, i))
				continue;
			answered++;
			if (client.answers[i].is_last || client.sent == client.total) {
				MUST(close(client.waits[i].fd));
				client.waits[i].fd = -1;
			}
			if (client.sent < client.total)
				send_request(&client, i);
		}
	}
}
