// SPDX-License-Identifier: GPL-2.0-or-later
/* What a recording says besides its samples: features, build-ids, mappings and processes. */
#include "lib/perfdata/internal.h"

#define NAMED_IDS_MAX (1 << 18)

/* The string that fills the rest of a record, or NULL if it does not end there. */
static const char *rest_as_text(const struct cursor *body)
{
	return cursor_left(body) && memchr(body->at, '\0', cursor_left(body)) ?
		       (const char *)body->at :
		       NULL;
}

static bool is_kernel_mode(unsigned int misc)
{
	return (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

static bool is_guest_mode(unsigned int misc)
{
	return (misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL;
}

/* "[name]", or a path that ends in .ko, with or without a compressor's suffix. */
static bool is_module_name(const char *name)
{
	return (*name == '[' && !starts_with(name, KERNEL_NAME)) || ends_with(name, ".ko") ||
	       strstr(basename(name), ".ko.");
}

static struct recorded_id make_id(const uint8_t *bytes, size_t size)
{
	static const uint8_t zeros[RECORDED_ID_MAX];
	struct recorded_id id = { .size = MIN(size, RECORDED_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	if (memcmp(id.bytes, zeros, sizeof(zeros)) == 0)
		id.size = 0;
	return id;
}

/* Takes one entry of the build-id table, which is laid out as a record. False if it is damaged. */
static bool parse_build_id(struct recording *recording, struct cursor *table)
{
	cursor_u32(table);

	unsigned int misc = cursor_u16(table), size = cursor_u16(table);
	const uint8_t *bytes =
		size > RECORD_HEADER_SIZE ? cursor_take(table, size - RECORD_HEADER_SIZE, 1) : NULL;
	struct cursor body = cursor_over(bytes, bytes ? size - RECORD_HEADER_SIZE : 0);

	cursor_u32(&body);

	const uint8_t *field = cursor_take(&body, 24, 1);
	const char *name = rest_as_text(&body);

	if (!field || !name ||
	    ((misc & MISC_BUILD_ID_SIZE) && field[RECORDED_ID_MAX] > RECORDED_ID_MAX))
		return false;

	struct recorded_id id = make_id(field, misc & MISC_BUILD_ID_SIZE ? field[RECORDED_ID_MAX] :
									   RECORDED_ID_MAX);

	if (!id.size || is_guest_mode(misc))
		return true;
	/* If perf found the vmlinux, it lists the kernel under that path. */
	if (strcmp(name, KERNEL_NAME) == 0 ||
	    (is_kernel_mode(misc) && !is_module_name(name) && strchr(name, '/') &&
	     !recording->kernel_id.size) ||
	    (is_kernel_mode(misc) && starts_with(name, "vmlinux"))) {
		recording->kernel_id = id;
	} else if (recording->ids.len < NAMED_IDS_MAX && !strmap_get(&recording->id_index, name)) {
		vec_push(&recording->ids, (struct named_id){ xstrdup(name), id });
		*strmap_put(&recording->id_index, vec_last(&recording->ids)->name) =
			recording->ids.len - 1;
	}
	return true;
}

const struct recorded_id *recording_file_id(const struct recording *recording,
					    const struct mapped_file *file)
{
	if (file->id.size)
		return &file->id;

	const size_t *index = strmap_get(&recording->id_index, file->name);

	return index ? &recording->ids.at[*index].id : NULL;
}

/*
 * Takes a string that has its padded length in front. Leaves @text alone if the string is empty or
 * damaged.
 */
static void take_text(struct cursor *cursor, char **text)
{
	uint32_t size = cursor_u32(cursor);
	const char *bytes = (const char *)cursor_take(cursor, size, 1);

	if (bytes && size && *bytes) {
		free(*text);
		*text = xstrndup(bytes, size);
	}
}

static void parse_event_names(struct events *events, struct cursor bytes)
{
	uint32_t count = cursor_u32(&bytes), attr_size = cursor_u32(&bytes);

	for (size_t i = 0; count == events->list.len && i < count; i++) {
		cursor_take(&bytes, attr_size, 1);

		uint32_t ids = cursor_u32(&bytes);

		take_text(&bytes, &events->list.at[i]->name);
		cursor_take(&bytes, ids, 8);
	}
}

bool feature_is_wanted(uint64_t number)
{
	return number == FEATURE_BUILD_ID || number == FEATURE_OSRELEASE ||
	       number == FEATURE_ARCH || number == FEATURE_EVENT_DESC;
}

static void parse_build_ids(struct recording *recording, struct cursor table)
{
	while (cursor_left(&table)) {
		if (!parse_build_id(recording, &table)) {
			recording_warn(recording,
				       "the build-id table is damaged; the rest of it is ignored");
			return;
		}
	}
}

void feature_parse(struct recording *recording, uint64_t number, struct cursor bytes)
{
	if (number == FEATURE_BUILD_ID)
		parse_build_ids(recording, bytes);
	else if (number == FEATURE_OSRELEASE)
		take_text(&bytes, &recording->release);
	else if (number == FEATURE_ARCH)
		take_text(&bytes, &recording->arch);
	else if (number == FEATURE_EVENT_DESC)
		parse_event_names(&recording->events, bytes);
}

/*
 * The name is "[kernel.kallsyms]" and a symbol, such as _text. perf stores that symbol's address in
 * the offset field, and the start field is unreliable. simpleperf fills in only the start.
 */
static void note_kernel_map(struct recording *recording, struct mapping mapping,
			    const struct mapped_file *file)
{
	struct kernel_map *map = &recording->kernel_map;

	if (map->addr)
		return;
	free(map->symbol);
	map->symbol = xstrdup(file->name + strlen(KERNEL_NAME));
	map->addr = mapping.offset ? mapping.offset : mapping.start;
	if (__builtin_add_overflow(mapping.start, mapping.size - 1, &map->last))
		map->last = UINT64_MAX;
	if (file->id.size)
		recording->kernel_id = file->id;
}

static struct error *apply_mmap(struct recording *recording, bool is_mmap2, unsigned int misc,
				struct cursor body, bool follow_processes)
{
	uint64_t time = events_record_time(&recording->events, body);
	uint32_t pid = cursor_u64(&body);
	struct mapping mapping;

	mapping.start = cursor_u64(&body);
	mapping.size = cursor_u64(&body);
	mapping.offset = cursor_u64(&body);

	const uint8_t *identity = is_mmap2 ? cursor_take(&body, 32, 1) : NULL;
	struct mapped_file file = { .name = rest_as_text(&body) };

	if (!file.name)
		return error_failed("an mmap record is too short");
	if (identity && (misc & MISC_MMAP_BUILD_ID))
		file.id = make_id(identity + 4, identity[0]);
	if (is_guest_mode(misc))
		return NULL;
	if (starts_with(file.name, KERNEL_NAME) && (is_kernel_mode(misc) || pid == KERNEL_PID)) {
		note_kernel_map(recording, mapping, &file);
		return NULL;
	}
	if (!is_kernel_mode(misc))
		return follow_processes ? maps_map(&recording->maps, pid, time, mapping, &file) :
					  NULL;
	file.kind = is_module_name(file.name) ? MAPPED_MODULE : MAPPED_TRAMPOLINE;
	mapping.offset = 0;
	return mapping.start ? maps_map(&recording->maps, KERNEL_PID, time, mapping, &file) : NULL;
}

static struct error *apply_ksymbol(struct recording *recording, struct cursor body)
{
	uint64_t time = events_record_time(&recording->events, body);
	struct mapping mapping = { .start = cursor_u64(&body) };

	mapping.size = cursor_u32(&body);

	bool is_bpf = cursor_u16(&body) == PERF_RECORD_KSYMBOL_TYPE_BPF;
	bool gone = cursor_u16(&body) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
	struct mapped_file file = { .name = rest_as_text(&body),
				    .kind = is_bpf ? MAPPED_BPF : MAPPED_TRAMPOLINE };

	if (!file.name)
		return error_failed("a ksymbol record is too short");
	return gone || !mapping.start ?
		       NULL :
		       maps_map(&recording->maps, KERNEL_PID, time, mapping, &file);
}

/*
 * A new thread has the pid of its process, and shares its mappings. For processes that were already
 * running, perf makes up forks and flags them; their mappings follow in mmap records.
 */
static struct error *apply_fork(struct recording *recording, unsigned int misc, struct cursor body)
{
	uint64_t time = events_record_time(&recording->events, body);
	uint32_t pid = cursor_u32(&body), parent = cursor_u32(&body);

	if (pid == parent || pid == KERNEL_PID || (misc & PERF_RECORD_MISC_FORK_EXEC))
		return NULL;
	return maps_fork(&recording->maps, pid, time, parent);
}

static struct error *apply_comm(struct recording *recording, unsigned int misc, struct cursor body)
{
	uint64_t time = events_record_time(&recording->events, body);

	return misc & PERF_RECORD_MISC_COMM_EXEC ?
		       maps_exec(&recording->maps, cursor_u32(&body), time) :
		       NULL;
}

static struct error *apply_attr(struct recording *recording, struct cursor body)
{
	uint32_t size = cursor_left(&body) >= 8 ? load_u32(body.at + 4) : UINT32_MAX;
	const uint8_t *attr = cursor_take(&body, size ? size : PERF_ATTR_SIZE_VER0, 1);

	if (!attr)
		return error_failed("an event's attributes are larger than their record");
	return events_add(&recording->events, cursor_over(attr, body.at - attr), body);
}

/*
 * Only a damaged file can overflow the sum. It saturates, so that the lost records are still
 * reported.
 */
static void add_lost(uint64_t *sum, uint64_t count)
{
	*sum = range_fits(*sum, count, INT64_MAX) ? *sum + count : INT64_MAX;
}

struct error *record_apply(struct recording *recording, const uint8_t *record,
			   bool follow_processes)
{
	uint32_t type = load_u32(record);
	unsigned int misc = load_u16(record + 4), size = load_u16(record + 6);
	struct cursor body = cursor_over(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);

	switch (type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(recording, type == PERF_RECORD_MMAP2, misc, body,
				  follow_processes);
	case PERF_RECORD_KSYMBOL:
		return apply_ksymbol(recording, body);
	case PERF_RECORD_FORK:
		return follow_processes ? apply_fork(recording, misc, body) : NULL;
	case PERF_RECORD_COMM:
		return follow_processes ? apply_comm(recording, misc, body) : NULL;
	case RECORD_ATTR:
		return apply_attr(recording, body);
	case PERF_RECORD_LOST:
		cursor_u64(&body);
		add_lost(&recording->totals.lost_records, cursor_u64(&body));
		return NULL;
	case PERF_RECORD_LOST_SAMPLES:
		add_lost(&recording->totals.lost_samples, cursor_u64(&body));
		return NULL;
	case RECORD_BUILD_ID:
		parse_build_ids(recording, cursor_over(record, size));
		return NULL;
	case RECORD_FEATURE: {
		uint64_t number = cursor_u64(&body);

		feature_parse(recording, number, body);
		return NULL;
	}
	default:
		return NULL;
	}
}
