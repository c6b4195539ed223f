// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/protect.h"
#include "lib/base/vec.h"

static struct error *read_stream(struct input *input, int fd, const char *path, size_t limit)
{
	AUTO_VEC byte_vec bytes = { 0 };

	while (bytes.len <= limit) {
		vec_reserve(&bytes, 65536);

		ssize_t got = read(fd, bytes.at + bytes.len, bytes.cap - bytes.len);

		if (got < 0 && errno != EINTR)
			return error_errno("%s: cannot read", path);
		if (got == 0) {
			*input = (struct input){ .data = bytes.at, .size = bytes.len };
			bytes.at = NULL;
			return NULL;
		}
		bytes.len += MAX(got, 0);
	}
	return error_failed("%s: larger than the limit of %zu bytes", path, limit);
}

static struct error *read_open_file(struct input *input, int fd, const char *path, size_t limit)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_errno("%s: cannot read", path);
	if (!S_ISREG(status.st_mode) || status.st_size == 0)
		return read_stream(input, fd, path, limit);
	if ((uint64_t)status.st_size > limit)
		return error_failed("%s: larger than the limit of %zu bytes", path, limit);

	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (data == MAP_FAILED)
		return read_stream(input, fd, path, limit);
	*input = (struct input){ .data = data, .size = status.st_size, .mapped = true };
	return NULL;
}

struct error *input_open(struct input *input, const char *path, size_t limit)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	*input = (struct input){ 0 };
	if (fd < 0)
		return error_errno("%s: cannot open", path);
	protect_note_read(fd);

	struct error *error = read_open_file(input, fd, path, limit);

	close(fd);
	return error;
}

void input_close(struct input *input)
{
	if (input->mapped)
		munmap((void *)input->data, input->size);
	else
		free((void *)input->data);
	*input = (struct input){ 0 };
}
