// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/perfdata/events.h"

/* PERF_FORMAT_LOST and PERF_SAMPLE_BRANCH_HW_INDEX, which older kernel headers lack. */
#define FORMAT_LOST (1U << 4)
#define BRANCH_HW_INDEX (1U << 17)

#define BRANCH_KIND_FILTERS                                                                    \
	(PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |                         \
	 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_COND | \
	 PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL)

static enum branch_content branch_content(const struct perf_event_attr *attr)
{
	uint64_t filter = attr->branch_sample_type;

	if (!(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return BRANCHES_NONE;
	if (filter & PERF_SAMPLE_BRANCH_CALL_STACK)
		return BRANCHES_CALL_STACK;
	/* `perf inject` sets no filter at all on the stacks that it makes from a trace. */
	if ((filter & BRANCH_KIND_FILTERS) && !(filter & PERF_SAMPLE_BRANCH_ANY))
		return BRANCHES_FILTERED;
	return BRANCHES_HISTORY;
}

/*
 * For recordings that do not name their events. On hybrid CPUs the top half of config selects the
 * PMU, so it is ignored.
 */
static char *default_name(const struct perf_event_attr *attr)
{
	static const struct {
		uint32_t type, config;
		const char *name;
	} known[] = {
		{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles" },
		{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions" },
		{ PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "branches" },
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock" },
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock" },
		{ PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, "dummy" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (attr->type == known[i].type && (uint32_t)attr->config == known[i].config)
			return xstrdup(known[i].name);
	return xasprintf("type%" PRIu32 "-0x%" PRIx32, attr->type, (uint32_t)attr->config);
}

static bool same_layout(const struct event *a, const struct event *b)
{
	return a->sample_type == b->sample_type && a->read_format == b->read_format &&
	       a->branches == b->branches && a->has_hw_index == b->has_hw_index;
}

struct error *events_add(struct events *events, struct cursor bytes, struct cursor ids)
{
	struct perf_event_attr attr = { 0 };

	if (cursor_left(&bytes) < PERF_ATTR_SIZE_VER0)
		return error_failed("an event's attributes have only %zu bytes",
				    cursor_left(&bytes));
	if (events->list.len == EVENTS_MAX ||
	    events->ids.len + cursor_left(&ids) / 8 > EVENT_IDS_MAX)
		return error_failed("over the limit of %d events or %d event ids", EVENTS_MAX,
				    EVENT_IDS_MAX);
	memcpy(&attr, bytes.at, MIN(cursor_left(&bytes), sizeof(attr)));

	struct event *event = xcalloc(1, sizeof(*event));

	*event = (struct event){
		.name = default_name(&attr),
		.index = events->list.len,
		.type = attr.type,
		.config = attr.config,
		.sample_type = attr.sample_type,
		.read_format = attr.read_format,
		.branches = branch_content(&attr),
		.has_hw_index = attr.branch_sample_type & BRANCH_HW_INDEX,
		.has_trailer = attr.sample_id_all,
	};
	vec_push(&events->list, event);
	events->layouts_differ |= !same_layout(event, events->list.at[0]);
	while (cursor_left(&ids) >= 8) {
		vec_push(&events->ids, (struct event_id){ cursor_u64(&ids), event });
		events->ids_sorted = false;
	}
	return NULL;
}

void events_deinit(struct events *events)
{
	vec_for_each(event, &events->list) {
		free((*event)->name);
		free(*event);
	}
	vec_free(&events->list);
	vec_free(&events->ids);
}

static struct event *event_with_id(struct events *events, uint64_t id)
{
	if (!events->ids_sorted)
		vec_sort_by_key(&events->ids);
	events->ids_sorted = true;

	const struct event_id *found = vec_find(&events->ids, id);

	return found ? found->event : NULL;
}

/* How many of @fields, each of eight bytes, a record has. */
static unsigned int words(uint64_t type, uint64_t fields)
{
	unsigned int count = 0;

	for (uint64_t present = type & fields; present; present &= present - 1)
		count++;
	return count;
}

/*
 * perf requires all events to keep the id at the same position, so the first event's layout locates
 * it.
 */
struct event *events_owner(struct events *events, struct cursor body)
{
	if (events->list.len <= 1)
		return events->list.len ? events->list.at[0] : NULL;

	uint64_t type = events->list.at[0]->sample_type;
	struct event *event = NULL;

	if (!(type & PERF_SAMPLE_IDENTIFIER))
		cursor_take(&body,
			    words(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
						PERF_SAMPLE_ADDR),
			    8);
	if (type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID))
		event = event_with_id(events, cursor_u64(&body));
	return event || events->layouts_differ ? event : events->list.at[0];
}

static uint64_t word_from_end(struct cursor body, size_t index)
{
	return cursor_left(&body) / 8 > index ? load_u64(body.end - 8 * (index + 1)) : 0;
}

uint64_t events_record_time(struct events *events, struct cursor body)
{
	const uint64_t after_id = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

	if (!events->list.len)
		return 0;

	const struct event *event = events->list.at[0], *owner = NULL;

	if (event->sample_type & PERF_SAMPLE_IDENTIFIER)
		owner = event_with_id(events, word_from_end(body, 0));
	else if (event->sample_type & PERF_SAMPLE_ID)
		owner = event_with_id(events,
				      word_from_end(body, words(event->sample_type, after_id)));
	if (owner)
		event = owner;
	if (!event->has_trailer || !(event->sample_type & PERF_SAMPLE_TIME))
		return 0;
	return word_from_end(body, words(event->sample_type, after_id | PERF_SAMPLE_ID));
}

static void skip_counter_values(struct cursor *body, uint64_t format)
{
	uint64_t counters = format & PERF_FORMAT_GROUP ? cursor_u64(body) : 1;

	cursor_take(body,
		    words(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
		    8);
	cursor_take(body, counters, 8 * (1 + words(format, PERF_FORMAT_ID | FORMAT_LOST)));
}

/* Everything after the branch stack, such as branch counters and registers, is left unread. */
bool sample_decode(struct sample *sample, const struct event *event, const uint8_t *record)
{
	struct cursor body = cursor_over(record + 8, load_u16(record + 6) - 8);
	unsigned int mode = load_u16(record + 4) & PERF_RECORD_MISC_CPUMODE_MASK;
	uint64_t type = event->sample_type;

	*sample = (struct sample){
		.event = event,
		.guest = mode == PERF_RECORD_MISC_GUEST_KERNEL ||
			 mode == PERF_RECORD_MISC_GUEST_USER,
	};
	cursor_take(&body, words(type, PERF_SAMPLE_IDENTIFIER), 8);
	sample->ip = type & PERF_SAMPLE_IP ? cursor_u64(&body) : 0;
	sample->pid = type & PERF_SAMPLE_TID ? (uint32_t)cursor_u64(&body) : UINT32_MAX;
	sample->time = type & PERF_SAMPLE_TIME ? cursor_u64(&body) : UINT64_MAX;
	cursor_take(&body,
		    words(type, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
					PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD),
		    8);
	if (!(type & (PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_CALLCHAIN)))
		return !body.overrun;
	if (type & PERF_SAMPLE_READ)
		skip_counter_values(&body, event->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		sample->chain_length = cursor_u64(&body);
		sample->chain = cursor_take(&body, sample->chain_length, 8);
	}
	if (!(type & PERF_SAMPLE_BRANCH_STACK))
		return !body.overrun;
	if (type & PERF_SAMPLE_RAW)
		cursor_take(&body, cursor_u32(&body), 1);
	sample->branch_count = cursor_u64(&body);
	cursor_take(&body, event->has_hw_index, 8);
	sample->branches = cursor_take(&body, sample->branch_count, BRANCH_ENTRY_SIZE);
	return !body.overrun;
}
