// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each process has a history of changes, in the order of their times. A search goes back through it
 * to the newest mapping that covers the address. It stops at an exec, and at a fork it continues in
 * the parent.
 */
#include "lib/perfdata/maps.h"

#include <stdio.h>

#define ANCESTORS_MAX 1024
#define HUGE_PAGE ((uint64_t)2 << 20)
/* Moving code to huge pages takes a few records: mmap, mremap and mprotect each give one. */
#define REMAPPINGS_MAX 4
/* A group of the lowest level has 1 << GROUP_BITS changes, and each higher one as many groups. */
#define GROUP_BITS 5
#define GROUP_LEVELS 4

enum change_kind {
	CHANGE_MAP,
	CHANGE_FORK,
	CHANGE_EXEC,
};

struct map_change {
	uint64_t time;
	struct mapping mapping;
	const struct mapped_file *file;
	enum change_kind kind;
	uint32_t parent;
};

/* Both ends are inclusive, so that it can reach the top of the address space. */
struct bounds {
	uint64_t first, last;
};

/*
 * The addresses that a group of successive changes touches, sorted and disjoint. A JIT makes very
 * many mappings, and a search skips each group that does not touch its address.
 */
typedef VEC(struct bounds) group_bounds;

struct process_maps {
	char key[12];
	bool changed; /* since maps_finalize() */
	VEC(struct map_change) history;
	size_t sorted; /* this many changes at the start of @history have their final position */
	VEC(group_bounds) groups[GROUP_LEVELS]; /* of each complete group of the history */
};

struct known_file {
	struct mapped_file file;
	char *key; /* the kind, the build-id and the name, as one string */
};

bool recorded_id_matches(const struct recorded_id *id, const uint8_t *bytes, size_t size)
{
	uint8_t padded[RECORDED_ID_MAX] = { 0 };

	if (!size || !id->size)
		return false;
	memcpy(padded, bytes, MIN(size, sizeof(padded)));
	return memcmp(padded, id->bytes, sizeof(padded)) == 0;
}

/* Returns the one copy of @file that all its mappings share. */
static const struct mapped_file *intern(struct maps *maps, const struct mapped_file *file)
{
	char prefix[2 * RECORDED_ID_MAX + 3], *end = prefix;

	*end++ = '0' + file->kind;
	for (size_t i = 0; i < file->id.size; i++) {
		*end++ = 'a' + (file->id.bytes[i] >> 4);
		*end++ = 'a' + (file->id.bytes[i] & 15);
	}
	*end = '\0';

	char *key = xasprintf("%s %s", prefix, file->name);
	size_t *number = strmap_put(&maps->file_index, key);

	if (*number) {
		free(key);
	} else {
		struct known_file known = { .file = *file, .key = key };

		known.file.name = key + strlen(prefix) + 1;
		vec_push(&maps->files, xmemdup(&known, sizeof(known)));
		*number = maps->files.len;
		maps->bytes += strlen(key) + 2 * sizeof(known);
	}
	return &maps->files.at[*number - 1]->file;
}

const struct mapped_file *maps_file(const struct maps *maps, size_t index)
{
	return index < maps->files.len ? &maps->files.at[index]->file : NULL;
}

static struct process_maps *find_process(const struct maps *maps, uint32_t pid)
{
	char key[12];

	snprintf(key, sizeof(key), "%" PRIx32, pid);

	const size_t *index = strmap_get(&maps->process_index, key);

	return index ? maps->processes.at[*index] : NULL;
}

/* How many of the sorted changes happened at or before @time. */
static size_t changes_until(const struct process_maps *process, uint64_t time)
{
	const struct map_change *first = process->history.at;
	const struct map_change *last = keyed_floor(first, process->sorted, sizeof(*first), time);

	return last ? (size_t)(last - first) + 1 : 0;
}

static struct error *add_change(struct maps *maps, uint32_t pid, struct map_change change)
{
	struct process_maps *process = find_process(maps, pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		snprintf(process->key, sizeof(process->key), "%" PRIx32, pid);
		*strmap_put(&maps->process_index, process->key) = maps->processes.len;
		vec_push(&maps->processes, process);
		maps->bytes += sizeof(*process) + 8 * sizeof(change);
	}
	if (!process->changed)
		vec_push(&maps->changed, process);
	process->changed = true;
	process->sorted = changes_until(process, change.time);
	vec_push(&process->history, change);
	maps->bytes += sizeof(change) + GROUP_LEVELS * sizeof(struct bounds);
	if (maps->bytes > MAPS_MAX_BYTES)
		return error_failed("the processes' mappings take more than the limit of %zu MiB",
				    MAPS_MAX_BYTES >> 20);
	return NULL;
}

struct error *maps_map(struct maps *maps, uint32_t pid, uint64_t time, struct mapping mapping,
		       const struct mapped_file *file)
{
	if (!mapping.size)
		return NULL;
	if (mapping.size - 1 > UINT64_MAX - mapping.start)
		mapping.size = -mapping.start;
	file = intern(maps, file);
	if (file->kind == MAPPED_MODULE) {
		vec_push(&maps->modules, (struct module_map){ mapping.start, file });
		maps->modules_changed = true;
	}
	return add_change(maps, pid, (struct map_change){ time, mapping, file, CHANGE_MAP, 0 });
}

struct error *maps_fork(struct maps *maps, uint32_t pid, uint64_t time, uint32_t parent)
{
	return add_change(
		maps, pid,
		(struct map_change){ .time = time, .kind = CHANGE_FORK, .parent = parent });
}

struct error *maps_exec(struct maps *maps, uint32_t pid, uint64_t time)
{
	return add_change(maps, pid, (struct map_change){ .time = time, .kind = CHANGE_EXEC });
}

static size_t group_size(int level)
{
	return (size_t)1 << GROUP_BITS * (level + 1);
}

/* A fork or an exec touches every address. */
static group_bounds bounds_of(const struct map_change *changes, size_t count)
{
	AUTO_VEC group_bounds all = { 0 };
	group_bounds joined = { 0 };

	for (const struct map_change *change = changes; change < changes + count; change++) {
		const struct mapping *mapping = &change->mapping;
		struct bounds bounds = { 0, UINT64_MAX };

		if (change->kind == CHANGE_MAP)
			bounds = (struct bounds){ mapping->start,
						  mapping->start + mapping->size - 1 };
		vec_push(&all, bounds);
	}
	vec_sort_by_key(&all);
	vec_for_each(bounds, &all) {
		if (joined.len && bounds->first <= vec_last(&joined)->last)
			vec_last(&joined)->last = MAX(vec_last(&joined)->last, bounds->last);
		else
			vec_push(&joined, *bounds);
	}
	return joined;
}

/* Keeps only the groups that lie within the first @count changes. */
static void truncate_groups(struct process_maps *process, size_t count)
{
	for (int level = 0; level < GROUP_LEVELS; level++) {
		typeof(*process->groups) *groups = &process->groups[level];

		while (groups->len > count / group_size(level))
			free(groups->at[--groups->len].at);
	}
}

static void finalize_process(struct process_maps *process)
{
	struct map_change *history = process->history.at;
	size_t count = process->history.len;

	truncate_groups(process, process->sorted);
	keyed_sort(history + process->sorted, count - process->sorted, sizeof(*history));
	for (int level = 0; level < GROUP_LEVELS; level++) {
		size_t size = group_size(level);

		for (size_t i = process->groups[level].len; i < count / size; i++)
			vec_push(&process->groups[level], bounds_of(history + i * size, size));
	}
	process->sorted = count;
	process->changed = false;
}

void maps_finalize(struct maps *maps)
{
	vec_for_each(process, &maps->changed)
		finalize_process(*process);
	maps->changed.len = 0;
	if (maps->modules_changed)
		vec_sort_by_key(&maps->modules);
	maps->modules_changed = false;
}

void maps_deinit(struct maps *maps)
{
	vec_for_each(known, &maps->files) {
		free((*known)->key);
		free(*known);
	}
	vec_for_each(process, &maps->processes) {
		vec_free(&(*process)->history);
		truncate_groups(*process, 0);
		for (int level = 0; level < GROUP_LEVELS; level++)
			vec_free(&(*process)->groups[level]);
		free(*process);
	}
	vec_free(&maps->files);
	vec_free(&maps->modules);
	vec_free(&maps->processes);
	vec_free(&maps->changed);
	strmap_deinit(&maps->file_index);
	strmap_deinit(&maps->process_index);
}

/*
 * Returns whether @addr is within @first to @last. Narrows @range to those bounds if it is, and
 * else to the side of them on which @addr lies.
 */
static bool narrow(struct mapped_range *range, uint64_t addr, uint64_t first, uint64_t last)
{
	if (addr >= first)
		range->first = MAX(range->first, addr > last ? last + 1 : first);
	if (addr <= last)
		range->last = MIN(range->last, addr < first ? first - 1 : last);
	return addr >= first && addr <= last;
}

/* Whether @group touches @addr. If not, narrows @range to the gap that @addr is in. */
static bool group_touches(const group_bounds *group, uint64_t addr, struct mapped_range *range)
{
	const struct bounds *below = vec_floor(group, addr), *above = below ? below + 1 : group->at;

	if (below && addr <= below->last)
		return true;
	if (below)
		narrow(range, addr, below->first, below->last);
	if (above < group->at + group->len)
		narrow(range, addr, above->first, above->last);
	return false;
}

/* The size of the largest group that ends after @count changes and does not touch @addr, or 0. */
static size_t skip_group(const struct process_maps *process, size_t count, uint64_t addr,
			 struct mapped_range *range)
{
	for (int level = GROUP_LEVELS; level-- > 0;) {
		size_t size = group_size(level);

		if (count % size == 0 &&
		    !group_touches(&process->groups[level].at[count / size - 1], addr, range))
			return size;
	}
	return 0;
}

/* One search for an address. */
struct lookup {
	struct mapped_range range;
	struct mapping mapping; /* the one that holds the address */
	int anonymous_to_skip;	/* it looks beneath so many anonymous mappings */
};

/* The names that perf gives to memory with no file behind it, and to libhugetlbfs's. */
static bool is_anonymous(const struct mapped_file *file)
{
	static const char *const starts[] = { "//anon",	   "/anon_hugepage", "[anon",
					      "/dev/zero", "/memfd:",	     "/SYSV" };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (starts_with(file->name, starts[i]))
			return true;
	return strstr(file->name, "/libhugetlbfs.tmp.");
}

/*
 * Searches the first @count changes, newest first, and fills in @lookup. Returns the fork at which
 * the search has to continue in the parent, or NULL.
 */
static const struct map_change *search_back(const struct process_maps *process, size_t count,
					    uint64_t addr, struct lookup *lookup)
{
	struct mapped_range *range = &lookup->range;

	while (count) {
		size_t skipped = skip_group(process, count, addr, range);

		if (skipped) {
			count -= skipped;
			continue;
		}

		const struct map_change *change = &process->history.at[--count];
		const struct mapping *mapping = &change->mapping;

		if (change->kind != CHANGE_MAP)
			return change->kind == CHANGE_FORK ? change : NULL;
		if (narrow(range, addr, mapping->start, mapping->start + mapping->size - 1)) {
			if (lookup->anonymous_to_skip-- > 0 && is_anonymous(change->file))
				continue;
			lookup->mapping = *mapping;
			range->file = change->file;
			range->bias = mapping->offset - mapping->start;
			break;
		}
	}
	return NULL;
}

/*
 * perf takes a module's size from /proc/modules, where m_show() in kernel/module/procfs.c adds up
 * allocations that lie apart. So a module's mapping can cover the text of the next one, and we take
 * the module that starts nearest below the address.
 */
static void take_nearest_module(const struct maps *maps, uint64_t addr, struct mapped_range *range)
{
	const struct module_map *module = vec_floor(&maps->modules, addr);

	narrow(range, addr, module->addr,
	       module == vec_last(&maps->modules) ? UINT64_MAX : module[1].addr - 1);
	range->file = module->file;
	range->bias = -module->addr;
}

static struct lookup look_up(const struct maps *maps, uint32_t pid, uint64_t time, uint64_t addr,
			     int anonymous_to_skip)
{
	struct lookup lookup = {
		.range = { .last = UINT64_MAX,
			   .until = UINT64_MAX,
			   .pid = pid,
			   .version = maps->bytes + 1 },
		.anonymous_to_skip = anonymous_to_skip,
	};
	const struct process_maps *process = find_process(maps, pid);

	for (int depth = 0; process && depth < ANCESTORS_MAX; depth++) {
		size_t count = changes_until(process, time);

		if (depth == 0 && count)
			lookup.range.since = process->history.at[count - 1].time;
		if (depth == 0 && count < process->history.len)
			lookup.range.until = process->history.at[count].time - 1;

		const struct map_change *fork = search_back(process, count, addr, &lookup);

		if (!fork)
			break;
		process = find_process(maps, fork->parent);
		time = fork->time;
	}
	return lookup;
}

static bool has_real_file(const struct lookup *lookup)
{
	return lookup->range.file && !is_anonymous(lookup->range.file);
}

static bool lies_in_huge_pages_of(struct mapping inner, struct mapping outer)
{
	return inner.start / HUGE_PAGE >= outer.start / HUGE_PAGE &&
	       (inner.start + inner.size - 1) / HUGE_PAGE <=
		       (outer.start + outer.size - 1) / HUGE_PAGE;
}

/*
 * A program may copy its code to huge pages, and map those at the same addresses. Such anonymous
 * memory still stands for the file that it replaced. If the recording began later, only the rest of
 * the file's mapping shows that, by touching whole huge pages.
 */
static void see_through_copy(const struct maps *maps, uint64_t time, uint64_t addr,
			     struct lookup *found)
{
	struct mapping copy = found->mapping;
	uint32_t pid = found->range.pid;
	struct lookup other = look_up(maps, pid, time, addr, REMAPPINGS_MAX);

	narrow(&found->range, addr, other.range.first, other.range.last);
	if (!has_real_file(&other) || !lies_in_huge_pages_of(copy, other.mapping)) {
		if ((copy.start | copy.size) % HUGE_PAGE)
			return;
		other = look_up(maps, pid, time, copy.start - 1, 0);
		if (!has_real_file(&other))
			other = look_up(maps, pid, time, copy.start + copy.size, 0);
	}
	if (has_real_file(&other)) {
		found->range.file = other.range.file;
		found->range.bias = other.range.bias;
	}
}

static struct mapped_range search(const struct maps *maps, uint32_t pid, uint64_t time,
				  uint64_t addr)
{
	struct lookup found = look_up(maps, pid, time, addr, 0);
	const struct mapped_file *file = found.range.file;

	if (file && file->kind == MAPPED_MODULE)
		take_nearest_module(maps, addr, &found.range);
	else if (file && file->kind == MAPPED_USER && is_anonymous(file))
		see_through_copy(maps, time, addr, &found);
	return found.range;
}

struct mapped_range *maps_search(const struct maps *maps, struct mapped_range *set, uint32_t pid,
				 uint64_t time, uint64_t addr)
{
	size_t way = 1;

	while (way < MAPS_CACHE_WAYS && !mapped_range_holds(&set[way], maps, pid, time, addr))
		way++;

	struct mapped_range found =
		way < MAPS_CACHE_WAYS ? set[way] : search(maps, pid, time, addr);

	memmove(set + 1, set, MIN(way, MAPS_CACHE_WAYS - 1) * sizeof(*set));
	*set = found;
	return set;
}
