/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the fuzz targets share. Each is linked with libFuzzer, or with mutate.c. */
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold whatever the input. */
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

/* Whether a step succeeded. A failure must say why. */
static inline bool succeeded(struct error *error)
{
	bool good = !error;

	REQUIRE(good || *error->message);
	error_free(error);
	return good;
}

/* The path of a file in memory that holds the input until the next call. */
static inline const char *as_file(const uint8_t *data, size_t size)
{
	static char *path;
	static int fd;

	if (!path) {
		fd = memfd_create("input", 0);
		path = xasprintf("/proc/self/fd/%d", fd);
	}
	REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return path;
}

/* The kernel that tests/fuzz/seeds built, and from which it made the seeds. */
static inline const char *fixture_kernel(void)
{
	const char *path = getenv("FUZZ_KERNEL");

	REQUIRE(path);
	return path;
}
