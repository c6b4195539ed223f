// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/fdata/meta.h"

#include <jansson.h>

#define META_FORMAT "kprof-profile-meta"
#define META_VERSION 1

void meta_deinit(struct meta *meta)
{
	vec_for_each(function, &meta->functions)
		free(function->name);
	vec_free(&meta->functions);
	strmap_deinit(&meta->index);
	free(meta->build_id);
	free(meta->release);
	*meta = (struct meta){ 0 };
}

void meta_add(struct meta *meta, const char *name, uint64_t size, uint64_t hash)
{
	const size_t *known = strmap_get(&meta->index, name);
	size_t index = known ? *known : meta->functions.len;

	if (!known) {
		vec_push(&meta->functions, (struct meta_function){ .name = xstrdup(name) });
		*strmap_put(&meta->index, meta->functions.at[index].name) = index;
	}
	meta->functions.at[index].size = size;
	meta->functions.at[index].hash = hash;
}

const struct meta_function *meta_find(const struct meta *meta, const char *name)
{
	const size_t *index = strmap_get(&meta->index, name);

	return index ? &meta->functions.at[*index] : NULL;
}

/* JSON numbers do not hold 64 bits everywhere, so a hash is a string of 16 hexadecimal digits. */
static bool get_hash(const json_t *object, const char *key, uint64_t *hash)
{
	const char *text = json_string_value(json_object_get(object, key));

	if (!text || strlen(text) != 16 || strspn(text, "0123456789abcdef") != 16)
		return false;
	*hash = strtoull(text, NULL, 16);
	return true;
}

static bool get_optional_text(const json_t *object, const char *key, char **text)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_string(value))
		*text = xstrdup(json_string_value(value));
	return !value || json_is_null(value) || json_is_string(value);
}

static struct error *parse_functions(struct meta *meta, const json_t *functions)
{
	if (!json_is_array(functions))
		return error_failed("\"functions\" is not a list");
	for (size_t i = 0; i < json_array_size(functions); i++) {
		const json_t *function = json_array_get(functions, i);
		const char *name = json_string_value(json_object_get(function, "name"));
		const json_t *size = json_object_get(function, "size");
		uint64_t hash;

		if (!name || !json_is_integer(size) || json_integer_value(size) < 0 ||
		    !get_hash(function, "hash", &hash))
			return error_failed("function %zu lacks a valid name, size or hash", i + 1);
		meta_add(meta, name, json_integer_value(size), hash);
	}
	return NULL;
}

static struct error *parse_root(struct meta *meta, uint64_t *digest, const json_t *root)
{
	const char *format = json_string_value(json_object_get(root, "format"));
	json_int_t version = json_integer_value(json_object_get(root, "version"));

	if (!format || strcmp(format, META_FORMAT) != 0)
		return error_failed("not a kprof meta file");
	if (version != META_VERSION)
		return error_failed("has version %lld; this kprof reads version %d", version,
				    META_VERSION);
	if (!get_hash(root, "profile_digest", digest))
		return error_failed("\"profile_digest\" is not 16 hexadecimal digits");
	if (!get_optional_text(root, "build_id", &meta->build_id) ||
	    !get_optional_text(root, "release", &meta->release))
		return error_failed("\"build_id\" or \"release\" is not a string");
	return parse_functions(meta, json_object_get(root, "functions"));
}

struct error *meta_parse(struct meta *meta, uint64_t *digest, const void *text, size_t size,
			 const char *path)
{
	size_t bom = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	json_error_t fault;
	json_auto_t *root = json_loadb(size ? (const char *)text + bom : "", size - bom, 0, &fault);
	struct error *error = root ? parse_root(meta, digest, root) :
				     error_failed("line %d: %s", fault.line, fault.text);

	return error_remedy(
		error_prefix(error, "%s", path),
		"convert the recording again, or delete this file to use the profile unchecked");
}

static void print_text_member(const char *key, const char *text, FILE *stream)
{
	json_auto_t *value = text ? json_string(text) : NULL;

	fprintf(stream, "  \"%s\": ", key);
	json_dumpf(value ? value : json_null(), stream, JSON_ENCODE_ANY);
	fputs(",\n", stream);
}

static int compare_functions(const void *a, const void *b)
{
	return strcmp(((const struct meta_function *)a)->name,
		      ((const struct meta_function *)b)->name);
}

/* One function a line, in the order of their names, so that two files can be compared by diff. */
void meta_print(const struct meta *meta, uint64_t digest, FILE *stream)
{
	size_t count = meta->functions.len;
	AUTO_FREE struct meta_function *sorted =
		xmemdup(meta->functions.at, count * sizeof(*sorted));
	const char *separator = "";

	qsort(sorted, count, sizeof(*sorted), compare_functions);
	fprintf(stream, "{\n  \"format\": \"%s\",\n  \"version\": %d,\n", META_FORMAT,
		META_VERSION);
	fprintf(stream, "  \"profile_digest\": \"%016" PRIx64 "\",\n", digest);
	print_text_member("build_id", meta->build_id, stream);
	print_text_member("release", meta->release, stream);
	fputs("  \"functions\": [", stream);
	for (size_t i = 0; i < count; i++) {
		json_auto_t *name = json_string(sorted[i].name);

		if (!name)
			continue;
		fprintf(stream, "%s\n    {\"name\": ", separator);
		json_dumpf(name, stream, JSON_ENCODE_ANY);
		fprintf(stream, ", \"size\": %" PRIu64 ", \"hash\": \"%016" PRIx64 "\"}",
			MIN(sorted[i].size, (uint64_t)INT64_MAX), sorted[i].hash);
		separator = ",";
	}
	fputs("\n  ]\n}\n", stream);
}
