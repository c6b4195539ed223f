/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The built-in workload's network services. Each answers a request with the start of the pattern.
 */
#pragma once

#include "kprof/vm/workload/workload.h"

enum service {
	SERVICE_WEB,   /* worker processes send files, and close many of the connections */
	SERVICE_CACHE, /* one process gives short answers on connections that last */
	SERVICE_URING, /* the same, through io_uring */
};

#define FIRST_PORT 18080
#define CONNECTIONS 24
#define WEB_HEADER_BYTES 240

struct request {
	uint32_t number;
	uint32_t is_last; /* the server closes the connection after its answer */
	char rest[72];
};

#define WEB_FILES 16

/* Most are small. */
static inline size_t web_file_size(uint32_t number)
{
	static const size_t sizes[WEB_FILES] = { 600,  150, 1100, 600, 3000, 600,  900, 9000,
						 1100, 300, 600,  800, 5000, 1100, 600, 30000 };

	return sizes[number % WEB_FILES];
}

static inline size_t answer_size(enum service service, uint32_t number)
{
	return service == SERVICE_WEB ? WEB_HEADER_BYTES + web_file_size(number) : 5U << number % 6;
}

void run_client(enum service service, int requests);
bool has_uring(void);
/* Never returns. */
void serve_with_uring(int listener);
