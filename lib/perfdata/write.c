// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/perfdata/write.h"

#include <linux/perf_event.h>

#include "lib/base/cursor.h"
#include "lib/base/vec.h"
#include "lib/perfdata/format.h"

#define TASK_ID 1
/* perf holds samples in memory, to sort them, until a round ends. */
#define SAMPLES_PER_ROUND 1024

/* A sample record up to its branch entries, for the sample_type in describe_event(). */
struct sample_head {
	struct perf_event_header header;
	uint64_t ip;
	uint32_t pid, tid;
	uint64_t time;
	uint32_t cpu, reserved;
	uint64_t period, depth;
};

static void put_u64(byte_vec *bytes, uint64_t value)
{
	vec_append(bytes, &value, sizeof(value));
}

static void put_u32(byte_vec *bytes, uint32_t value)
{
	vec_append(bytes, &value, sizeof(value));
}

static size_t padded_size(const char *text, size_t alignment)
{
	return (strlen(text) / alignment + 1) * alignment;
}

static void put_text(byte_vec *bytes, const char *text, size_t alignment)
{
	size_t length = strlen(text);

	for (size_t i = 0; i < padded_size(text, alignment); i++)
		vec_push(bytes, i < length ? text[i] : 0);
}

/* Returns the record's offset, for end_record(). */
static size_t begin_record(byte_vec *bytes, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };

	vec_append(bytes, &header, sizeof(header));
	return bytes->len - sizeof(header);
}

static void end_record(byte_vec *bytes, size_t start)
{
	store_u16(bytes->at + start + offsetof(struct perf_event_header, size), bytes->len - start);
}

/* The task, time and CPU that end a record. They are zero in those that perf makes up. */
static void put_sample_id(byte_vec *bytes)
{
	for (int i = 0; i < 3; i++)
		put_u64(bytes, 0);
}

static void put_map(byte_vec *bytes, const struct mapped_code *code, const char *name,
		    uint64_t pgoff)
{
	size_t start = begin_record(bytes, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);

	put_u32(bytes, UINT32_MAX);
	put_u32(bytes, 0);
	put_u64(bytes, code->start);
	put_u64(bytes, code->size);
	put_u64(bytes, pgoff);
	put_text(bytes, name, 8);
	put_sample_id(bytes);
	end_record(bytes, start);
}

static void put_task(byte_vec *bytes, const char *name)
{
	size_t start = begin_record(bytes, PERF_RECORD_COMM, 0);

	put_u32(bytes, TASK_ID);
	put_u32(bytes, TASK_ID);
	put_text(bytes, name, 8);
	put_sample_id(bytes);
	end_record(bytes, start);
}

static void put_build_id(byte_vec *bytes, const struct mapped_code *code, const char *name)
{
	if (!code->id.size)
		return;

	size_t start = begin_record(bytes, 0, PERF_RECORD_MISC_KERNEL | MISC_BUILD_ID_SIZE);

	put_u32(bytes, UINT32_MAX);
	vec_append(bytes, code->id.bytes, sizeof(code->id.bytes));
	put_u32(bytes, code->id.size);
	put_text(bytes, name, 64);
	end_record(bytes, start);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct mapped_code *)a)->start,
		       ((const struct mapped_code *)b)->start);
}

/* Adds their mmap records to @records, and their build-ids to @build_ids. */
static void put_kernel_and_modules(byte_vec *records, byte_vec *build_ids,
				   const struct kernel_recording *recording)
{
	size_t count = recording->module_count;
	AUTO_FREE struct mapped_code *modules =
		xmemdup(recording->modules, count * sizeof(*modules));

	/* For the kernel, pgoff is the run-time address of the symbol that ends the name. */
	put_map(records, &recording->kernel, KERNEL_NAME "_text", recording->kernel.start);
	put_build_id(build_ids, &recording->kernel, KERNEL_NAME);
	/*
	 * A module's size includes its data, so its mapping can overlap the next module. perf lets
	 * the later record win, so they go in the order of their addresses.
	 */
	qsort(modules, count, sizeof(*modules), compare_starts);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("[%s]", modules[i].name);

		put_map(records, &modules[i], name, 0);
		put_build_id(build_ids, &modules[i], name);
	}
}

static void put_feature_text(byte_vec *bytes, const char *text)
{
	put_u32(bytes, padded_size(text, 64));
	put_text(bytes, text, 64);
}

static struct perf_event_attr describe_event(uint64_t period)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_BRANCH_STACK,
		.exclude_user = 1,
		.exclude_hv = 1,
		.exclude_guest = 1,
		.mmap = 1,
		.comm = 1,
		.sample_id_all = 1,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL,
	};
}

static size_t sample_size(const struct branch_stack *stack)
{
	return sizeof(struct sample_head) + stack->depth * sizeof(struct perf_branch_entry);
}

static uint64_t samples_size(const struct kernel_recording *recording)
{
	uint64_t rounds = recording->stack_count / SAMPLES_PER_ROUND;
	uint64_t size = rounds * sizeof(struct perf_event_header);

	for (size_t i = 0; i < recording->stack_count; i++)
		size += sample_size(&recording->stacks[i]);
	return size;
}

/* Neither prediction bit is set, which perf shows as unknown. */
static void write_sample(FILE *stream, const struct branch_stack *stack, uint64_t period)
{
	struct perf_branch_entry entries[BRANCH_STACK_DEPTH];
	struct sample_head head = {
		.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, sample_size(stack) },
		.ip = stack->branches[0].to,
		.pid = TASK_ID,
		.tid = TASK_ID,
		.time = stack->time,
		.period = period,
		.depth = stack->depth,
	};

	memset(entries, 0, sizeof(entries));
	for (size_t i = 0; i < stack->depth; i++) {
		entries[i].from = stack->branches[i].from;
		entries[i].to = stack->branches[i].to;
	}
	fwrite(&head, sizeof(head), 1, stream);
	fwrite(entries, sizeof(*entries), stack->depth, stream);
}

static void write_samples(FILE *stream, const struct kernel_recording *recording)
{
	struct perf_event_header round = { .type = RECORD_FINISHED_ROUND, .size = sizeof(round) };

	for (size_t i = 0; i < recording->stack_count; i++) {
		write_sample(stream, &recording->stacks[i], recording->period);
		if ((i + 1) % SAMPLES_PER_ROUND == 0)
			fwrite(&round, sizeof(round), 1, stream);
	}
}

/* The header and the one event, which needs no ids. Returns the offset at which the data ends. */
static uint64_t write_header(FILE *stream, uint64_t period, uint64_t data_size,
			     uint64_t feature_map)
{
	struct perf_event_attr event = describe_event(period);
	const uint64_t no_ids[2] = { 0 };
	const uint64_t event_size = event.size + sizeof(no_ids);
	const uint64_t header[FILE_HEADER_SIZE / 8] = {
		[0] = load_u64(PERFDATA_MAGIC),
		[1] = FILE_HEADER_SIZE,
		[2] = event_size,
		/* The offset and size of the events, then of the data. */
		[3] = FILE_HEADER_SIZE,
		[4] = event_size,
		[5] = FILE_HEADER_SIZE + event_size,
		[6] = data_size,
		[9] = feature_map,
	};

	fwrite(header, sizeof(header), 1, stream);
	fwrite(&event, event.size, 1, stream);
	fwrite(no_ids, sizeof(no_ids), 1, stream);
	return FILE_HEADER_SIZE + event_size + data_size;
}

/* Writes, at @offset, the table of the features in @map and then their contents, which it frees. */
static void write_features(FILE *stream, byte_vec *features, uint64_t map, uint64_t offset)
{
	offset += 16 * (uint64_t)__builtin_popcountll(map);
	for (int bit = 0; bit < FEATURE_LIMIT; bit++) {
		const uint64_t extent[2] = { offset, features[bit].len };

		if (map >> bit & 1)
			fwrite(extent, sizeof(extent), 1, stream);
		offset += features[bit].len;
	}
	for (int bit = 0; bit < FEATURE_LIMIT; bit++) {
		if (features[bit].len)
			fwrite(features[bit].at, 1, features[bit].len, stream);
		vec_free(&features[bit]);
	}
}

void perfdata_write(FILE *stream, const struct kernel_recording *recording)
{
	AUTO_VEC byte_vec records = { 0 };
	byte_vec features[FEATURE_LIMIT] = { 0 };
	uint64_t map = 1 << FEATURE_BRANCH_STACK;

	put_kernel_and_modules(&records, &features[FEATURE_BUILD_ID], recording);
	put_task(&records, recording->task);
	put_feature_text(&features[FEATURE_OSRELEASE], recording->release);
	put_feature_text(&features[FEATURE_ARCH], "x86_64");
	put_feature_text(&features[FEATURE_CPUDESC], recording->cpu);
	put_u32(&features[FEATURE_NRCPUS], 1); /* available */
	put_u32(&features[FEATURE_NRCPUS], 1); /* online */
	for (int bit = 0; bit < FEATURE_LIMIT; bit++)
		if (features[bit].len)
			map |= 1U << bit;

	uint64_t end =
		write_header(stream, recording->period, records.len + samples_size(recording), map);

	fwrite(records.at, 1, records.len, stream);
	write_samples(stream, recording);
	write_features(stream, features, map, end);
}
