// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/perfdata/framer.h"

struct chunk *chunk_create(void)
{
	struct chunk *chunk = xcalloc(1, sizeof(*chunk));

	chunk->data = (uint8_t *)xreallocarray(NULL, RECORD_MAX_SIZE + INFLATED_CHUNK_SIZE, 1) +
		      RECORD_MAX_SIZE;
	return chunk;
}

void chunk_destroy(struct chunk *chunk)
{
	free(chunk->data - RECORD_MAX_SIZE);
	vec_free(&chunk->samples);
	free(chunk);
}

struct error *chunk_locate(struct error *error, const struct chunk *chunk, const uint8_t *record,
			   const char *path)
{
	error = error_prefix(error, "%s: offset %" PRIu64 "%s", path,
			     chunk->offset + (record - chunk->data),
			     chunk->inflated ? " of the decompressed data" : "");
	return error_remedy(
		error, "if the file was damaged on its way here, copy it again; else record again");
}

static void take_sample(struct framer *framer, struct chunk *chunk, const uint8_t *record,
			struct cursor body)
{
	struct recording *recording = framer->recording;
	struct event *event = events_owner(&recording->events, body);

	if (!framer->samples_left)
		return;
	if (!event) {
		recording->totals.orphan_samples += !framer->repeat;
		return;
	}
	framer->samples_left--;
	event->samples += !framer->repeat;
	recording->totals.samples += !framer->repeat;
	vec_push(&chunk->samples, (struct framed_sample){ record, event });
}

/* A COMPRESSED2 record states the length of its data, because padding follows that. */
static struct error *take_compressed(struct framer *framer, const struct chunk *chunk,
				     uint32_t type, struct cursor body)
{
	uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&body) : cursor_left(&body);
	const uint8_t *bytes = cursor_take(&body, size, 1);

	if (chunk->inflated)
		return error_failed("a compressed record lies inside another");
	if (body.overrun)
		return error_failed("compressed data is larger than its record");
	if (size)
		inflater_feed(&framer->inflater, bytes, size);
	return NULL;
}

static struct error *take_record(struct framer *framer, struct record_layer *layer,
				 struct chunk *chunk, const uint8_t *record, size_t size)
{
	struct cursor body = cursor_over(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
	struct recording_totals *totals = &framer->recording->totals;
	uint32_t type = load_u32(record);

	totals->records += !framer->repeat;
	switch (type) {
	case PERF_RECORD_SAMPLE:
		take_sample(framer, chunk, record, body);
		return NULL;
	case RECORD_COMPRESSED:
	case RECORD_COMPRESSED2:
		return take_compressed(framer, chunk, type, body);
	case RECORD_FINISHED_ROUND:
		framer->rounds++;
		return NULL;
	case RECORD_TRACING_DATA:
		layer->skip = cursor_u32(&body);
		return NULL;
	case RECORD_AUXTRACE:
		layer->skip = cursor_u64(&body);
		totals->trace_bytes += framer->repeat ? 0 : layer->skip;
		return NULL;
	default:
		return framer->repeat ?
			       NULL :
			       record_apply(framer->recording, record, framer->follow_processes);
	}
}

static struct error *cut(struct framer *framer, struct record_layer *layer, struct chunk *chunk)
{
	uint8_t *at = chunk->data - layer->partial.len, *end = chunk->data + chunk->size;

	if (layer->partial.len)
		memcpy(at, layer->partial.at, layer->partial.len);
	layer->partial.len = 0;
	chunk->inflated = layer == &framer->compressed;
	chunk->offset = layer->offset;
	chunk->number = framer->chunks++;
	layer->offset += chunk->size;
	for (;;) {
		size_t skipped = MIN(layer->skip, (size_t)(end - at));

		at += skipped;
		layer->skip -= skipped;
		if (end - at < RECORD_HEADER_SIZE || load_u16(at + 6) > end - at)
			break;

		size_t size = load_u16(at + 6);
		struct error *error =
			size < RECORD_HEADER_SIZE ?
				error_failed("a record claims a size of %zu bytes", size) :
				take_record(framer, layer, chunk, at, size);

		if (error)
			return chunk_locate(error, chunk, at, framer->path);
		at += size;
	}
	vec_append(&layer->partial, at, (size_t)(end - at));
	chunk->rounds = framer->rounds;
	return NULL;
}

struct error *framer_cut(struct framer *framer, struct chunk *chunk)
{
	return cut(framer, &framer->plain, chunk);
}

struct error *framer_inflate(struct framer *framer, struct chunk *chunk)
{
	TRY(error_prefix(
		inflater_read(&framer->inflater, chunk->data, INFLATED_CHUNK_SIZE, &chunk->size),
		"%s", framer->path));
	return cut(framer, &framer->compressed, chunk);
}

bool framer_is_inside_record(const struct framer *framer)
{
	return framer->plain.partial.len || framer->plain.skip || framer->compressed.partial.len ||
	       framer->compressed.skip;
}

void framer_deinit(struct framer *framer)
{
	vec_free(&framer->plain.partial);
	vec_free(&framer->compressed.partial);
	inflater_deinit(&framer->inflater);
}
