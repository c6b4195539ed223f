// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/fdata/weights.h"

static uint64_t capped_sum(uint64_t a, uint64_t b)
{
	return range_fits(a, b, FDATA_MAX_COUNT) ? a + b : FDATA_MAX_COUNT;
}

void weights_add(struct weights *weights, const char *name, uint64_t count)
{
	const size_t *known = strmap_get(&weights->index, name);
	size_t index = known ? *known : weights->list.len;

	if (!known) {
		vec_push(&weights->list, (struct named_weight){ .name = xstrdup(name) });
		*strmap_put(&weights->index, weights->list.at[index].name) = index;
	}
	weights->list.at[index].count = capped_sum(weights->list.at[index].count, count);
}

void weights_add_profile(struct weights *weights, const struct fdata *fdata)
{
	AUTO_FREE uint64_t *sums = xcalloc(fdata->names.len, sizeof(*sums));

	vec_for_each(record, &fdata->records)
		if (record->from.symbol)
			sums[record->from.name] =
				capped_sum(sums[record->from.name], record->count);
	for (size_t i = 0; i < fdata->names.len; i++)
		if (sums[i])
			weights_add(weights, fdata->names.at[i], sums[i]);
}

uint64_t weights_get(const struct weights *weights, const char *name, uint64_t otherwise)
{
	const size_t *index = strmap_get(&weights->index, name);

	return index ? weights->list.at[*index].count : otherwise;
}

void weights_deinit(struct weights *weights)
{
	vec_for_each(weight, &weights->list)
		free(weight->name);
	vec_free(&weights->list);
	strmap_deinit(&weights->index);
	*weights = (struct weights){ 0 };
}
