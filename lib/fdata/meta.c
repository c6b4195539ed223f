// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/fdata/meta.h"

#include <jansson.h>

#include "lib/base/memstream.h"
#include "lib/fdata/profile.h"

#define META_FORMAT "kprof-profile-meta"
#define META_VERSION 1
/* Of the keys of the whole file, and of the keys of a module in it. */
#define ROOT_INDENT 2
#define MODULE_INDENT 6

void meta_deinit(struct meta *meta)
{
	vec_for_each(function, &meta->functions) {
		free(function->name);
		free(function->file);
		free(function->blocks);
	}
	vec_free(&meta->functions);
	strmap_deinit(&meta->index);
	weights_deinit(&meta->recorded);
	vec_for_each(module, &meta->modules)
		profile_deinit(module);
	vec_free(&meta->modules);
	free(meta->module);
	free(meta->build_id);
	free(meta->release);
	*meta = (struct meta){ 0 };
}

struct meta_function *meta_add(struct meta *meta, const char *name, uint64_t size, uint64_t hash)
{
	const size_t *known = strmap_get(&meta->index, name);
	size_t index = known ? *known : meta->functions.len;

	if (!known) {
		vec_push(&meta->functions, (struct meta_function){ .name = xstrdup(name) });
		*strmap_put(&meta->index, meta->functions.at[index].name) = index;
	}
	meta->functions.at[index].size = size;
	meta->functions.at[index].hash = hash;
	return &meta->functions.at[index];
}

static void keep_first_sorted(char **kept, const char *text)
{
	if (text && (!*kept || strcmp(text, *kept) < 0)) {
		free(*kept);
		*kept = xstrdup(text);
	}
}

void meta_describe(struct meta_function *function, const char *file, const char *blocks)
{
	keep_first_sorted(&function->file, file);
	keep_first_sorted(&function->blocks, blocks);
}

const struct meta_function *meta_find(const struct meta *meta, const char *name)
{
	const size_t *index = strmap_get(&meta->index, name);

	return index ? &meta->functions.at[*index] : NULL;
}

/* The index at which the module @name is, or belongs. */
static size_t module_position(const struct meta *meta, const char *name)
{
	size_t low = 0, high = meta->modules.len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(meta->modules.at[middle].meta.module, name) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct profile *meta_find_module(const struct meta *meta, const char *name)
{
	size_t index = module_position(meta, name);

	if (index == meta->modules.len || strcmp(meta->modules.at[index].meta.module, name) != 0)
		return NULL;
	return &meta->modules.at[index];
}

struct profile *meta_add_module(struct meta *meta, const char *name)
{
	size_t index = module_position(meta, name);

	if (!meta_find_module(meta, name)) {
		vec_reserve(&meta->modules, 1);

		struct profile *added = &meta->modules.at[index];

		memmove(added + 1, added, (meta->modules.len++ - index) * sizeof(*added));
		*added = (struct profile){ .meta.module = xstrdup(name),
					   .meta_state = META_PRESENT };
	}
	return &meta->modules.at[index];
}

void meta_take_module(struct meta *meta, struct profile *module)
{
	struct profile *slot = meta_add_module(meta, module->meta.module);

	profile_deinit(slot);
	*slot = *module;
	*module = (struct profile){ 0 };
}

/* JSON numbers do not hold 64 bits everywhere, so a hash is a string of 16 hexadecimal digits. */
static bool parse_hash(const char *text, uint64_t *hash)
{
	*hash = 0;
	for (int i = 0; i < 16; i++) {
		unsigned int digit = text[i] - '0', letter = text[i] - 'a';

		if ((digit > 9) & (letter > 5))
			return false;
		*hash = *hash << 4 | ((digit & 15) + 9 * (digit > 9));
	}
	return !text[16];
}

static bool get_hash(const json_t *object, const char *key, uint64_t *hash)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && parse_hash(text, hash);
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
		meta_describe(meta_add(meta, name, json_integer_value(size), hash),
			      json_string_value(json_object_get(function, "file")),
			      json_string_value(json_object_get(function, "blocks")));
	}
	return NULL;
}

static struct error *parse_recorded(struct meta *meta, json_t *recorded)
{
	const char *name;
	json_t *count;

	if (recorded && !json_is_object(recorded))
		return error_failed("\"recorded_weights\" is not an object");
	json_object_foreach(recorded, name, count) {
		if (!json_is_integer(count) || json_integer_value(count) < 0)
			return error_failed("the recorded weight of %s is not a count", name);
		weights_add(&meta->recorded, name, json_integer_value(count));
	}
	return NULL;
}

/* The keys that the whole file and each of its modules have. */
static struct error *parse_code(struct meta *meta, const json_t *object)
{
	if (!get_optional_text(object, "build_id", &meta->build_id) ||
	    !get_optional_text(object, "release", &meta->release))
		return error_failed("\"build_id\" or \"release\" is not a string");
	TRY(parse_recorded(meta, json_object_get(object, "recorded_weights")));
	return parse_functions(meta, json_object_get(object, "functions"));
}

static struct error *parse_lines(struct fdata *fdata, const json_t *lines)
{
	AUTO_VEC byte_vec text = { 0 };

	if (!json_is_array(lines))
		return error_failed("\"fdata\" is not a list of lines");
	for (size_t i = 0; i < json_array_size(lines); i++) {
		const json_t *line = json_array_get(lines, i);

		if (!json_is_string(line))
			return error_failed("line %zu of \"fdata\" is not a string", i + 1);
		vec_append(&text, json_string_value(line), json_string_length(line));
		vec_push(&text, '\n');
	}
	TRY(fdata_parse(fdata, text.len ? (const char *)text.at : "", text.len, "\"fdata\""));
	return fdata_check_total(fdata, "\"fdata\"");
}

static struct error *parse_modules(struct meta *meta, const json_t *modules)
{
	if (modules && !json_is_array(modules))
		return error_failed("\"modules\" is not a list");
	if (modules && meta->module)
		return error_failed("has both \"module\" and \"modules\"");
	if (json_array_size(modules) > META_MAX_MODULES)
		return error_failed("has more than the limit of %d modules", META_MAX_MODULES);
	for (size_t i = 0; i < json_array_size(modules); i++) {
		const json_t *object = json_array_get(modules, i);
		const char *name = json_string_value(json_object_get(object, "module"));

		if (!name || meta_find_module(meta, name))
			return error_failed("module %zu lacks a name of its own", i + 1);

		struct profile *module = meta_add_module(meta, name);

		TRY(error_prefix(parse_code(&module->meta, object), "module %s", name));
		TRY(error_prefix(parse_lines(&module->fdata, json_object_get(object, "fdata")),
				 "module %s", name));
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
	if (!get_optional_text(root, "module", &meta->module))
		return error_failed("\"module\" is not a string");
	TRY(parse_code(meta, root));
	return parse_modules(meta, json_object_get(root, "modules"));
}

static struct error *parse_text(struct meta *meta, uint64_t *digest, const char *text, size_t size)
{
	json_error_t fault;
	json_auto_t *root = json_loadb(text, size, 0, &fault);

	return root ? parse_root(meta, digest, root) :
		      error_failed("line %d: %s", fault.line, fault.text);
}

/* Copies @text to @rest without the lines that are in @seen, and returns how many those were. */
static size_t drop_seen_lines(struct seen_texts *seen, const char *text, size_t size,
			      byte_vec *rest)
{
	size_t dropped = 0;

	for (const char *end = text + size; text < end;) {
		const char *newline = memchr(text, '\n', end - text);
		size_t length = (newline ? newline + 1 : end) - text, number;

		if (seen_find(seen, text, length, &number))
			dropped++;
		else
			vec_append(rest, text, length);
		text += length;
	}
	return dropped;
}

/* On failure @meta stays empty, and the caller parses the whole text to locate the fault. */
static bool parse_unseen(struct meta *meta, uint64_t *digest, const char *text, size_t size,
			 struct seen_texts *seen)
{
	AUTO_VEC byte_vec rest = { 0 };

	meta->seen_functions = drop_seen_lines(seen, text, size, &rest);

	struct error *error =
		parse_text(meta, digest, rest.len ? (const char *)rest.at : "", rest.len);
	/* What has been seen is the kernel's, and a module needs its own copy of such a line. */
	bool parsed = !error && !meta->module;

	if (!parsed)
		meta_deinit(meta);
	error_free(error);
	return parsed;
}

struct error *meta_parse(struct meta *meta, uint64_t *digest, const void *bytes, size_t size,
			 const char *path, struct seen_texts *seen)
{
	size_t bom = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	const char *text = size ? (const char *)bytes + bom : "";

	if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
		return error_remedy(error_failed("%s: is in UTF-16", path), "save it as UTF-8");
	if (seen && parse_unseen(meta, digest, text, size - bom, seen))
		return NULL;
	return error_remedy(
		error_prefix(parse_text(meta, digest, text, size - bom), "%s", path),
		"convert the recording again, or delete this file to use the profile unchecked");
}

static void print_text_member(int indent, const char *key, const char *text, FILE *stream)
{
	json_auto_t *value = text ? json_string(text) : NULL;

	fprintf(stream, "%*s\"%s\": ", indent, "", key);
	json_dumpf(value ? value : json_null(), stream, JSON_ENCODE_ANY);
	fputs(",\n", stream);
}

static void print_optional(const char *key, const char *text, FILE *stream)
{
	json_auto_t *value = text ? json_string(text) : NULL;

	if (!value)
		return;
	fprintf(stream, ", \"%s\": ", key);
	json_dumpf(value, stream, JSON_ENCODE_ANY);
}

static void print_recorded(int indent, const struct weights *recorded, FILE *stream)
{
	json_auto_t *object = json_object();

	vec_for_each(weight, &recorded->list)
		json_object_set_new(object, weight->name, json_integer((json_int_t)weight->count));
	if (!json_object_size(object))
		return;
	fprintf(stream, "%*s\"recorded_weights\": {", indent, "");
	json_dumpf(object, stream, JSON_EMBED | JSON_INDENT(indent + 2) | JSON_SORT_KEYS);
	fprintf(stream, "%*s},\n", indent, "");
}

static void print_function(int indent, const struct meta_function *function, FILE *stream)
{
	json_auto_t *name = json_string(function->name);

	fprintf(stream, "%*s{\"name\": ", indent, "");
	json_dumpf(name, stream, JSON_ENCODE_ANY);
	fprintf(stream, ", \"size\": %" PRIu64 ", \"hash\": \"%016" PRIx64 "\"",
		MIN(function->size, (uint64_t)INT64_MAX), function->hash);
	print_optional("file", function->file, stream);
	print_optional("blocks", function->blocks, stream);
	fputc('}', stream);
}

static int compare_functions(const void *a, const void *b)
{
	return strcmp(((const struct meta_function *)a)->name,
		      ((const struct meta_function *)b)->name);
}

/* One function a line, in the order of their names, so that two files can be compared by diff. */
static void print_code(int indent, const struct meta *meta, FILE *stream)
{
	size_t count = meta->functions.len;
	AUTO_FREE struct meta_function *sorted =
		xmemdup(meta->functions.at, count * sizeof(*sorted));
	const char *separator = "\n";

	qsort(sorted, count, sizeof(*sorted), compare_functions);
	if (meta->module)
		print_text_member(indent, "module", meta->module, stream);
	print_text_member(indent, "build_id", meta->build_id, stream);
	print_text_member(indent, "release", meta->release, stream);
	print_recorded(indent, &meta->recorded, stream);
	fprintf(stream, "%*s\"functions\": [", indent, "");
	for (size_t i = 0; i < count; i++) {
		json_auto_t *name = json_string(sorted[i].name);

		if (!name)
			continue;
		fputs(separator, stream);
		print_function(indent + 2, &sorted[i], stream);
		separator = ",\n";
	}
	fprintf(stream, "\n%*s]", indent, "");
}

static void print_module(const struct profile *module, FILE *stream)
{
	AUTO_FREE char *text = fdata_text(&module->fdata);
	const char *separator = "\n";

	fputs("    {\n", stream);
	print_code(MODULE_INDENT, &module->meta, stream);
	fprintf(stream, ",\n%*s\"fdata\": [", MODULE_INDENT, "");
	for (const char *at = text, *end; (end = strchr(at, '\n')); at = end + 1) {
		json_auto_t *line = json_stringn(at, end - at);

		if (!line)
			continue;
		fprintf(stream, "%s%*s", separator, MODULE_INDENT + 2, "");
		json_dumpf(line, stream, JSON_ENCODE_ANY);
		separator = ",\n";
	}
	fprintf(stream, "\n%*s]\n    }", MODULE_INDENT, "");
}

void meta_print(const struct meta *meta, uint64_t digest, FILE *stream)
{
	size_t printed = 0;

	fprintf(stream, "{\n  \"format\": \"%s\",\n  \"version\": %d,\n", META_FORMAT,
		META_VERSION);
	fprintf(stream, "  \"profile_digest\": \"%016" PRIx64 "\",\n", digest);
	print_code(ROOT_INDENT, meta, stream);
	vec_for_each(module, &meta->modules) {
		json_auto_t *name = json_string(module->meta.module);

		if (!name)
			continue;
		fputs(printed++ ? ",\n" : ",\n  \"modules\": [\n", stream);
		print_module(module, stream);
	}
	fputs(printed ? "\n  ]\n}\n" : "\n}\n", stream);
}

/*
 * Each line is kept as meta_print() would write it, with the comma that follows. So a line that
 * matches is one whole element of a list, and the JSON around it stays valid without it. A
 * module's lines are indented further, so they never match.
 */
void meta_add_to_seen(const struct meta *meta, struct seen_texts *seen)
{
	vec_for_each(function, &meta->functions) {
		AUTO_FREE char *line = NULL;
		size_t length, number;
		FILE *stream = xopen_memstream(&line, &length);

		print_function(ROOT_INDENT + 2, function, stream);
		fputs(",\n", stream);
		xclose_memstream(stream);
		if (!seen_find(seen, line, length, &number))
			seen_add(seen, line, length);
	}
}
