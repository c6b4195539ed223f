// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile in memory: its names, its canonical order and its digest. */
#include "lib/fdata/fdata.h"

void fdata_deinit(struct fdata *fdata)
{
	vec_for_each(name, &fdata->names)
		free(*name);
	vec_free(&fdata->names);
	strmap_deinit(&fdata->name_index);
	vec_free(&fdata->records);
	vec_free(&fdata->memory);
	seen_deinit(&fdata->cache.texts);
	vec_free(&fdata->cache.locations);
	free(fdata->events);
	*fdata = (struct fdata){ 0 };
}

struct fdata_location fdata_location(struct fdata *fdata, const char *name, uint64_t offset)
{
	const size_t *known = strmap_get(&fdata->name_index, name);
	size_t index = known ? *known : fdata->names.len;

	if (!known) {
		vec_push(&fdata->names, xstrdup(name));
		*strmap_put(&fdata->name_index, fdata->names.at[index]) = index;
	}
	return (struct fdata_location){ .name = index, .symbol = true, .offset = offset };
}

struct fdata_location fdata_unknown(struct fdata *fdata)
{
	return (struct fdata_location){ .name = fdata_location(fdata, "[unknown]", 0).name };
}

static int compare_names(const void *a, const void *b, void *names)
{
	char **name = names;

	return strcmp(name[*(const uint32_t *)a], name[*(const uint32_t *)b]);
}

/* For each name, its position in alphabetical order. */
static uint32_t *rank_names(const struct fdata *fdata)
{
	AUTO_FREE uint32_t *order = xcalloc(fdata->names.len, sizeof(*order));
	uint32_t *ranks = xcalloc(fdata->names.len, sizeof(*ranks));

	for (size_t i = 0; i < fdata->names.len; i++)
		order[i] = i;
	qsort_r(order, fdata->names.len, sizeof(*order), compare_names, fdata->names.at);
	for (size_t i = 0; i < fdata->names.len; i++)
		ranks[order[i]] = i;
	return ranks;
}

static int compare_locations(const struct fdata_location *a, const struct fdata_location *b,
			     const uint32_t *ranks)
{
	if (a->symbol != b->symbol)
		return COMPARE(b->symbol, a->symbol);
	if (a->name != b->name)
		return COMPARE(ranks[a->name], ranks[b->name]);
	return COMPARE(a->offset, b->offset);
}

static int compare_records(const void *left, const void *right, void *ranks)
{
	const struct fdata_record *a = left, *b = right;
	int order = compare_locations(&a->from, &b->from, ranks);

	return order ? order : compare_locations(&a->to, &b->to, ranks);
}

static struct error *sort_records(const struct fdata *fdata, fdata_records *records,
				  uint32_t *ranks)
{
	size_t kept = 0;

	if (!records->len)
		return NULL;
	qsort_r(records->at, records->len, sizeof(*records->at), compare_records, ranks);
	for (size_t i = 1; i < records->len; i++) {
		struct fdata_record *sum = &records->at[kept], *next = &records->at[i];

		if (compare_records(sum, next, ranks) != 0) {
			records->at[++kept] = *next;
			continue;
		}
		if (!fdata_record_add(sum, next))
			return error_failed("%s+0x%" PRIx64 ": the count exceeds 2^63 - 1",
					    fdata_name(fdata, sum->from), sum->from.offset);
	}
	records->len = kept + 1;
	return NULL;
}

struct error *fdata_sort(struct fdata *fdata)
{
	AUTO_FREE uint32_t *ranks = rank_names(fdata);

	TRY(sort_records(fdata, &fdata->records, ranks));
	return sort_records(fdata, &fdata->memory, ranks);
}

/* The digest is stored in meta files, so none of the next three functions may change. */
static uint64_t scramble(uint64_t value)
{
	value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
	value = (value ^ value >> 27) * 0x94d049bb133111eb;
	return value ^ value >> 31;
}

static uint64_t hash_name(const char *name)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * 0x100000001b3;
	return scramble(hash);
}

uint64_t fdata_digest(const struct fdata *fdata)
{
	AUTO_FREE uint64_t *hashes = xcalloc(fdata->names.len, sizeof(*hashes));
	uint64_t digest = 0;

	for (size_t i = 0; i < fdata->names.len; i++)
		hashes[i] = hash_name(fdata->names.at[i]);
	vec_for_each(record, &fdata->records) {
		uint64_t hash = scramble(hashes[record->from.name] + record->from.offset);

		if (fdata->kind == FDATA_BRANCHES)
			hash = scramble(hash + hashes[record->to.name] + record->to.offset);
		digest += (hash | 1) * record->count;
	}
	return digest;
}

unsigned __int128 fdata_total(const struct fdata *fdata)
{
	unsigned __int128 total = 0;

	vec_for_each(record, &fdata->records)
		total += record->count;
	return total;
}

struct error *fdata_check_total(const struct fdata *fdata, const char *path)
{
	if (fdata_total(fdata) <= FDATA_MAX_COUNT)
		return NULL;
	return error_remedy(error_failed("%s: its counts add up to more than 2^63 - 1", path),
			    "scale it down with `kprof merge --normalize`");
}

static void drop_kernel_address(struct fdata_location *location)
{
	if (!location->symbol && (int64_t)location->offset < 0)
		location->offset = 0;
}

void fdata_drop_kernel_addresses(struct fdata *fdata)
{
	fdata_records *lists[] = { &fdata->records, &fdata->memory };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_for_each(record, lists[i]) {
			drop_kernel_address(&record->from);
			drop_kernel_address(&record->to);
		}
	}
}
