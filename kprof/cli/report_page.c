// SPDX-License-Identifier: GPL-2.0-or-later
/* The page: a template, with the report as JSON in blocks that the browser never runs. */
#include "kprof/cli/report.h"
#include "kprof/report/page.h"

#define MAP_MAX_BYTES ((uint64_t)1 << 31)
#define JSON_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6))

struct page {
	struct study *study;
	const struct filter *filter;
	size_t top;
	FILE *stream;
	struct strmap numbers;
	text_vec strings; /* of all code; a line refers to them by number from 1 */
};

/* Only "<" can end a script element, or change how its end is found. */
static int put_escaped(const char *bytes, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '<')
			fputs("\\u003c", stream);
		else
			putc_unlocked(bytes[i], stream);
	}
	return 0;
}

static void put_json(struct page *page, json_t *value)
{
	json_dump_callback(value, put_escaped, page->stream, JSON_FLAGS);
	json_decref(value);
}

/* A user program's code is shown only if it was named, as BINARY or by --object. */
static bool shows_code(const struct page *page, const struct unit *unit)
{
	return unit->kind != UNIT_USER || !unit->recorded || page->filter->objects.len;
}

/* Where a map starts and ends: a kernel's text without its init code, or all code of anything else.
 */
static struct address_range mapped_range(const struct unit *unit)
{
	const struct section *text = image_section(&unit->image, ".text");
	struct address_range range = { unit->base, unit->base };

	if (unit->kind == UNIT_KERNEL && text)
		return (struct address_range){ text->addr, text->addr + text->size };
	vec_for_each(routine, &unit->routines) {
		if (routine == unit->routines.at)
			range.addr = routine->addr;
		if (unit->kind == UNIT_KERNEL && strcmp(routine->name, "_etext") == 0)
			break;
		range.end = routine->addr + routine->size;
	}
	return range;
}

static void add_pair(json_t *list, uint64_t first, uint64_t second)
{
	json_array_append_new(list, json_for_count(first));
	json_array_append_new(list, json_for_count(second));
}

/* Pairs of a cache line's number in the range and its weight. */
static json_t *heat_json(const struct view *view, const heat *lines, struct address_range range)
{
	json_t *list = json_array();

	vec_for_range(line, lines, unit_spot(view->main, range.addr),
		      unit_spot(view->main, range.end))
		add_pair(list, (spot_address(view, line->addr) - range.addr) >> LINE_SHIFT,
			 line->count);
	return list;
}

/* The names, and pairs of each one's offset in the range and its size. */
static json_t *spans_json(const struct page *page, struct address_range range)
{
	const struct unit *unit = page->study->view.main;
	json_t *names = json_array(), *places = json_array();

	vec_for_range(routine, &unit->routines, range.addr, range.end) {
		if (routine->role == ROUTINE_PREFIX ||
		    (!shows_code(page, unit) && !routine_has_run(routine)))
			continue;
		json_array_append_new(names, json_for_printable(routine->name));
		add_pair(places, routine->addr - range.addr, routine->size);
	}
	return json_pack("{so so}", "names", names, "places", places);
}

/* Each rewritten function's offset and new size, and those of its cold part from there. */
static json_t *rewritten_json(const struct code_map *map, struct address_range range)
{
	json_t *list = json_array();

	vec_for_range(function, &map->functions, range.addr, range.end) {
		json_t *row = json_array();

		add_pair(row, function->addr - range.addr, function->new_size);
		add_pair(row, function->cold_offset, function->cold_size);
		json_array_append_new(list, row);
	}
	return list;
}

static json_t *map_json(const struct page *page)
{
	struct study *study = page->study;
	const struct view *view = &study->view;
	struct address_range range = mapped_range(view->main);
	AUTO_VEC routine_vec ran = { 0 };
	AUTO_VEC heat lines = { 0 };

	range.addr &= ~(uint64_t)4095;
	range.end = range.addr + MIN(range.end - range.addr, MAP_MAX_BYTES);
	routines_rank(&ran, view, &(struct filter){ 0 });
	heat_add_routines(&lines, &study->annotator.lister, &ran);
	heat_settle(&lines);
	return json_pack(
		"{so so so so so so}", "start", json_for_address(range.addr), "size",
		json_for_count(range.end - range.addr), "functions", spans_json(page, range),
		"heat", heat_json(view, &lines, range), "heat_after",
		study->replayed ? heat_json(view, &study->replay.lines[1], range) : json_null(),
		"rewritten", rewritten_json(&study->replay.map, range));
}

static void put_report(struct page *page)
{
	json_t *report = study_json(page->study, SIZE_MAX);

	/* A page is made to be shared, and the KASLR slide is a secret of the recorded machine. */
	json_object_del(json_object_get(report, "input"), "slide");
	json_object_del(json_object_get(json_object_get(report, "comparison"), "input"), "slide");
	json_object_set_new(report, "map", map_json(page));
	put_json(page, report);
}

static size_t number_of(struct page *page, const char *text)
{
	if (!*text)
		return 0;
	if (!strmap_get(&page->numbers, text)) {
		vec_push(&page->strings, xstrdup(text));
		*strmap_put(&page->numbers, *vec_last(&page->strings)) = page->strings.len;
	}
	return *strmap_get(&page->numbers, text);
}

/* As listingsOf() in code.js reads them, without the zeros at the end. */
static json_t *line_json(struct page *page, const struct listed *line,
			 const struct annotation *annotation)
{
	AUTO_FREE char *notes = annotation_notes(annotation, &page->study->view);
	AUTO_FREE char *place = annotation_place(annotation);
	AUTO_FREE char *inlined = annotation_inlined(annotation, 0);
	bool is_fork = listed_is_fork(line);
	uint64_t fields[] = {
		number_of(page, annotation->label),
		number_of(page, annotation->text),
		number_of(page, place),
		number_of(page, inlined),
		line->starts_block | is_fork << 1 | (line->insn.bytes && !line->origin) << 2,
		line->starts_block ? line->count : 0,
		number_of(page, notes),
		line->taken,
		is_fork ? line->fell : 0,
		line->mispredicts,
		page->study->view.kind == VIEW_SAMPLES ? line->samples : 0,
	};
	size_t length = ARRAY_SIZE(fields);
	json_t *list = json_array();

	while (length && !fields[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		json_array_append_new(list, json_for_count(fields[i]));
	return list;
}

static json_t *listing_json(struct page *page, const struct routine *routine,
			    struct extent_of_code extent, const listing *lines)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	json_t *list = json_array();

	vec_for_each(line, lines) {
		annotator_explain(&page->study->annotator, routine, extent, line, &annotation);
		json_array_append_new(list, line_json(page, line, &annotation));
	}
	return list;
}

/* A line for each function, in the order of the report, and a last one with the strings. */
static void put_code(struct page *page)
{
	struct study *study = page->study;
	struct lister *lister = &study->annotator.lister;
	AUTO_VEC listing before = { 0 };
	AUTO_VEC listing after = { 0 };
	json_t *strings = json_pack("[s]", "");

	for (size_t i = 0; i < MIN(page->top, study->summary.functions.len); i++) {
		const struct routine *routine = study->summary.functions.at[i];
		const struct moved_function *moved =
			replay_find(&study->replay, &study->view, routine);
		json_t *sides = json_array();

		if (!shows_code(page, routine->unit)) {
			put_json(page, sides);
			putc('\n', page->stream);
			continue;
		}
		listing_make(lister, routine, &before);
		json_array_append_new(sides,
				      listing_json(page, routine,
						   (struct extent_of_code){ .size = routine->size },
						   &before));
		if (moved) {
			struct extent_of_code extent = { moved->new_size, moved->cold_offset,
							 moved->cold_size };

			replay_listing(&study->replay, lister, moved, &before, &after);
			json_array_append_new(sides, listing_json(page, routine, extent, &after));
		}
		put_json(page, sides);
		putc('\n', page->stream);
	}
	vec_for_each(string, &page->strings)
		json_array_append_new(strings, json_for_printable(*string));
	put_json(page, strings);
}

static void put_style(struct page *page)
{
	fputs(page_style, page->stream);
}

static void put_script(struct page *page)
{
	fputs(page_script, page->stream);
}

static void fill_template(struct page *page)
{
	static const struct {
		const char *mark;
		void (*put)(struct page *page);
	} slots[] = {
		{ "/*STYLE*/", put_style },
		{ "/*REPORT*/", put_report },
		{ "/*SCRIPT*/", put_script },
		{ "/*CODE*/", put_code },
	};
	const char *rest = page_template;

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		const char *mark = strstr(rest, slots[i].mark);

		fwrite(rest, 1, mark - rest, page->stream);
		slots[i].put(page);
		rest = mark + strlen(slots[i].mark);
	}
	fputs(rest, page->stream);
}

/* With a filter of functions, an object is left out if none of its functions is listed. */
static void withhold_units(struct study *study, const struct filter *filter)
{
	vec_for_each(unit, &study->view.units)
		(*unit)->withheld = filter->functions.len || !unit_passes(filter, *unit);
	vec_for_each(routine, &study->summary.functions)
		study->view.units.at[(*routine)->unit->number]->withheld = false;
}

/*
 * Takes the objects that the filter leaves out from every part of the study. If that is all of
 * them, the empty unit @nothing becomes the main one.
 */
static void narrow_study(struct study *study, const struct filter *filter, struct unit *nothing)
{
	struct view *view = &study->view;
	struct summary *summary = &study->summary;
	size_t kept = 0;

	withhold_units(study, filter);
	vec_for_each(object, &summary->objects)
		if (!object->unit->withheld)
			summary->objects.at[kept++] = *object;
	summary->objects.len = kept;
	if (!view->main->withheld)
		return;

	/* The heading, the map and the cards are of the main object, so another takes its place. */
	view->main = kept ? view->units.at[summary->objects.at->unit->number] : nothing;
	summary->sufficiency = measure_sufficiency(view);
	outcomes_deinit(&study->outcomes);
	replay_deinit(&study->replay);
	study->replayed = false;
}

struct error *study_write_page(struct study *study, const struct filter *filter, size_t top,
			       const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };
	struct page page = { study, filter, top, .stream = NULL };

	TRY(output_open(&output, path, 0666));
	page.stream = output.stream;

	struct unit nothing = { .kind = UNIT_UNKNOWN, .name = WITHHELD_NAME };
	struct unit *main_unit = study->view.main;

	narrow_study(study, filter, &nothing);
	fill_template(&page);
	study->view.main = main_unit;
	strmap_deinit(&page.numbers);
	texts_free(&page.strings);
	return output_commit(&output);
}
