// SPDX-License-Identifier: GPL-2.0-or-later
/* The container: the header, and where the events, the records and the features are. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/decompress.h"
#include "lib/perfdata/internal.h"

#define SECTION_MAX_BYTES ((size_t)64 << 20)

struct file_extent {
	uint64_t offset, size;
};

void recording_warn(struct recording *recording, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *warning = xasprintf("%s: %s", recording->path, text);

	vec_for_each(earlier, &recording->warnings)
		if (strcmp(*earlier, warning) == 0)
			return;
	vec_push(&recording->warnings, xstrdup(warning));
}

struct error *stream_read(const struct stream *stream, uint64_t offset, void *buffer, size_t size,
			  size_t *got)
{
	const struct input *memory = &stream->decompressed;

	if (memory->data) {
		offset = MIN(offset, memory->size);
		*got = MIN(size, memory->size - offset);
		if (*got)
			memcpy(buffer, memory->data + offset, *got);
		return NULL;
	}
	for (*got = 0; *got < size;) {
		uint8_t *at = (uint8_t *)buffer + *got;
		ssize_t count = stream->seekable ?
					pread(stream->fd, at, size - *got, offset + *got) :
					read(stream->fd, at, size - *got);

		if (count == 0)
			break;
		if (count < 0 && errno != EINTR)
			return error_errno("%s: cannot read", stream->path);
		*got += MAX(count, 0);
	}
	return NULL;
}

/* Reads from a pipe until the offset @end is held, or the pipe ends. */
static struct error *hold_until(struct container *container, uint64_t end)
{
	uint64_t wanted = MIN(end - container->held_start, SECTION_MAX_BYTES);
	byte_vec *held = &container->held;
	size_t got = 0;

	if (end <= container->held_start || wanted <= held->len)
		return NULL;
	vec_reserve(held, wanted - held->len);
	TRY(stream_read(container->streams.at, 0, held->at + held->len, wanted - held->len, &got));
	held->len += got;
	return NULL;
}

/* Replaces @bytes with a part of the file that has the header. @what names that part in errors. */
static struct error *fetch(struct container *container, struct file_extent part, const char *what,
			   byte_vec *bytes)
{
	const struct stream *stream = container->streams.at;
	bool possible = range_fits(part.offset, part.size,
				   stream->seekable ? container->file_size : INT64_MAX);

	bytes->len = 0;
	if (possible && part.size > SECTION_MAX_BYTES)
		return error_failed("%s: %s: over the limit of %zu MiB", stream->path, what,
				    SECTION_MAX_BYTES >> 20);
	vec_reserve(bytes, possible ? part.size : 0);
	if (possible && stream->seekable) {
		TRY(stream_read(stream, part.offset, bytes->at, part.size, &bytes->len));
	} else if (possible && part.size) {
		uint64_t skip = part.offset - container->held_start;

		TRY(hold_until(container, part.offset + part.size));
		if (range_fits(skip, part.size, container->held.len))
			vec_append(bytes, container->held.at + skip, part.size);
	}
	if (bytes->len == part.size)
		return NULL;
	return error_remedy(error_failed("%s: %s, %" PRIu64 " bytes at offset %" PRIu64
					 ", is outside the file",
					 stream->path, what, part.size, part.offset),
			    "the file is damaged or incomplete: copy or record it again");
}

static struct file_extent take_file_extent(struct cursor *cursor)
{
	uint64_t offset = cursor_u64(cursor);

	return (struct file_extent){ offset, cursor_u64(cursor) };
}

/*
 * Each entry is a perf_event_attr, whose size depends on the version of perf, and then the extent
 * of its ids.
 */
static struct error *read_events(struct recording *recording, struct file_extent table,
				 uint64_t stride)
{
	AUTO_VEC byte_vec entries = { 0 };
	AUTO_VEC byte_vec ids = { 0 };

	if (stride < PERF_ATTR_SIZE_VER0 + sizeof(struct file_extent) || table.size % stride ||
	    !table.size)
		return error_failed("%s: damaged header: %" PRIu64
				    " bytes of events, each of %" PRIu64,
				    recording->path, table.size, stride);
	TRY(fetch(recording->container, table, "the event table", &entries));
	for (size_t at = 0; at < entries.len; at += stride) {
		size_t attr_size = stride - sizeof(struct file_extent);
		struct cursor tail =
			cursor_over(entries.at + at + attr_size, sizeof(struct file_extent));

		TRY(fetch(recording->container, take_file_extent(&tail), "an event's id list",
			  &ids));
		TRY(error_prefix(events_add(&recording->events,
					    cursor_over(entries.at + at, attr_size),
					    cursor_over(ids.at, ids.len)),
				 "%s", recording->path));
	}
	return NULL;
}

static bool has_feature(const struct container *container, unsigned int number)
{
	return container->features[number / 64] >> number % 64 & 1;
}

static struct error *read_feature(struct recording *recording, unsigned int number, uint64_t slot)
{
	AUTO_VEC byte_vec bytes = { 0 };

	TRY(fetch(recording->container, (struct file_extent){ slot, sizeof(struct file_extent) },
		  "the table", &bytes));

	struct cursor entry = cursor_over(bytes.at, bytes.len);

	TRY(fetch(recording->container, take_file_extent(&entry), "a feature", &bytes));
	feature_parse(recording, number, cursor_over(bytes.at, bytes.len));
	return NULL;
}

/*
 * After the records comes one extent for each feature that is present. The samples can be used
 * without them, so damage here is only a warning.
 */
static void read_features(struct recording *recording)
{
	const struct container *container = recording->container;
	uint64_t slot = container->streams.at->start + container->streams.at->size;

	for (unsigned int number = 0; number < 8 * sizeof(container->features); number++) {
		if (!has_feature(container, number))
			continue;

		struct error *error =
			feature_is_wanted(number) ? read_feature(recording, number, slot) : NULL;

		if (error)
			recording_warn(
				recording,
				"the build-ids or other details after the samples are missing or damaged");
		error_free(error);
		slot += sizeof(struct file_extent);
	}
}

struct error *container_finish(struct recording *recording)
{
	struct container *container = recording->container;
	const struct stream *stream = container->streams.at;
	uint8_t rest[4096];
	size_t got = 0;

	if (stream->seekable || stream->size == UINT64_MAX || recording->cut_short)
		return NULL;
	container->held.len = 0;
	container->held_start = stream->start + stream->size;
	read_features(recording);
	/* Drain the pipe, or its writer would be killed by SIGPIPE. */
	do
		TRY(stream_read(stream, 0, rest, sizeof(rest), &got));
	while (got);
	return NULL;
}

static struct error *read_file_header(struct recording *recording)
{
	struct container *container = recording->container;
	struct stream *stream = container->streams.at;
	AUTO_VEC byte_vec bytes = { 0 };

	TRY(fetch(container,
		  (struct file_extent){ PIPE_HEADER_SIZE, FILE_HEADER_SIZE - PIPE_HEADER_SIZE },
		  "the header", &bytes));

	struct cursor header = cursor_over(bytes.at, bytes.len);
	uint64_t stride = cursor_u64(&header);
	struct file_extent events = take_file_extent(&header), data = take_file_extent(&header);

	take_file_extent(&header);
	for (size_t i = 0; i < ARRAY_SIZE(container->features); i++)
		container->features[i] = cursor_u64(&header);
	TRY(read_events(recording, events, stride));
	if (data.offset < FILE_HEADER_SIZE || !range_fits(data.offset, data.size, INT64_MAX) ||
	    (stream->seekable && data.offset > container->file_size))
		return error_failed("%s: damaged header: %" PRIu64
				    " bytes of records at offset %" PRIu64,
				    recording->path, data.size, data.offset);
	stream->start = data.offset;
	stream->size = data.size ? data.size : UINT64_MAX;
	stream->unfinished = !data.size;
	if (stream->seekable) {
		if (data.size && range_fits(data.offset, data.size, container->file_size))
			read_features(recording);
		return NULL;
	}
	TRY(hold_until(container, data.offset));
	if (container->held.len != data.offset)
		return error_remedy(error_failed("%s: this file cannot be read through a pipe",
						 recording->path),
				    "give its path instead");
	return NULL;
}

static struct error *check_magic(const char *path, const byte_vec *start)
{
	if (memcmp(start->at, PERFDATA_MAGIC, 8) == 0)
		return NULL;
	if (memcmp(start->at, "2ELIFREP", 8) == 0)
		return error_failed("%s: recordings from big-endian machines are not supported",
				    path);
	if (memcmp(start->at, "PERFFILE", 8) == 0)
		return error_failed("%s: the format of perf 3.3 and older is not supported", path);
	return error_remedy(
		error_failed("%s: not a perf recording", path),
		"give the file that `perf record` wrote; extract it first if it is in an archive, and decompress it before a pipe");
}

static struct error *read_header(struct recording *recording)
{
	struct container *container = recording->container;
	AUTO_VEC byte_vec start = { 0 };

	if (!container->streams.at->seekable) {
		TRY(hold_until(container, PIPE_HEADER_SIZE));
		container->file_size = container->held.len;
	}
	if (container->file_size < PIPE_HEADER_SIZE)
		return error_failed("%s: not a perf recording: it has only %" PRIu64 " bytes",
				    recording->path, container->file_size);
	TRY(fetch(container, (struct file_extent){ 0, PIPE_HEADER_SIZE }, "the header", &start));
	TRY(check_magic(recording->path, &start));
	return load_u64(start.at + 8) == PIPE_HEADER_SIZE ? NULL : read_file_header(recording);
}

static int is_thread_file(const struct dirent *entry)
{
	const char *number = entry->d_name + strlen("data.");

	return starts_with(entry->d_name, "data.") && *number &&
	       !number[strspn(number, "0123456789")];
}

/* `perf record --threads` puts the header in "data", and each thread's records in "data.N". */
static struct error *add_thread_files(struct recording *recording, const char *directory)
{
	struct container *container = recording->container;
	struct dirent **entries;
	int count = scandir(directory, &entries, is_thread_file, versionsort);

	if (count < 0)
		return error_errno("%s: cannot read", directory);
	for (int i = 0; i < count; i++) {
		struct stream stream = { .path = xasprintf("%s/%s", directory, entries[i]->d_name),
					 .fd = -1,
					 .seekable = true,
					 .size = UINT64_MAX,
					 .unfinished = container->streams.at->unfinished };

		vec_push(&container->streams, stream);
		free(entries[i]);
	}
	free(entries);
	return NULL;
}

/* A plain recording is read a piece at a time. One that is compressed whole is held in memory. */
static struct error *decompress_file(struct container *container, const char *path)
{
	struct stream *stream = container->streams.at;
	char magic[8] = { 0 };
	size_t got;

	TRY(stream_read(stream, 0, magic, sizeof(magic), &got));
	if (memcmp(magic, PERFDATA_MAGIC, sizeof(magic)) == 0)
		return NULL;
	TRY(input_open_decompressed(&stream->decompressed, path, SIZE_MAX));
	container->file_size = stream->decompressed.size;
	return NULL;
}

struct error *recording_open(struct recording *recording, const char *path)
{
	struct stat status;
	bool is_stdin = strcmp(path, "-") == 0;
	bool is_directory = !is_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	struct container *container = xcalloc(1, sizeof(*container));

	*recording = (struct recording){ .path = xstrdup(is_stdin ? "standard input" : path),
					 .container = container };
	vec_push(&container->streams,
		 (struct stream){
			 .path = xasprintf("%s%s", recording->path, is_directory ? "/data" : ""),
			 .start = PIPE_HEADER_SIZE,
			 .size = UINT64_MAX });

	struct stream *stream = container->streams.at;

	stream->fd =
		is_stdin ? fcntl(0, F_DUPFD_CLOEXEC, 0) : open(stream->path, O_RDONLY | O_CLOEXEC);
	if (stream->fd < 0 || fstat(stream->fd, &status) < 0)
		return error_errno("%s: cannot open", stream->path);
	stream->seekable = S_ISREG(status.st_mode);
	container->file_size = status.st_size;
	if (stream->seekable)
		TRY(decompress_file(container, is_stdin ? "/dev/stdin" : stream->path));
	TRY(read_header(recording));
	if (!is_directory && !has_feature(container, FEATURE_DIR_FORMAT))
		return NULL;
	if (is_stdin)
		return error_remedy(
			error_failed("%s: this is one file of a `perf record --threads` directory",
				     recording->path),
			"give the directory's path instead");

	AUTO_FREE char *directory = xstrdup(stream->path);

	return add_thread_files(recording, dirname(directory));
}

void recording_rename(struct recording *recording, const char *name)
{
	free(recording->path);
	recording->path = xstrdup(name);
}

void recording_close(struct recording *recording)
{
	struct container *container = recording->container;

	if (container) {
		vec_for_each(stream, &container->streams) {
			if (stream->fd >= 0)
				close(stream->fd);
			input_close(&stream->decompressed);
			free(stream->path);
		}
		vec_free(&container->streams);
		vec_free(&container->held);
		free(container);
	}
	vec_for_each(named, &recording->ids)
		free(named->name);
	texts_free(&recording->warnings);
	vec_free(&recording->ids);
	strmap_deinit(&recording->id_index);
	events_deinit(&recording->events);
	maps_deinit(&recording->maps);
	free(recording->kernel_map.symbol);
	free(recording->arch);
	free(recording->release);
	free(recording->path);
	*recording = (struct recording){ 0 };
}
