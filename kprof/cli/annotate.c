// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "kprof/cli/views.h"
#include "kprof/report/annotator.h"
#include "kprof/report/sources.h"

#define DEFAULT_TOP 5
/* Percentages of the count of the function's hottest block. */
#define HOT_PERCENT 50
#define WARM_PERCENT 5

static const char help[] =
	"usage: kprof annotate [BINARY [FUNCTION...]] (-p RECORDING | --profile FILE) [OPTION...]\n\n"
	"Disassembles the hottest functions, or the named ones, with how often each block ran and\n"
	"each branch was taken. Marks the sites that the kernel patches, and with DWARF shows source\n"
	"lines and inlined frames.\n\n" VIEW_INPUTS_HELP
	"      --top N               the N hottest (default: 5, or all that are named); 0 is all\n"
	"  -f, --function PATTERN    a function to show, such as 'tcp_*' (repeatable)\n"
	"      --source DIR          the source tree, if it is not where it was compiled\n"
	"      --color WHEN          always, never, or auto: on a terminal, unless NO_COLOR is set\n" VIEW_OPTIONS_HELP;

enum {
	OPTION_SOURCE = VIEW_OPTIONS_END,
	OPTION_COLOR,
};

static const struct option options[] = {
	VIEW_OPTIONS,
	{ "source", required_argument, NULL, OPTION_SOURCE },
	{ "color", required_argument, NULL, OPTION_COLOR },
	{ 0 },
};

#define PLAIN ""
#define BOLD "1"
#define FAINT "2"
#define RED "31"
#define YELLOW "33"
#define MAGENTA "35"
#define CYAN "36"

struct job {
	struct view_request request;
	bool color;
	struct view view;
	struct annotator annotator;
	struct sources sources;
	listing lines;
	struct annotation annotation;
};

static void job_deinit(struct job *job)
{
	annotation_deinit(&job->annotation);
	vec_free(&job->lines);
	sources_deinit(&job->sources);
	annotator_deinit(&job->annotator);
	view_deinit(&job->view);
	view_request_deinit(&job->request);
}

static bool terminal_wants_color(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static struct error *parse(struct job *job, int argc, char **argv)
{
	const char *when = "auto";

	for (int option;
	     (option = getopt_long(argc, argv, VIEW_SHORT_OPTIONS, options, NULL)) != -1;) {
		if (option == OPTION_SOURCE)
			job->sources.tree = optarg;
		else if (option == OPTION_COLOR)
			when = optarg;
		else
			TRY(view_request_option(&job->request, argv, option));
	}
	if (strcmp(when, "auto") != 0 && strcmp(when, "always") != 0 && strcmp(when, "never") != 0)
		return cli_usage_error(argv, "--color: '%s' is not always, never or auto", when);
	if (job->sources.tree && access(job->sources.tree, X_OK) != 0)
		return error_errno("--source: %s: cannot open", job->sources.tree);
	job->color =
		strcmp(when, "auto") == 0 ? terminal_wants_color() : strcmp(when, "always") == 0;
	return view_request_finish(&job->request, argc, argv, 1);
}

/* Prints part of a line. Only the colour may be an escape sequence. */
PRINTF(3, 4) static void put(const struct job *job, const char *color, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *safe = text_printable(text);

	if (job->color && *color)
		printf("\033[%sm%s\033[0m", color, safe);
	else
		fputs(safe, stdout);
}

static int counts_width(const struct view *view)
{
	return view->kind == VIEW_SAMPLES ? 21 : 26;
}

static void print_heading(const struct job *job, const struct routine *routine)
{
	const struct view *view = &job->view;

	put(job, BOLD, "%s", routine->name);
	put(job, PLAIN, " in %s: %.2f%%, %" PRIu64 " %s", routine->unit->name,
	    percent(routine->count, view->total), routine->count, view_noun(view));
	if (view->kind != VIEW_SAMPLES)
		put(job, PLAIN, ", %" PRIu64 " calls", routine->calls);
	if (routine_code(routine))
		put(job, PLAIN, "; %" PRIu64 " bytes at 0x%" PRIx64, routine->size, routine->addr);
	else
		put(job, PLAIN, "; there is no x86-64 code for it, so only offsets are shown");
	putchar('\n');
	put(job, FAINT, "%s",
	    view->kind == VIEW_SAMPLES ? "     block    samples" : "     block   taken mispred");
	putchar('\n');
}

static void print_source(struct job *job, const char *lead, const char *place,
			 const struct frame *frame)
{
	AUTO_FREE char *text = sources_line(&job->sources, frame);

	printf("%*s", counts_width(&job->view) + 2, "");
	put(job, CYAN, "%s%s", lead, place);
	if (text && *text)
		put(job, FAINT, "  %s", text);
	putchar('\n');
}

static bool same_text(const char *a, const char *b)
{
	return a == b || (a && b && strcmp(a, b) == 0);
}

static size_t common_frames(const frame_vec *a, const frame_vec *b)
{
	size_t count = 0;

	while (count < MIN(a->len, b->len) && a->at[count].line == b->at[count].line &&
	       same_text(a->at[count].file, b->at[count].file) &&
	       same_text(a->at[count].function, b->at[count].function))
		count++;
	return count;
}

/* Prints what differs from @shown, the frames of the instruction before. */
static void print_sources(struct job *job, frame_vec *shown)
{
	const frame_vec *frames = &job->annotation.frames;
	size_t common = common_frames(frames, shown);

	if (!frames->len || (common == frames->len && common == shown->len))
		return;

	size_t first_new = MIN(common, frames->len - 1);
	AUTO_FREE char *place = annotation_place(&job->annotation);
	AUTO_FREE char *inlined = annotation_inlined(&job->annotation, MAX(first_new, 1) - 1);

	if (!first_new)
		print_source(job, "", place, frames->at);
	if (frames->len > 1)
		print_source(job, "  inlined ", inlined, vec_last(frames));
	shown->len = 0;
	vec_append(shown, frames->at, frames->len);
}

static char *counts_text(const struct view *view, const struct listed *line)
{
	char block[24] = "", samples[24] = "", taken[16] = "", missed[16] = "";

	if (line->starts_block)
		snprintf(block, sizeof(block), "%" PRIu64, line->count);
	if (line->samples)
		snprintf(samples, sizeof(samples), "%" PRIu64, line->samples);
	if (view->kind == VIEW_SAMPLES)
		return xasprintf("%10s %10s", block, samples);
	if (listed_is_fork(line) && line->taken + line->fell)
		snprintf(taken, sizeof(taken), "%.1f%%",
			 percent(line->taken, line->taken + line->fell));
	if (line->mispredicts)
		snprintf(missed, sizeof(missed), "%.1f%%", percent(line->mispredicts, line->taken));
	return xasprintf("%10s %7s %7s", block, taken, missed);
}

static void print_line(const struct job *job, const struct listed *line, uint64_t hottest)
{
	const struct annotation *annotation = &job->annotation;
	AUTO_FREE char *counts = counts_text(&job->view, line);
	AUTO_FREE char *notes = annotation_notes(annotation, &job->view);
	double heat = percent(line->count, hottest);
	const char *color = heat >= HOT_PERCENT ? RED : heat >= WARM_PERCENT ? YELLOW : PLAIN;

	put(job, line->count ? color : FAINT, "%s  %7s", counts, annotation->label);
	if (*annotation->text)
		put(job, line->count ? PLAIN : FAINT, "  %-*s", *notes ? 36 : 0, annotation->text);
	if (*notes)
		put(job, MAGENTA, "  %s", notes);
	putchar('\n');
}

static void explain(struct job *job, const struct routine *routine, const struct listed *line)
{
	annotator_explain(&job->annotator, routine,
			  (struct extent_of_code){ .size = routine->size }, line, &job->annotation);
}

static void print_function(struct job *job, const struct routine *routine)
{
	AUTO_VEC frame_vec shown = { 0 };
	uint64_t hottest = 0;

	print_heading(job, routine);
	vec_for_each(line, &job->lines)
		hottest = MAX(hottest, line->count);
	vec_for_each(line, &job->lines) {
		explain(job, routine, line);
		if (line->starts_block && line->insn.bytes && line != job->lines.at)
			putchar('\n');
		print_sources(job, &shown);
		print_line(job, line, hottest);
	}
}

static json_t *line_json(const struct job *job, const struct listed *line)
{
	const struct annotation *annotation = &job->annotation;
	json_t *frames = json_array(), *targets = json_array(), *marks = json_array();

	vec_for_each(frame, &annotation->frames)
		json_array_append_new(frames, json_pack("{so so si}", "function",
							json_for_printable(frame->function), "file",
							json_for_printable(frame->file), "line",
							frame->line));
	vec_for_each(target, &annotation->targets) {
		AUTO_FREE char *name = spot_describe(&job->view, target->to);

		json_array_append_new(targets,
				      json_pack("{so so}", "name", json_for_printable(name),
						"count", json_for_count(target->count)));
	}
	vec_for_each(mark, &annotation->marks)
		json_array_append_new(marks, json_for_printable(*mark));
	return json_pack(
		"{so so sb so so so so so so so so}", "address", json_for_address(line->insn.addr),
		"text", json_for_printable(annotation->text), "starts_block", line->starts_block,
		"block_count", json_for_count(line->count), "samples",
		json_for_count(line->samples), "taken", json_for_count(line->taken), "not_taken",
		listed_is_fork(line) ? json_for_count(line->fell) : json_null(), "mispredicts",
		json_for_count(line->mispredicts), "marks", marks, "targets", targets, "frames",
		frames);
}

static json_t *function_json(struct job *job, const struct routine *routine)
{
	json_t *lines = json_array();

	vec_for_each(line, &job->lines) {
		explain(job, routine, line);
		json_array_append_new(lines, line_json(job, line));
	}
	return json_pack("{so so so so sb so}", "name", json_for_printable(routine->name), "object",
			 json_for_printable(routine->unit->name), "address",
			 json_for_address(routine->addr), "count", json_for_count(routine->count),
			 "has_code", routine_code(routine) != NULL, "instructions", lines);
}

static struct error *choose(const struct job *job, routine_vec *chosen)
{
	const struct view_request *request = &job->request;
	bool named = request->filter.functions.len;

	routines_choose(chosen, &job->view, &request->filter);
	chosen->len = MIN(chosen->len, view_request_top(request, named ? SIZE_MAX : DEFAULT_TOP));
	if (chosen->len)
		return NULL;
	return error_remedy(error_refused("%s: none of its %s is in a known function",
					  job->view.path, view_noun(&job->view)),
			    "`kprof report` says why");
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(job_deinit) struct job job = { 0 };
	AUTO_VEC routine_vec chosen = { 0 };

	TRY(parse(&job, argc, argv));
	TRY(view_request_open(&job.request, 0, &job.view));
	TRY(choose(&job, &chosen));
	TRY(annotator_init(&job.annotator, &job.view));

	json_t *functions = job.request.json ? json_array() : NULL;
	size_t warnings = job.view.warnings.len;

	vec_for_each(routine, &chosen) {
		listing_make(&job.annotator.lister, *routine, &job.lines);
		if (functions) {
			json_array_append_new(functions, function_json(&job, *routine));
			continue;
		}
		if (routine != chosen.at)
			putchar('\n');
		print_function(&job, *routine);
	}
	view_flush_warnings(&job.view, &warnings);
	if (functions)
		cli_print_json(
			json_pack("{ss so}", "kind", view_noun(&job.view), "functions", functions));
	return NULL;
}

const struct command annotate_command = {
	"annotate", "disassemble functions, with their counts and source lines", help, run
};
