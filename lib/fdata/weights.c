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

void fdata_add_weights(const struct fdata *fdata, u64_vec *by_name)
{
	vec_reserve(by_name, fdata->names.len - by_name->len);
	while (by_name->len < fdata->names.len)
		by_name->at[by_name->len++] = 0;
	vec_for_each(record, &fdata->records) {
		uint64_t *sum = &by_name->at[record->from.name];

		if (record->from.symbol)
			*sum = capped_sum(*sum, record->count);
	}
}

void weights_add_names(struct weights *weights, const struct fdata *fdata, const u64_vec *by_name)
{
	for (size_t i = 0; i < by_name->len; i++)
		if (by_name->at[i])
			weights_add(weights, fdata->names.at[i], by_name->at[i]);
}

void weights_add_profile(struct weights *weights, const struct fdata *fdata)
{
	AUTO_VEC u64_vec by_name = { 0 };

	fdata_add_weights(fdata, &by_name);
	weights_add_names(weights, fdata, &by_name);
}

struct named_weight *weights_find(const struct weights *weights, const char *name)
{
	const size_t *index = strmap_get(&weights->index, name);

	return index ? &weights->list.at[*index] : NULL;
}

uint64_t weights_get(const struct weights *weights, const char *name, uint64_t otherwise)
{
	const struct named_weight *weight = weights_find(weights, name);

	return weight ? weight->count : otherwise;
}

void weights_deinit(struct weights *weights)
{
	vec_for_each(weight, &weights->list)
		free(weight->name);
	vec_free(&weights->list);
	strmap_deinit(&weights->index);
	*weights = (struct weights){ 0 };
}
