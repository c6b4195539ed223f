// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * serve-files: serves the current directory over HTTP on loopback, which is all that a debuginfod
 * client needs. Prints its port, and then each path that is asked for. Ends after a minute.
 */
#include <err.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/file.h"

static void answer(FILE *client)
{
	CLEANUP(input_close) struct input file = { 0 };
	char path[256] = "", line[1024];

	while (fgets(line, sizeof(line), client) && *line != '\r')
		if (starts_with(line, "GET /"))
			snprintf(path, sizeof(path), ".%.*s", (int)strcspn(line + 4, " "),
				 line + 4);
	puts(path);
	fflush(stdout);
	if (!strstr(path, ".."))
		error_free(input_open(&file, path, SIZE_MAX));
	dprintf(fileno(client), "HTTP/1.0 %s\r\nContent-Length: %zu\r\n\r\n",
		file.size ? "200 OK" : "404 Not Found", file.size);
	if (file.size && write(fileno(client), file.data, file.size) != (ssize_t)file.size)
		warn("%s", path);
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int server = socket(AF_INET, SOCK_STREAM, 0);

	if (server < 0 || bind(server, (struct sockaddr *)&address, size) != 0 ||
	    listen(server, 4) != 0 || getsockname(server, (struct sockaddr *)&address, &size) != 0)
		err(2, "cannot listen");
	printf("%d\n", ntohs(address.sin_port));
	fflush(stdout);
	alarm(60);
	for (FILE *client; (client = fdopen(accept(server, NULL, NULL), "r")); fclose(client))
		answer(client);
	err(2, "cannot accept");
}
