// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each process has a history in time order. A search goes back through it to the newest mapping
 * that covers the address, stops at an exec, and at a fork goes on in the parent.
 */
#include "lib/perfdata/spaces.h"

#include <stdio.h>

#define ANCESTORS_MAX 1024

enum change_kind {
	CHANGE_MAP,
	CHANGE_FORK,
	CHANGE_EXEC,
};

struct change {
	uint64_t time;
	struct mapping mapping;
	const struct object *object;
	enum change_kind kind;
	uint32_t parent;
};

struct process {
	char key[12];
	VEC(struct change) history;
};

struct known_object {
	struct object object;
	char *key; /* the kind, the build-id and then the name */
};

bool recorded_id_matches(const struct recorded_id *id, const uint8_t *bytes, size_t size)
{
	uint8_t padded[RECORDED_ID_MAX] = { 0 };

	if (!size || !id->size)
		return false;
	memcpy(padded, bytes, MIN(size, sizeof(padded)));
	return memcmp(padded, id->bytes, sizeof(padded)) == 0;
}

static const struct object *intern(struct spaces *spaces, const struct object *object)
{
	char prefix[2 * RECORDED_ID_MAX + 3], *end = prefix;

	*end++ = '0' + object->kind;
	for (size_t i = 0; i < object->id.size; i++) {
		*end++ = 'a' + (object->id.bytes[i] >> 4);
		*end++ = 'a' + (object->id.bytes[i] & 15);
	}
	*end = '\0';

	char *key = xasprintf("%s %s", prefix, object->name);
	size_t *number = strmap_put(&spaces->object_index, key);

	if (*number) {
		free(key);
	} else {
		struct known_object known = { .object = *object, .key = key };

		known.object.name = key + strlen(prefix) + 1;
		vec_push(&spaces->objects, xmemdup(&known, sizeof(known)));
		*number = spaces->objects.len;
		spaces->bytes += strlen(key) + 2 * sizeof(known);
	}
	return &spaces->objects.at[*number - 1]->object;
}

const struct object *spaces_object(const struct spaces *spaces, size_t index)
{
	return index < spaces->objects.len ? &spaces->objects.at[index]->object : NULL;
}

static struct process *find_process(const struct spaces *spaces, uint32_t pid)
{
	char key[12];

	snprintf(key, sizeof(key), "%" PRIx32, pid);

	const size_t *index = strmap_get(&spaces->process_index, key);

	return index ? spaces->processes.at[*index] : NULL;
}

static size_t changes_until(const struct process *process, uint64_t time)
{
	const struct change *last = vec_floor(&process->history, time);

	return last ? (size_t)(last - process->history.at) + 1 : 0;
}

static struct error *add_change(struct spaces *spaces, uint32_t pid, struct change change)
{
	struct process *process = find_process(spaces, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		snprintf(process->key, sizeof(process->key), "%" PRIx32, pid);
		*strmap_put(&spaces->process_index, process->key) = spaces->processes.len;
		vec_push(&spaces->processes, process);
		spaces->bytes += 10 * sizeof(change);
	}

	size_t place = changes_until(process, change.time);

	vec_reserve(&process->history, 1);
	memmove(process->history.at + place + 1, process->history.at + place,
		(process->history.len++ - place) * sizeof(change));
	process->history.at[place] = change;
	spaces->bytes += sizeof(change);
	if (spaces->bytes > SPACES_MAX_BYTES)
		return error_failed("the processes' mappings take more than the limit of %zu MiB",
				    SPACES_MAX_BYTES >> 20);
	return NULL;
}

struct error *spaces_map(struct spaces *spaces, uint32_t pid, uint64_t time, struct mapping mapping,
			 const struct object *object)
{
	if (!mapping.size)
		return NULL;
	if (mapping.size - 1 > UINT64_MAX - mapping.start)
		mapping.size = -mapping.start;
	return add_change(spaces, pid,
			  (struct change){ time, mapping, intern(spaces, object), CHANGE_MAP, 0 });
}

struct error *spaces_fork(struct spaces *spaces, uint32_t pid, uint64_t time, uint32_t parent)
{
	return add_change(spaces, pid,
			  (struct change){ .time = time, .kind = CHANGE_FORK, .parent = parent });
}

struct error *spaces_exec(struct spaces *spaces, uint32_t pid, uint64_t time)
{
	return add_change(spaces, pid, (struct change){ .time = time, .kind = CHANGE_EXEC });
}

void spaces_deinit(struct spaces *spaces)
{
	vec_for_each(known, &spaces->objects) {
		free((*known)->key);
		free(*known);
	}
	vec_for_each(process, &spaces->processes) {
		vec_free(&(*process)->history);
		free(*process);
	}
	vec_free(&spaces->objects);
	vec_free(&spaces->processes);
	strmap_deinit(&spaces->object_index);
	strmap_deinit(&spaces->process_index);
}

/* Narrows @span by the first @count changes. Returns the fork that it reached, if any. */
static const struct change *search_back(const struct process *process, size_t count, uint64_t addr,
					struct span *span)
{
	while (count--) {
		const struct change *change = &process->history.at[count];
		uint64_t first = change->mapping.start, last = first + change->mapping.size - 1;

		if (change->kind != CHANGE_MAP)
			return change->kind == CHANGE_FORK ? change : NULL;
		if (addr < first) {
			span->last = MIN(span->last, first - 1);
		} else if (addr > last) {
			span->first = MAX(span->first, last + 1);
		} else {
			span->first = MAX(span->first, first);
			span->last = MIN(span->last, last);
			span->object = change->object;
			span->bias = change->mapping.offset - first;
			break;
		}
	}
	return NULL;
}

static struct span search(const struct spaces *spaces, uint32_t pid, uint64_t time, uint64_t addr)
{
	struct span span = {
		.last = UINT64_MAX, .until = UINT64_MAX, .pid = pid, .version = spaces->bytes + 1
	};
	const struct process *process = find_process(spaces, pid);

	for (int depth = 0; process && depth < ANCESTORS_MAX; depth++) {
		size_t count = changes_until(process, time);

		if (depth == 0 && count)
			span.since = process->history.at[count - 1].time;
		if (depth == 0 && count < process->history.len)
			span.until = process->history.at[count].time - 1;

		const struct change *fork = search_back(process, count, addr, &span);

		if (!fork)
			break;
		process = find_process(spaces, fork->parent);
		time = fork->time;
	}
	return span;
}

/* Keeps each set in order of use. */
struct span *spaces_search(const struct spaces *spaces, struct span *set, uint32_t pid,
			   uint64_t time, uint64_t addr)
{
	size_t way = 1;

	while (way < SPAN_WAYS && !span_holds(&set[way], spaces, pid, time, addr))
		way++;

	struct span found = way < SPAN_WAYS ? set[way] : search(spaces, pid, time, addr);

	memmove(set + 1, set, MIN(way, SPAN_WAYS - 1) * sizeof(*set));
	*set = found;
	return set;
}
