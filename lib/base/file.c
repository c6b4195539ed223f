// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

static char *temporary_name(const char *path)
{
	char *name = xasprintf("%s.%ld.tmp", path, (long)getpid());

	unlink(name);
	return name;
}

/* A file with no name leaves nothing behind when the program is killed. */
static int open_replacement(struct output *output, unsigned int mode)
{
	AUTO_FREE char *folder = xstrdup(output->path);
	int fd = -1;

	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(dirname(folder), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (fd >= 0)
		return fd;
	output->temporary = temporary_name(output->path);
	return open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
}

struct error *output_open(struct output *output, const char *path, unsigned int mode)
{
	struct stat status;
	char *resolved = realpath(path, NULL);

	*output = (struct output){
		.path = resolved ? resolved : xstrdup(path),
		.direct = stat(path, &status) == 0 && !S_ISREG(status.st_mode),
	};

	int fd = output->direct ? open(path, O_WRONLY | O_CLOEXEC) : open_replacement(output, mode);

	if (fd >= 0)
		output->stream = fdopen(fd, "w");
	if (output->stream)
		return NULL;

	struct error *error = error_errno("%s: cannot write", path);

	if (fd >= 0)
		close(fd);
	output_close(output);
	return error;
}

struct error *output_flush(struct output *output)
{
	if (fflush(output->stream) != 0 || ferror(output->stream))
		return error_errno("%s: cannot write", output->path);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	TRY(output_flush(output));
	if (output->direct)
		return NULL;
	if (!output->temporary) {
		AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fileno(output->stream));

		output->temporary = temporary_name(output->path);
		if (linkat(AT_FDCWD, link, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) < 0)
			return error_errno("%s: cannot write", output->path);
	}

	FILE *stream = output->stream;

	output->stream = NULL;
	if (fclose(stream) != 0 || rename(output->temporary, output->path) < 0)
		return error_errno("%s: cannot write", output->path);
	free(output->temporary);
	output->temporary = NULL;
	return NULL;
}

void output_close(struct output *output)
{
	if (output->stream)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){ 0 };
}

struct error *file_write(const char *path, unsigned int mode, const void *data, size_t size)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, path, mode));
	if (size)
		fwrite(data, 1, size, output.stream);
	return output_commit(&output);
}

bool same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}
