// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reading a recording on several threads in constant memory. Each thread reads a chunk and waits
 * for its turn to split it into records, since that must be done in order. It then visits the
 * samples without the lock.
 */
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "lib/base/parallel.h"
#include "lib/perfdata/framer.h"

#define HELD_BYTES_MAX ((size_t)256 << 20)

struct scan {
	const struct scan_options *options;
	const struct stream *stream;
	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t turn_passed;
	struct framer framer;
	uint64_t tickets, turn; /* how many chunks have been handed out, and how many split */
	bool ended;
	struct error *error; /* the earliest in the file, so that it does not depend on timing */
	uint64_t error_chunk;
};

static void fail(struct scan *scan, uint64_t chunk_number, struct error *error)
{
	if (error && (!scan->error || chunk_number < scan->error_chunk)) {
		error_free(scan->error);
		scan->error = error;
		scan->error_chunk = chunk_number;
	} else {
		error_free(error);
	}
}

static struct error *read_chunk(const struct stream *stream, uint64_t ticket, struct chunk *chunk)
{
	uint64_t done = MIN(ticket * CHUNK_SIZE, stream->size);

	return stream_read(stream, stream->start + done, chunk->data,
			   MIN(CHUNK_SIZE, stream->size - done), &chunk->size);
}

/*
 * A perf that was killed can leave garbage after its last whole record, so that is only a warning.
 */
static void cut_chunk(struct scan *scan, struct chunk *chunk)
{
	struct error *error = framer_cut(&scan->framer, chunk);

	scan->ended = error || chunk->size < CHUNK_SIZE;
	if (error && scan->stream->unfinished) {
		recording_warn(scan->framer.recording, "stopped reading at %s", error->message);
		error_free(error);
	} else {
		fail(scan, chunk->number + 1, error);
	}
}

/* Called with the lock held. */
static void take_file_chunk(struct scan *scan, struct chunk *chunk)
{
	uint64_t ticket = scan->tickets++;
	struct error *error;

	if (scan->stream->seekable)
		pthread_mutex_unlock(&scan->lock);
	error = read_chunk(scan->stream, ticket, chunk);
	if (scan->stream->seekable)
		pthread_mutex_lock(&scan->lock);
	while (scan->turn != ticket)
		pthread_cond_wait(&scan->turn_passed, &scan->lock);
	fail(scan, scan->framer.chunks, error);
	if (!scan->ended && !scan->error)
		cut_chunk(scan, chunk);
	scan->turn++;
	pthread_cond_broadcast(&scan->turn_passed);
}

/* False when there is nothing more for this thread. */
static bool take_chunk(struct scan *scan, struct chunk *chunk)
{
	chunk->samples.len = 0;
	pthread_mutex_lock(&scan->lock);

	bool more = !scan->error && (scan->framer.inflater.pending || !scan->ended);

	if (more && scan->framer.inflater.pending) {
		struct error *error = framer_inflate(&scan->framer, chunk);

		fail(scan, scan->framer.chunks, error);
	} else if (more) {
		take_file_chunk(scan, chunk);
	}
	pthread_mutex_unlock(&scan->lock);
	return more;
}

static void visit_chunk(struct scan *scan, unsigned int worker, const struct chunk *chunk)
{
	const struct scan_options *options = scan->options;
	struct sample sample;

	vec_for_each(framed, &chunk->samples) {
		if (!sample_decode(&sample, framed->event, framed->record)) {
			struct error *error = error_failed("a sample's fields run past its end");

			pthread_mutex_lock(&scan->lock);
			fail(scan, chunk->number,
			     chunk_locate(error, chunk, framed->record, scan->stream->path));
			pthread_mutex_unlock(&scan->lock);
			return;
		}
		if (options->visit)
			options->visit(options->context, worker, &sample);
	}
}

static void scan_chunks(void *context, unsigned int worker)
{
	struct chunk *chunk = chunk_create();

	while (take_chunk(context, chunk))
		visit_chunk(context, worker, chunk);
	chunk_destroy(chunk);
}

/*
 * perf writes each CPU's buffer in turn, so an mmap record can come after a sample that needs it,
 * but no later than in the next round. A pipe cannot be read twice, so its samples are held back
 * until that round has ended.
 */
static void scan_looking_ahead(struct scan *scan)
{
	AUTO_VEC VEC(struct chunk *) held = { 0 };
	uint64_t rounds = 0, bytes = 0;

	for (bool more = true; more;) {
		vec_push(&held, chunk_create());
		more = take_chunk(scan, *vec_last(&held));
		bytes += MAX((*vec_last(&held))->size, CHUNK_SIZE);
		if (!scan->framer.inflater.pending)
			rounds = scan->framer.rounds;
		if (bytes > HELD_BYTES_MAX)
			recording_warn(
				scan->framer.recording,
				"its rounds are too long for a pipe, so some samples may lack their mappings; save it to a file first");
		while (held.len &&
		       (!more || held.at[0]->rounds + 2 <= rounds || bytes > HELD_BYTES_MAX)) {
			maps_finalize(&scan->framer.recording->maps);
			visit_chunk(scan, 0, held.at[0]);
			bytes -= MAX(held.at[0]->size, CHUNK_SIZE);
			chunk_destroy(held.at[0]);
			memmove(held.at, held.at + 1, --held.len * sizeof(*held.at));
		}
	}
}

static struct error *check_end(struct recording *recording, const struct scan *scan)
{
	const struct stream *stream = scan->stream;
	bool sized = stream->size != UINT64_MAX;
	bool all_there = scan->framer.plain.offset - stream->start == stream->size;
	bool inside_record = framer_is_inside_record(&scan->framer);

	if (all_there && (scan->framer.plain.partial.len || scan->framer.plain.skip))
		return error_failed("%s: the last record runs past the end of the data",
				    stream->path);
	if (stream->unfinished || inside_record || (sized && !all_there)) {
		recording->cut_short = true;
		recording_warn(recording,
			       "the recording was cut short%s; using the records that are whole",
			       stream->unfinished ? ", as when perf is killed" : "");
	}
	return NULL;
}

static struct error *scan_stream(struct recording *recording, const struct scan_options *options,
				 const struct stream *stream, bool repeat, uint64_t *samples_left)
{
	struct scan scan = {
		.options = options,
		.stream = stream,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.turn_passed = PTHREAD_COND_INITIALIZER,
		.framer = { .recording = recording,
			    .path = stream->path,
			    .follow_processes = options->follow_processes,
			    .repeat = repeat,
			    .samples_left = *samples_left,
			    .plain.offset = stream->start },
	};

	if (options->follow_processes && !stream->seekable)
		scan_looking_ahead(&scan);
	else
		parallel_run(options->jobs, scan_chunks, &scan);
	if (!scan.error)
		scan.error = check_end(recording, &scan);
	*samples_left = scan.framer.samples_left;
	framer_deinit(&scan.framer);
	return scan.error;
}

static struct error *scan_streams(struct recording *recording, const struct scan_options *options,
				  bool repeat)
{
	uint64_t samples_left = options->max_samples;

	vec_for_each(listed, &recording->container->streams) {
		struct stream stream = *listed;

		if (listed->fd < 0 && (stream.fd = open(stream.path, O_RDONLY | O_CLOEXEC)) < 0)
			return error_errno("%s: cannot open", stream.path);

		struct error *error =
			scan_stream(recording, options, &stream, repeat, &samples_left);

		if (listed->fd < 0)
			close(stream.fd);
		TRY(error);
	}
	maps_finalize(&recording->maps);
	return NULL;
}

struct error *recording_scan(struct recording *recording, const struct scan_options *options)
{
	const struct recording_totals *totals = &recording->totals;
	/* A file is read twice: first for all the mappings, and then for the samples. */
	bool twice = options->follow_processes && options->visit &&
		     recording->container->streams.at->seekable;

	if (twice) {
		struct scan_options mappings_only = *options;

		mappings_only.visit = NULL;
		TRY(scan_streams(recording, &mappings_only, false));
	}
	TRY(scan_streams(recording, options, twice));
	if (totals->lost_records || totals->lost_samples)
		recording_warn(recording,
			       "perf lost %" PRIu64 " records and %" PRIu64
			       " samples; a longer period or a larger --mmap-pages avoids that",
			       totals->lost_records, totals->lost_samples);
	if (totals->orphan_samples)
		recording_warn(recording,
			       "%" PRIu64 " samples belong to none of its events and are left out",
			       totals->orphan_samples);
	return container_finish(recording);
}
