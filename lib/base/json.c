// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/json.h"

json_t *json_for_text(const char *text)
{
	json_t *value = text ? json_string(text) : NULL;

	return value ? value : json_for_printable(text);
}

json_t *json_for_printable(const char *text)
{
	AUTO_FREE char *safe = text ? text_printable(text) : NULL;

	return safe ? json_string(safe) : json_null();
}

json_t *json_for_texts(const text_vec *texts)
{
	json_t *list = json_array();

	vec_for_each(text, texts)
		json_array_append_new(list, json_for_text(*text));
	return list;
}

json_t *json_for_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

json_t *json_for_count(uint64_t count)
{
	return json_integer(MIN(count, (uint64_t)INT64_MAX));
}
