// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each process has a history in time order. A search goes back through it to the newest mapping
 * that covers the address, stops at an exec, and at a fork goes on in the parent.
 */
#include "lib/perfdata/maps.h"

#include <stdio.h>

#define ANCESTORS_MAX 1024
#define GROUP 128

enum change_kind {
	CHANGE_MAP,
	CHANGE_FORK,
	CHANGE_EXEC,
};

struct change {
	uint64_t time;
	struct mapping mapping;
	const struct mapped_file *object;
	enum change_kind kind;
	uint32_t parent;
};

/* The addresses that a group of changes touches, so that a search can pass a JIT's many at once. */
struct hull {
	uint64_t first, last;
};

struct process {
	char key[12];
	bool unsettled;
	VEC(struct change) history;
	VEC(struct hull) hulls; /* of each whole GROUP of the history */
};

struct known_object {
	struct mapped_file object;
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

static const struct mapped_file *intern(struct maps *maps, const struct mapped_file *object)
{
	char prefix[2 * RECORDED_ID_MAX + 3], *end = prefix;

	*end++ = '0' + object->kind;
	for (size_t i = 0; i < object->id.size; i++) {
		*end++ = 'a' + (object->id.bytes[i] >> 4);
		*end++ = 'a' + (object->id.bytes[i] & 15);
	}
	*end = '\0';

	char *key = xasprintf("%s %s", prefix, object->name);
	size_t *number = strmap_put(&maps->object_index, key);

	if (*number) {
		free(key);
	} else {
		struct known_object known = { .object = *object, .key = key };

		known.object.name = key + strlen(prefix) + 1;
		vec_push(&maps->objects, xmemdup(&known, sizeof(known)));
		*number = maps->objects.len;
		maps->bytes += strlen(key) + 2 * sizeof(known);
	}
	return &maps->objects.at[*number - 1]->object;
}

const struct mapped_file *maps_file(const struct maps *maps, size_t index)
{
	return index < maps->objects.len ? &maps->objects.at[index]->object : NULL;
}

static struct process *find_process(const struct maps *maps, uint32_t pid)
{
	char key[12];

	snprintf(key, sizeof(key), "%" PRIx32, pid);

	const size_t *index = strmap_get(&maps->process_index, key);

	return index ? maps->processes.at[*index] : NULL;
}

static size_t changes_until(const struct process *process, uint64_t time)
{
	const struct change *last = vec_floor(&process->history, time);

	return last ? (size_t)(last - process->history.at) + 1 : 0;
}

static struct error *add_change(struct maps *maps, uint32_t pid, struct change change)
{
	struct process *process = find_process(maps, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		snprintf(process->key, sizeof(process->key), "%" PRIx32, pid);
		*strmap_put(&maps->process_index, process->key) = maps->processes.len;
		vec_push(&maps->processes, process);
		maps->bytes += 10 * sizeof(change);
	}
	if (!process->unsettled)
		vec_push(&maps->unsettled, process);
	process->unsettled = true;
	vec_push(&process->history, change);
	maps->bytes += sizeof(change);
	if (maps->bytes > SPACES_MAX_BYTES)
		return error_failed("the processes' mappings take more than the limit of %zu MiB",
				    SPACES_MAX_BYTES >> 20);
	return NULL;
}

struct error *maps_map(struct maps *maps, uint32_t pid, uint64_t time, struct mapping mapping,
		       const struct mapped_file *object)
{
	if (!mapping.size)
		return NULL;
	if (mapping.size - 1 > UINT64_MAX - mapping.start)
		mapping.size = -mapping.start;
	return add_change(maps, pid,
			  (struct change){ time, mapping, intern(maps, object), CHANGE_MAP, 0 });
}

struct error *maps_fork(struct maps *maps, uint32_t pid, uint64_t time, uint32_t parent)
{
	return add_change(maps, pid,
			  (struct change){ .time = time, .kind = CHANGE_FORK, .parent = parent });
}

struct error *maps_exec(struct maps *maps, uint32_t pid, uint64_t time)
{
	return add_change(maps, pid, (struct change){ .time = time, .kind = CHANGE_EXEC });
}

static struct hull hull_of(const struct change *changes)
{
	struct hull hull = { UINT64_MAX, 0 };

	for (const struct change *change = changes; change < changes + GROUP; change++) {
		if (change->kind != CHANGE_MAP)
			return (struct hull){ 0, UINT64_MAX };
		hull.first = MIN(hull.first, change->mapping.start);
		hull.last = MAX(hull.last, change->mapping.start + change->mapping.size - 1);
	}
	return hull;
}

void maps_settle(struct maps *maps)
{
	vec_for_each(listed, &maps->unsettled) {
		struct process *process = *listed;

		vec_sort_by_key(&process->history);
		process->hulls.len = 0;
		for (size_t i = 0; i + GROUP <= process->history.len; i += GROUP)
			vec_push(&process->hulls, hull_of(&process->history.at[i]));
		process->unsettled = false;
	}
	maps->unsettled.len = 0;
}

void maps_deinit(struct maps *maps)
{
	vec_for_each(known, &maps->objects) {
		free((*known)->key);
		free(*known);
	}
	vec_for_each(process, &maps->processes) {
		vec_free(&(*process)->history);
		vec_free(&(*process)->hulls);
		free(*process);
	}
	vec_free(&maps->objects);
	vec_free(&maps->processes);
	vec_free(&maps->unsettled);
	strmap_deinit(&maps->object_index);
	strmap_deinit(&maps->process_index);
}

/* Narrows @span to the range, or to the side of it that @addr is on. True if it is inside. */
static bool narrow(struct mapped_range *span, uint64_t addr, uint64_t first, uint64_t last)
{
	if (addr >= first)
		span->first = MAX(span->first, addr > last ? last + 1 : first);
	if (addr <= last)
		span->last = MIN(span->last, addr < first ? first - 1 : last);
	return addr >= first && addr <= last;
}

/* Narrows @span by the first @count changes. Returns the fork that it reached, if any. */
static const struct change *search_back(const struct process *process, size_t count, uint64_t addr,
					struct mapped_range *span)
{
	while (count) {
		const struct hull *hull =
			count % GROUP ? NULL : &process->hulls.at[count / GROUP - 1];

		if (hull && !narrow(span, addr, hull->first, hull->last)) {
			count -= GROUP;
			continue;
		}

		const struct change *change = &process->history.at[--count];
		const struct mapping *mapping = &change->mapping;

		if (change->kind != CHANGE_MAP)
			return change->kind == CHANGE_FORK ? change : NULL;
		if (narrow(span, addr, mapping->start, mapping->start + mapping->size - 1)) {
			span->object = change->object;
			span->bias = mapping->offset - mapping->start;
			break;
		}
	}
	return NULL;
}

static struct mapped_range search(const struct maps *maps, uint32_t pid, uint64_t time,
				  uint64_t addr)
{
	struct mapped_range span = {
		.last = UINT64_MAX, .until = UINT64_MAX, .pid = pid, .version = maps->bytes + 1
	};
	const struct process *process = find_process(maps, pid);

	for (int depth = 0; process && depth < ANCESTORS_MAX; depth++) {
		size_t count = changes_until(process, time);

		if (depth == 0 && count)
			span.since = process->history.at[count - 1].time;
		if (depth == 0 && count < process->history.len)
			span.until = process->history.at[count].time - 1;

		const struct change *fork = search_back(process, count, addr, &span);

		if (!fork)
			break;
		process = find_process(maps, fork->parent);
		time = fork->time;
	}
	return span;
}

/* Keeps each set in order of use. */
struct mapped_range *maps_search(const struct maps *maps, struct mapped_range *set, uint32_t pid,
				 uint64_t time, uint64_t addr)
{
	size_t way = 1;

	while (way < SPAN_WAYS && !mapped_range_holds(&set[way], maps, pid, time, addr))
		way++;

	struct mapped_range found = way < SPAN_WAYS ? set[way] : search(maps, pid, time, addr);

	memmove(set + 1, set, MIN(way, SPAN_WAYS - 1) * sizeof(*set));
	*set = found;
	return set;
}
