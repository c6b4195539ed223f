// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The text of a profile:
 *
 *   [no_lbr EVENT...]
 *   [boltedcollection]
 *   LOCATION LOCATION MISPREDICTS COUNT   a branch, or
 *   LOCATION COUNT                        a sample, after no_lbr
 *   LOCATION LOCATION COUNT               a data access; these come last
 *
 * A location is KIND NAME HEXOFFSET. Kind 0 is no symbol, 1 a symbol and 2 a local one, which BOLT
 * treats like 1; a data access adds 3. A backslash precedes each space and backslash in a name.
 */
#include "lib/base/lines.h"
#include "lib/base/memstream.h"
#include "lib/fdata/fdata.h"
#include "lib/perfdata/format.h"

#define MEMORY_KINDS 3

/* A name as it stands in the file, with its backslashes, and its index in fdata.names. */
struct raw_name {
	const char *text;
	size_t length;
	uint32_t index;
};

struct fdata_parser {
	struct fdata *fdata;
	struct line_reader lines;
	struct fdata_cache *cache; /* or NULL */
	VEC(char) name;
	struct raw_name source; /* the source of the last record; most locations repeat its name */
};

static void parser_deinit(struct fdata_parser *parser)
{
	vec_free(&parser->name);
}

static bool take_new_name(struct fdata_parser *parser, struct raw_name *name)
{
	const char *start = parser->lines.at, *at = start, *end = parser->lines.end;

	vec_reserve(&parser->name, (size_t)(end - start) + 1);

	char *copy = parser->name.at;

	for (; at < end && !is_blank(*at); at++) {
		if ((*at == '\\' && ++at == end) || !*at)
			return false;
		*copy++ = *at;
	}
	if (at == start)
		return false;
	*copy = '\0';
	*name = (struct raw_name){ start, at - start,
				   fdata_location(parser->fdata, parser->name.at, 0).name };
	return true;
}

static inline bool take_name(struct fdata_parser *parser, struct raw_name *name)
{
	struct line_reader *lines = &parser->lines;

	*name = parser->source;

	bool repeats = name->text && (size_t)(lines->end - lines->at) > name->length &&
		       is_blank(lines->at[name->length]) &&
		       memcmp(lines->at, name->text, name->length) == 0;

	if (!repeats && !take_new_name(parser, name))
		return false;
	lines_resume(lines, lines->at + name->length);
	return true;
}

static inline struct error *take_location(struct fdata_parser *parser, bool memory,
					  struct fdata_location *location, struct raw_name *name)
{
	struct line_reader *lines = &parser->lines;
	bool one_digit = lines->end - lines->at >= 2 && is_blank(lines->at[1]);
	int kind = one_digit ? *lines->at - '0' - (memory ? MEMORY_KINDS : 0) : -1;

	if (kind < 0 || kind > 2)
		return lines_expected(lines,
				      memory ? "3, 4 or 5 and a name" : "0, 1 or 2 and a name");
	lines_resume(lines, lines->at + 2);
	location->symbol = kind != 0;
	if (!take_name(parser, name))
		return lines_expected(lines, "a name");
	location->name = name->index;
	if (!lines_hex(lines, &location->offset))
		return lines_expected(lines, "a hexadecimal offset");
	return NULL;
}

static inline struct error *take_count(struct line_reader *lines, uint64_t *count)
{
	const char *start = lines->at;

	if (lines_decimal(lines, count) && *count <= FDATA_MAX_COUNT)
		return NULL;
	lines->at = start;
	return lines_expected(lines, "a count from 0 to 2^63 - 1");
}

/* The length of the rest of the line without its last @fields fields. */
static size_t length_before(const struct line_reader *lines, int fields)
{
	const char *end = lines->end;

	while (end > lines->at && fields)
		fields -= *--end == ' ';
	return end - lines->at;
}

static struct error *take_locations(struct fdata_parser *parser, bool memory, bool branch,
				    struct fdata_record *record)
{
	struct fdata_cache *cache = parser->cache;
	struct line_reader *lines = &parser->lines;
	const char *start = lines->at;
	size_t length = cache ? length_before(lines, branch ? 2 : 1) : 0, number;
	struct raw_name name;

	if (length && seen_find(&cache->texts, start, length, &number)) {
		record->from = cache->locations.at[2 * number];
		record->to = cache->locations.at[2 * number + 1];
		record->key = number + 1;
		lines_resume(lines, start + length + 1);
		return NULL;
	}
	TRY(take_location(parser, memory, &record->from, &name));
	parser->source = name;
	if (branch || memory)
		TRY(take_location(parser, memory, &record->to, &name));
	/* With unusual blanks, the guess at where the locations end may have been wrong. */
	if (length && lines->at == start + length + 1 && seen_add(&cache->texts, start, length)) {
		vec_push(&cache->locations, record->from);
		vec_push(&cache->locations, record->to);
	}
	return NULL;
}

static struct error *parse_record(struct fdata_parser *parser)
{
	struct line_reader *lines = &parser->lines;
	bool memory = *lines->at >= '3' && *lines->at <= '5';
	bool branch = !memory && parser->fdata->kind == FDATA_BRANCHES;
	fdata_records *records = memory ? &parser->fdata->memory : &parser->fdata->records;
	struct fdata_record record = { 0 };

	TRY(take_locations(parser, memory, branch, &record));
	if (branch)
		TRY(take_count(lines, &record.mispredicts));
	TRY(take_count(lines, &record.count));
	if (!lines_at_end(lines))
		return lines_expected(lines, "the end of the line");
	vec_push(records, record);
	return NULL;
}

/*
 * Takes the two header lines in either order, because perf2bolt writes them in an order that BOLT
 * itself cannot read.
 */
static bool parse_header(struct fdata *fdata, struct line_reader *lines)
{
	if (fdata->kind == FDATA_BRANCHES && lines_keyword(lines, "no_lbr")) {
		fdata->kind = FDATA_SAMPLES;
		if (!lines_at_end(lines))
			fdata->events = xstrndup(lines->at, lines->end - lines->at);
		return true;
	}
	if (!fdata->bolted && lines_keyword(lines, "boltedcollection")) {
		fdata->bolted = true;
		return true;
	}
	return false;
}

static struct error *refuse_other_formats(const struct line_reader *first)
{
	struct line_reader lines = *first;

	if (lines_keyword(&lines, "---"))
		return error_remedy(
			error_failed("%s: is a YAML profile, not fdata", lines.path),
			"give it to llvm-bolt or merge-fdata, or convert the recording again");
	if (lines.text_end - lines.at >= 8 && memcmp(lines.at, PERFDATA_MAGIC, 8) == 0)
		return error_remedy(error_failed("%s: is a perf recording, not fdata", lines.path),
				    "turn it into a profile with `kprof convert`");
	return NULL;
}

struct error *fdata_parse(struct fdata *fdata, const void *text, size_t size, const char *path)
{
	CLEANUP(parser_deinit) struct fdata_parser parser = { .fdata = fdata };
	struct line_reader *lines = &parser.lines;

	free(fdata->events);
	fdata->events = NULL;
	fdata->kind = FDATA_BRANCHES;
	fdata->bolted = false;
	fdata->records.len = fdata->memory.len = 0;
	*lines = lines_over(text, size, path);

	bool more = lines_next(lines);

	if (more)
		TRY(refuse_other_formats(lines));
	while (more && parse_header(fdata, lines))
		more = lines_next(lines);
	if (!fdata->cache.locations.len)
		fdata->cache.kind = fdata->kind;
	/* Filling the cache would only slow down a command that reads one profile. */
	if (fdata->names.len && fdata->cache.kind == fdata->kind)
		parser.cache = &fdata->cache;
	for (; more; more = lines_next(lines))
		TRY(parse_record(&parser));
	return NULL;
}

/* Several times faster than fprintf(), which would take most of the time of writing. */
static inline void print_number(FILE *stream, uint64_t value, unsigned int base, char after)
{
	char digits[20];
	size_t count = 0;

	do {
		digits[count++] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	while (count)
		putc_unlocked(digits[--count], stream);
	putc_unlocked(after, stream);
}

static void print_location(const struct fdata *fdata, struct fdata_location location,
			   unsigned int base_kind, FILE *stream)
{
	print_number(stream, base_kind + location.symbol, 10, ' ');
	for (const char *at = fdata_name(fdata, location); *at; at++) {
		if (is_blank(*at) || *at == '\\')
			putc_unlocked('\\', stream);
		putc_unlocked(*at, stream);
	}
	putc_unlocked(' ', stream);
	print_number(stream, location.offset, 16, ' ');
}

void fdata_print(const struct fdata *fdata, FILE *stream)
{
	if (fdata->kind == FDATA_SAMPLES)
		fprintf(stream, "no_lbr%s%s\n", fdata->events ? " " : "",
			fdata->events ? fdata->events : "");
	if (fdata->bolted)
		fputs("boltedcollection\n", stream);
	vec_for_each(record, &fdata->records) {
		print_location(fdata, record->from, 0, stream);
		if (fdata->kind == FDATA_BRANCHES) {
			print_location(fdata, record->to, 0, stream);
			print_number(stream, record->mispredicts, 10, ' ');
		}
		print_number(stream, record->count, 10, '\n');
	}
	vec_for_each(record, &fdata->memory) {
		print_location(fdata, record->from, MEMORY_KINDS, stream);
		print_location(fdata, record->to, MEMORY_KINDS, stream);
		print_number(stream, record->count, 10, '\n');
	}
}

char *fdata_text(const struct fdata *fdata)
{
	char *text;
	size_t size;
	FILE *stream = xopen_memstream(&text, &size);

	fdata_print(fdata, stream);
	xclose_memstream(stream);
	return text;
}
