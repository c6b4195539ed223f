// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the HTML page: a template, with the data as JSON in script elements that never run. */
#include "kprof/report/annotator.h"
#include "kprof/report/report.h"
#include "lib/base/output.h"

#define MAP_MAX_BYTES ((uint64_t)1 << 31)
#define JSON_FLAGS (JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6))

/* The files in page/ are built into kprof, so that it needs no other file at run time. */
#define PAGE_FILE(name) ".incbin \"kprof/report/page/" name "\"\n"
#define EMBED_TEXT(symbol, files)                                                \
	__asm__(".pushsection .rodata\n.globl " #symbol "\n" #symbol ":\n" files \
		".byte 0\n.popsection")

extern const char page_template[], page_style[], page_script[];

EMBED_TEXT(page_template, PAGE_FILE("page.html"));
EMBED_TEXT(page_style, PAGE_FILE("page.css"));
EMBED_TEXT(page_script,
	   PAGE_FILE("common.js") PAGE_FILE("address-bar.js") PAGE_FILE("heatmap.js")
		   PAGE_FILE("code.js") PAGE_FILE("functions.js") PAGE_FILE("page.js"));

struct page_writer {
	struct report *report;
	const struct report_filter *filter;
	size_t top;
	FILE *stream;
	struct annotator annotator;
	hist_entry_vec other_functions; /* of the second input */
	struct strmap numbers;
	text_vec strings; /* of the code; a line refers to each by its index plus 1 */
};

/* Only "<" can end a script element or change how the browser finds its end, so it is escaped. */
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

static void put_json(struct page_writer *page, json_t *value)
{
	json_dump_callback(value, put_escaped, page->stream, JSON_FLAGS);
	json_decref(value);
}

/* A user program's code may be private, so it is shown only if BINARY or --object names it. */
static bool shows_code(const struct page_writer *page, const struct dso *dso)
{
	return dso->kind != DSO_USER || !dso->recorded || page->filter->objects.len;
}

/*
 * The addresses that the heat map covers: a kernel's text without its init code, or all the code of
 * any other dso.
 */
static struct range heat_map_range(const struct dso *dso)
{
	const struct section *text = image_section(&dso->object.image, ".text");
	struct range range = { dso->base, dso->base };

	if (dso->kind == DSO_KERNEL && text)
		return (struct range){ text->addr, text->addr + text->size };
	vec_for_each(entry, &dso->entries) {
		if (entry == dso->entries.at)
			range.addr = entry->symbol->addr;
		if (dso->kind == DSO_KERNEL && strcmp(entry->symbol->name, "_etext") == 0)
			break;
		range.end = entry->symbol->addr + entry->symbol->size;
	}
	return range;
}

static void add_pair(json_t *list, uint64_t first, uint64_t second)
{
	json_array_append_new(list, json_for_count(first));
	json_array_append_new(list, json_for_count(second));
}

/* A flat list of triples: a cache line's number within @range, a weight, and the function's offset.
 */
static json_t *heat_json(const struct profile_view *view, const heat_share_vec *shares,
			 struct range range)
{
	json_t *list = json_array();

	vec_for_each(share, shares) {
		uint64_t addr = dso_addr_unpack(view, share->addr);

		if (dso_at(view, share->addr) != view->main || !range_holds(range, addr))
			continue;
		add_pair(list, (addr - range.addr) >> LINE_SHIFT, share->count);
		json_array_append_new(list,
				      json_integer((json_int_t)(share->function - range.addr)));
	}
	return list;
}

static bool is_on_map(const struct page_writer *page, const struct hist_entry *entry,
		      struct range range)
{
	return range_holds(range, entry->symbol->addr) && entry->role != SYMBOL_PREFIX &&
	       (shows_code(page, entry->dso) || hist_entry_has_run(entry));
}

/* The functions' names, and a flat list of pairs: each one's offset within @range, and its size. */
static json_t *symbols_json(const struct page_writer *page, struct range range)
{
	const struct dso *dso = page->report->view.main;
	json_t *names = json_array(), *bounds = json_array();

	vec_for_each(entry, &dso->entries) {
		if (!is_on_map(page, entry, range))
			continue;
		json_array_append_new(names, json_for_printable(entry->symbol->name));
		add_pair(bounds, entry->symbol->addr - range.addr, entry->symbol->size);
	}
	return json_pack("{so so}", "names", names, "places", bounds);
}

/*
 * For each function of symbols_json(), in its order: its new offset within @range, its new size,
 * and its cold part's offset and size.
 */
static json_t *new_places_json(const struct page_writer *page, struct range range)
{
	const struct addr_map *map = &page->report->translation.object.map;
	json_t *list = json_array();

	vec_for_each(entry, &page->report->view.main->entries) {
		const struct moved_func *moved = vec_find(&map->funcs, entry->symbol->addr);

		if (!is_on_map(page, entry, range))
			continue;
		add_pair(list, addr_map_to_new(map, entry->symbol->addr) - range.addr,
			 moved ? range_size(moved->hot) : entry->symbol->size);
		add_pair(list, moved && moved->cold.addr ? moved->cold.addr - range.addr : 0,
			 moved ? range_size(moved->cold) : 0);
	}
	return list;
}

static json_t *map_json(const struct page_writer *page)
{
	struct report *report = page->report;
	const struct profile_view *view = &report->view;
	struct range range = heat_map_range(view->main);
	AUTO_VEC hist_entry_vec ran = { 0 };
	AUTO_VEC heat lines = { 0 };
	AUTO_VEC heat_share_vec shares = { 0 };

	const struct section *new_text = image_section(&report->translation.object.image, ".text");

	/* The text grows if hot code is packed before the link. */
	if (new_text && new_text->addr == range.addr)
		range.end = MAX(range.end, new_text->addr + new_text->size);
	range.addr &= ~(uint64_t)4095;
	range.end = range.addr + MIN(range.end - range.addr, MAP_MAX_BYTES);
	hist_entries_rank(&ran, view, &(struct report_filter){ 0 });
	vec_for_each(entry, &ran) {
		heat_add_entries(&lines, view, &(hist_entry_vec){ entry, 1, 1 });
		heat_take_shares(&shares, &lines, *entry);
	}
	return json_pack(
		"{so so so so so so}", "start", json_for_address(range.addr), "size",
		json_for_count(range.end - range.addr), "functions", symbols_json(page, range),
		"heat", heat_json(view, &shares, range), "heat_after",
		report->translated ? heat_json(view, &report->translation.shares_after, range) :
				     json_null(),
		"places_after", report->translated ? new_places_json(page, range) : json_null());
}

static json_t *patterns_json(const pattern_vec *patterns)
{
	json_t *list = json_array();

	vec_for_each(pattern, patterns)
		json_array_append_new(list, json_for_printable(*pattern));
	return list;
}

static void put_report(struct page_writer *page)
{
	json_t *report = report_json(page->report, SIZE_MAX);

	/* A page is made to be shared, and the KASLR slide is a secret of the recorded machine. */
	json_object_del(json_object_get(report, "input"), "slide");
	json_object_del(json_object_get(json_object_get(report, "comparison"), "input"), "slide");
	json_object_set_new(report, "map", map_json(page));
	json_object_set_new(report, "filter",
			    json_pack("{so so}", "objects", patterns_json(&page->filter->objects),
				      "functions", patterns_json(&page->filter->functions)));
	json_object_set_new(report, "other_functions",
			    report_functions_json(page->report, &page->report->other,
						  &page->other_functions, SIZE_MAX));
	put_json(page, report);
}

static size_t number_of(struct page_writer *page, const char *text)
{
	if (!*text)
		return 0;
	if (!strmap_get(&page->numbers, text)) {
		vec_push(&page->strings, xstrdup(text));
		*strmap_put(&page->numbers, *vec_last(&page->strings)) = page->strings.len;
	}
	return *strmap_get(&page->numbers, text);
}

/*
 * One instruction as the array that disassembliesOf() in code.js reads. Trailing zeros are left
 * out.
 */
static json_t *line_json(struct page_writer *page, const struct disasm_line *line,
			 const struct annotation *annotation)
{
	AUTO_FREE char *notes = annotation_notes(annotation, page->annotator.view);
	AUTO_FREE char *location = annotation_location(annotation);
	AUTO_FREE char *inlined = annotation_inlined(annotation, 0);
	bool is_conditional = disasm_line_is_conditional(line);
	uint64_t fields[] = {
		number_of(page, annotation->label),
		number_of(page, annotation->text),
		number_of(page, location),
		number_of(page, inlined),
		line->starts_block | is_conditional << 1 | (line->insn.bytes && !line->origin) << 2,
		line->starts_block ? line->count : 0,
		number_of(page, notes),
		line->taken,
		is_conditional ? line->fell_through : 0,
		line->mispredicts,
		page->annotator.view->kind == COUNTS_SAMPLES ? line->samples : 0,
	};
	size_t length = ARRAY_SIZE(fields);
	json_t *list = json_array();

	while (length && !fields[length - 1])
		length--;
	for (size_t i = 0; i < length; i++)
		json_array_append_new(list, json_for_count(fields[i]));
	return list;
}

static json_t *disasm_json(struct page_writer *page, const struct hist_entry *entry,
			   const struct moved_func *moved, const disasm *lines)
{
	CLEANUP(annotation_deinit) struct annotation annotation = { 0 };
	json_t *list = json_array();

	vec_for_each(line, lines) {
		annotate_line(&page->annotator, entry, moved, line, &annotation);
		json_array_append_new(list, line_json(page, line, &annotation));
	}
	return list;
}

static json_t *sides_json(struct page_writer *page, const struct hist_entry *entry)
{
	const struct profile_view *view = page->annotator.view;
	const struct translation *translation = &page->report->translation;
	const struct moved_func *moved = translation_find(translation, &page->report->view, entry);
	AUTO_VEC disasm before = { 0 };
	AUTO_VEC disasm after = { 0 };
	json_t *sides = json_array();

	disasm_with_counts(view, entry, &before);
	json_array_append_new(sides, disasm_json(page, entry, NULL, &before));
	if (moved) {
		translation_disasm(translation, view, moved, &before, &after);
		json_array_append_new(sides, disasm_json(page, entry, moved, &after));
	}
	return sides;
}

static void put_functions(struct page_writer *page, struct profile_view *view,
			  const hist_entry_vec *functions)
{
	page->annotator.view = view;
	for (size_t i = 0; i < functions->len; i++) {
		if (i < page->top && shows_code(page, functions->at[i]->dso))
			put_json(page, sides_json(page, functions->at[i]));
		putc('\n', page->stream);
	}
}

/*
 * Writes one line for each function of each input, in the order of the report, and a last line with
 * the strings. A line is JSON, or empty. The page then parses only the function that is opened.
 */
static void put_code(struct page_writer *page)
{
	struct report *report = page->report;
	json_t *strings = json_pack("[s]", "");

	page->annotator.map = &report->translation.object.map;
	put_functions(page, &report->view, &report->summary.functions);
	put_functions(page, &report->other, &page->other_functions);
	vec_for_each(string, &page->strings)
		json_array_append_new(strings, json_for_printable(*string));
	put_json(page, strings);
}

/* Copies the template from @rest up to the next @marker, and returns what follows the marker. */
static const char *put_template(struct page_writer *page, const char *rest, const char *marker)
{
	const char *found = strstr(rest, marker);

	fwrite(rest, 1, found - rest, page->stream);
	return found + strlen(marker);
}

static void fill_template(struct page_writer *page)
{
	const char *rest = put_template(page, page_template, "/*STYLE*/");

	fputs(page_style, page->stream);
	rest = put_template(page, rest, "/*REPORT*/");
	put_report(page);
	rest = put_template(page, rest, "/*SCRIPT*/");
	fputs(page_script, page->stream);
	rest = put_template(page, rest, "/*CODE*/");
	put_code(page);
	fputs(rest, page->stream);
}

/* A filter that names functions also leaves out each object in which none of them ran. */
static void mark_filtered_out(struct profile_view *view, const struct report_filter *filter)
{
	AUTO_VEC hist_entry_vec shown = { 0 };

	vec_for_each(dso, &view->dsos)
		(*dso)->filtered_out = filter->functions.len || !dso_passes(filter, *dso);
	hist_entries_rank(&shown, view, filter);
	vec_for_each(entry, &shown)
		(*entry)->dso->filtered_out = false;
}

/* Removes the objects that the filter leaves out from every part of the report. */
static void apply_filter(struct report *report, const struct report_filter *filter)
{
	struct profile_view *view = &report->view;
	struct report_summary *summary = &report->summary;
	size_t kept = 0;

	mark_filtered_out(view, filter);
	mark_filtered_out(&report->other, filter);
	vec_for_each(object, &summary->objects)
		if (!object->dso->filtered_out)
			summary->objects.at[kept++] = *object;
	summary->objects.len = kept;
	if (!view->main->filtered_out)
		return;

	/*
	 * The heading, the heat map and the cards describe the main dso. The hottest remaining one
	 * takes that role, or an empty one if none remains.
	 */
	view->main =
		kept ? view->dsos.at[summary->objects.at->dso->number] :
		       profile_view_add_dso(view, dso_create(DSO_UNKNOWN, FILTERED_OUT_NAME, NULL));
	summary->density = profile_density_of(view);
	status_table_deinit(&report->statuses);
	translation_deinit(&report->translation);
	report->translated = false;
}

static void page_writer_deinit(struct page_writer *page)
{
	annotator_deinit(&page->annotator);
	vec_free(&page->other_functions);
	strmap_deinit(&page->numbers);
	texts_free(&page->strings);
}

struct error *report_write_page(struct report *report, const struct report_filter *filter,
				size_t top, const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };
	CLEANUP(page_writer_deinit)
	struct page_writer page = { report, filter, top, .stream = NULL };

	TRY(annotator_init(&page.annotator, &report->view));
	TRY(output_open(&output, path, 0666));
	page.stream = output.stream;
	apply_filter(report, filter);
	hist_entries_rank(&page.other_functions, &report->other, filter);
	fill_template(&page);
	return output_commit(&output);
}
