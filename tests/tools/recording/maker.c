// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/tools/recording/maker.h"

#include <err.h>
#include <sys/stat.h>

#define USUAL_FIELDS                                                             \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK)
#define HW_INDEX (1 << 17)
#define COUNTERS (1 << 19)
#define FORMAT_LOST (1 << 4)
#define FIRST_ID 1000
#define ROUND_BYTES (400 << 10)

void put(byte_vec *out, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		vec_push(out, i < 8 ? value >> 8 * i : 0);
}

void put64(byte_vec *out, uint64_t value)
{
	vec_append(out, &value, sizeof(value));
}

void put_text(byte_vec *out, const char *text)
{
	vec_append(out, text, strlen(text));
	put(out, 0, 8 - strlen(text) % 8);
}

void put_sized_text(byte_vec *out, const char *text)
{
	put(out, strlen(text) / 8 * 8 + 8, 4);
	put_text(out, text);
}

void put_hex(byte_vec *out, const char *hex, size_t padded_size)
{
	size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		put(out, strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16), 1);
	put(out, 0, MAX(padded_size, size) - size);
}

void put_record(byte_vec *out, uint32_t type, uint16_t misc, const byte_vec *body)
{
	put64(out, type | (uint64_t)misc << 32 | (body->len + 8) << 48);
	if (body->len)
		vec_append(out, body->at, body->len);
}

static void write_out(FILE *file, byte_vec *bytes)
{
	if (bytes->len && fwrite(bytes->at, bytes->len, 1, file) != 1)
		err(2, "cannot write");
	bytes->len = 0;
}

static void put_attr(byte_vec *out, const struct maker *maker, const struct made_event *event)
{
	struct perf_event_attr attr = {
		.type = event->type,
		.size = maker->attr_size,
		.config = event->config,
		.sample_period = 100003,
		.sample_type = event->fields,
		.read_format = event->read,
		.sample_id_all = 1,
		.mmap = 1,
		.mmap2 = 1,
		.comm = 1,
		.comm_exec = 1,
		.branch_sample_type = event->fields & PERF_SAMPLE_BRANCH_STACK ? event->branches : 0
	};
	size_t size = MIN(sizeof(attr), maker->attr_size);

	vec_append(out, &attr, size);
	put(out, 0, maker->attr_size - size);
}

static void put_ids(byte_vec *out, const struct made_event *event)
{
	for (uint64_t i = 0; i < event->ids; i++)
		put64(out, event->first_id + i);
}

static void describe_events(struct maker *maker)
{
	byte_vec *out = &maker->features[12];

	put(out, maker->events.len, 4);
	put(out, maker->attr_size, 4);
	vec_for_each(event, &maker->events) {
		put_attr(out, maker, event);
		put(out, event->ids, 4);
		put_sized_text(out, event->name);
		put_ids(out, event);
	}
	if (maker->threads)
		put64(&maker->features[24], 1);
	/* The version, type, level, ratio, and the most that a record expands to. */
	if (maker->compress)
		vec_append(&maker->features[27], ((uint32_t[]){ 0, 1, 1, 1, 1 << 20 }), 20);
	put64(&maker->features[200], 0); /* one that no perf knows */
}

static void write_pipe_header(struct maker *maker)
{
	AUTO_VEC byte_vec out = { 0 };
	AUTO_VEC byte_vec body = { 0 };

	vec_append(&out, "PERFILE2", 8);
	put64(&out, 16);
	vec_for_each(event, &maker->events) {
		body.len = 0;
		put_attr(&body, maker, event);
		put_ids(&body, event);
		put_record(&out, 64, 0, &body);
	}
	for (size_t feature = 3; feature < 32; feature++) {
		body.len = 0;
		put64(&body, feature);
		if (maker->features[feature].len) {
			vec_append(&body, maker->features[feature].at,
				   maker->features[feature].len);
			put_record(&out, 80, 0, &body);
		}
	}
	write_out(maker->main, &out);
}

static void write_file_header(struct maker *maker, uint64_t data_size)
{
	AUTO_VEC byte_vec out = { 0 };
	uint64_t stride = maker->attr_size + 16, table = stride * maker->events.len;
	uint64_t ids = 104 + table, bits[FEATURES / 64] = { 0 };

	maker->data_start = ids + 8 * (vec_last(&maker->events)->first_id +
				       vec_last(&maker->events)->ids - FIRST_ID);
	for (size_t feature = 0; feature < FEATURES; feature++)
		bits[feature / 64] |= (uint64_t)(maker->features[feature].len > 0) << feature % 64;
	vec_append(&out, "PERFILE2", 8);
	vec_append(&out,
		   ((uint64_t[]){ 104, stride, 104, table, maker->data_start, data_size, 0, 0 }),
		   64);
	vec_append(&out, bits, sizeof(bits));
	vec_for_each(event, &maker->events) {
		put_attr(&out, maker, event);
		put64(&out, ids + 8 * (event->first_id - FIRST_ID));
		put64(&out, 8 * event->ids);
	}
	vec_for_each(event, &maker->events)
		put_ids(&out, event);
	write_out(maker->main, &out);
}

static FILE *create(const struct maker *maker, const char *name)
{
	AUTO_FREE char *path =
		maker->threads ? xasprintf("%s/%s", maker->path, name) : xstrdup(maker->path);
	FILE *file = fopen(path, "w");

	if (!file)
		err(2, "%s", path);
	return file;
}

struct made_event *add_event(struct maker *maker, const char *name)
{
	struct made_event event = { .name = xstrdup(name),
				    .fields = USUAL_FIELDS,
				    .branches = PERF_SAMPLE_BRANCH_ANY,
				    .ids = 1,
				    .first_id = FIRST_ID };

	vec_for_each(earlier, &maker->events)
		event.first_id += earlier->ids;
	vec_push(&maker->events, event);
	return vec_last(&maker->events);
}

void begin_records(struct maker *maker)
{
	if (maker->main)
		return;
	if (!maker->events.len)
		add_event(maker, "cycles");
	if (maker->threads)
		mkdir(maker->path, 0777);
	describe_events(maker);
	maker->file = maker->main = create(maker, "data");
	if (maker->pipe)
		write_pipe_header(maker);
	else
		write_file_header(maker, 0);
}

/* Like perf: one stream at level 1, flushed after each batch and cut into records anywhere. */
static void flush_batch(struct maker *maker)
{
	ZSTD_inBuffer in = { maker->batch.at, maker->batch.len, 0 };
	AUTO_VEC byte_vec out = { 0 };
	AUTO_VEC byte_vec body = { 0 };
	uint8_t chunk[60001];

	if (!maker->compress) {
		write_out(maker->file, &maker->batch);
		return;
	}
	if (!maker->zstd) {
		maker->zstd = ZSTD_createCCtx();
		ZSTD_CCtx_setParameter(maker->zstd, ZSTD_c_compressionLevel, 1);
	}
	for (size_t left = in.size; left;) {
		ZSTD_outBuffer compressed = { chunk, sizeof(chunk), 0 };

		left = ZSTD_compressStream2(maker->zstd, &compressed, &in, ZSTD_e_flush);
		body.len = 0;
		if (maker->compress == 83)
			put64(&body, compressed.pos);
		vec_append(&body, chunk, compressed.pos);
		if (maker->stream_copy)
			fwrite(chunk, 1, compressed.pos, maker->stream_copy);
		put(&body, 0, maker->compress == 83 ? -compressed.pos % 8 : 0);
		put_record(&out, maker->compress, 0, &body);
	}
	write_out(maker->file, &out);
	maker->batch.len = 0;
}

void end_round(struct maker *maker)
{
	flush_batch(maker);
	put_record(&maker->batch, 68, 0, &(byte_vec){ 0 });
	write_out(maker->file, &maker->batch);
}

static void put_if(byte_vec *out, uint64_t present, uint64_t value)
{
	if (present)
		put64(out, value);
}

/* Samples carry the event's last id, which is that of the last CPU. */
static uint64_t current_id(const struct maker *maker)
{
	return maker->events.at[maker->use].first_id + maker->events.at[maker->use].ids - 1;
}

void emit(struct maker *maker, uint32_t type, uint16_t misc, byte_vec *body)
{
	uint64_t fields = maker->events.at[maker->use].fields;

	put_if(body, fields & PERF_SAMPLE_TID, maker->pid * 0x100000001);
	put_if(body, fields & PERF_SAMPLE_TIME, ++maker->time);
	put_if(body, fields & PERF_SAMPLE_ID, current_id(maker));
	put_if(body, fields & PERF_SAMPLE_CPU, 0);
	put_if(body, fields & PERF_SAMPLE_IDENTIFIER, current_id(maker));
	put_record(&maker->batch, type, misc, body);
}

static void put_counter_values(byte_vec *out, const struct maker *maker, uint64_t format)
{
	bool group = format & PERF_FORMAT_GROUP;

	put64(out, group ? maker->events.len : maker->time);
	put_if(out, format & PERF_FORMAT_TOTAL_TIME_ENABLED, 7);
	put_if(out, format & PERF_FORMAT_TOTAL_TIME_RUNNING, 7);
	for (size_t i = 0; i < (group ? maker->events.len : 1); i++) {
		put_if(out, group, maker->time);
		put_if(out, format & PERF_FORMAT_ID, maker->events.at[i].first_id);
		put_if(out, format & FORMAT_LOST, 0);
	}
}

void emit_sample(struct maker *maker, uint64_t ip, const struct branch_entry *entries, size_t count)
{
	const struct made_event *event = &maker->events.at[maker->use];
	AUTO_VEC byte_vec body = { 0 };
	int mode = ip >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

	vec_reserve(&body, 1024);
	put_if(&body, event->fields & PERF_SAMPLE_IDENTIFIER, current_id(maker));
	put_if(&body, event->fields & PERF_SAMPLE_IP, ip);
	put_if(&body, event->fields & PERF_SAMPLE_TID, maker->pid * 0x100000001);
	put_if(&body, event->fields & PERF_SAMPLE_TIME, maker->time += 1000);
	put_if(&body, event->fields & PERF_SAMPLE_ADDR, 0);
	put_if(&body, event->fields & PERF_SAMPLE_ID, current_id(maker));
	put_if(&body, event->fields & PERF_SAMPLE_CPU, event->ids - 1);
	put_if(&body, event->fields & PERF_SAMPLE_PERIOD, 100003);
	if (event->fields & PERF_SAMPLE_READ)
		put_counter_values(&body, maker, event->read);
	if (event->fields & PERF_SAMPLE_CALLCHAIN)
		vec_append(&body, ((uint64_t[]){ 2, PERF_CONTEXT_KERNEL, ip }), 24);
	if (event->fields & PERF_SAMPLE_RAW)
		put(&body, 12, 16);
	if (event->fields & PERF_SAMPLE_BRANCH_STACK) {
		put64(&body, count);
		put_if(&body, event->branches & HW_INDEX, 31);
		if (count)
			vec_append(&body, entries, count * sizeof(*entries));
		put(&body, 0, event->branches & COUNTERS ? 8 * count : 0);
	}
	put_record(&maker->batch, PERF_RECORD_SAMPLE,
		   maker->guest ? PERF_RECORD_MISC_GUEST_KERNEL : mode, &body);
	if (maker->batch.len > ROUND_BYTES)
		end_round(maker);
}

static void end_file(struct maker *maker)
{
	flush_batch(maker);
	ZSTD_freeCCtx(maker->zstd);
	maker->zstd = NULL;
	if (maker->file != maker->main)
		fclose(maker->file);
}

static void write_features(struct maker *maker)
{
	AUTO_VEC byte_vec out = { 0 };
	uint64_t data_end = ftell(maker->main), offset = data_end;

	for (size_t feature = 0; feature < FEATURES; feature++)
		offset += maker->features[feature].len ? 16 : 0;
	for (size_t feature = 0; feature < FEATURES; feature++) {
		put_if(&out, maker->features[feature].len, offset);
		put_if(&out, maker->features[feature].len, maker->features[feature].len);
		offset += maker->features[feature].len;
	}
	write_out(maker->main, &out);
	for (size_t feature = 0; feature < FEATURES; feature++)
		write_out(maker->main, &(byte_vec){ maker->features[feature].at,
						    maker->features[feature].len, 0 });
	rewind(maker->main);
	write_file_header(maker, data_end - maker->data_start);
}

void begin_thread(struct maker *maker, uint64_t number)
{
	AUTO_FREE char *name = xasprintf("data.%" PRIu64, number);

	end_file(maker);
	maker->file = create(maker, name);
}

int finish_recording(struct maker *maker)
{
	begin_records(maker);
	end_file(maker);
	if (maker->stream_copy) /* an empty last block ends the frame */
		fwrite("\1\0\0", 1, 3, maker->stream_copy);
	if (!maker->pipe && !maker->killed)
		write_features(maker);
	return fclose(maker->main);
}
