// SPDX-License-Identifier: GPL-2.0-or-later
#include <unistd.h>

#include "kprof/cli/report_args.h"
#include "kprof/report/annotator.h"
#include "kprof/report/sources.h"

#define DEFAULT_TOP 5
/* A block is coloured by its count, as a percentage of that of the function's hottest block. */
#define HOT_PERCENT 50
#define WARM_PERCENT 5

static const char help[] =
	"usage: kprof annotate [BINARY [FUNCTION...]] (-p RECORDING | --profile FILE) [OPTION...]\n\n"
	"Disassembles the hottest functions, or the named ones, with how often each block ran and\n"
	"each branch was taken. Marks the sites that the kernel patches, and with DWARF shows source\n"
	"lines and inlined frames.\n\n" REPORT_INPUTS_HELP
	"      --top N               the N hottest (default: 5, or all that are named); 0 is all\n"
	"  -f, --function PATTERN    a function to show, such as 'tcp_*' (repeatable)\n"
	"      --source DIR          the source tree, if it is not where it was compiled\n"
	"      --color WHEN          always, never, or auto: on a terminal, unless NO_COLOR is set\n" REPORT_OPTIONS_HELP;

enum {
	OPTION_SOURCE = REPORT_OPTIONS_END,
	OPTION_COLOR,
};

static const struct option options[] = {
	REPORT_OPTIONS,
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

struct annotate_cmd {
	struct report_args args;
	bool color;
	struct profile_view view;
	struct annotator annotator;
	struct sources sources;
	disasm lines;
	struct annotation annotation;
};

static void annotate_cmd_deinit(struct annotate_cmd *cmd)
{
	annotation_deinit(&cmd->annotation);
	vec_free(&cmd->lines);
	sources_deinit(&cmd->sources);
	annotator_deinit(&cmd->annotator);
	profile_view_deinit(&cmd->view);
	report_args_deinit(&cmd->args);
}

static bool terminal_wants_color(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

static struct error *parse(struct annotate_cmd *cmd, int argc, char **argv)
{
	const char *when = "auto";

	for (int option;
	     (option = getopt_long(argc, argv, REPORT_SHORT_OPTIONS, options, NULL)) != -1;) {
		if (option == OPTION_SOURCE)
			cmd->sources.tree = optarg;
		else if (option == OPTION_COLOR)
			when = optarg;
		else
			TRY(report_args_option(&cmd->args, argv, option));
	}
	if (strcmp(when, "auto") != 0 && strcmp(when, "always") != 0 && strcmp(when, "never") != 0)
		return cli_usage_error(argv, "--color: '%s' is not always, never or auto", when);
	if (cmd->sources.tree && access(cmd->sources.tree, X_OK) != 0)
		return error_errno("--source: %s: cannot open", cmd->sources.tree);
	cmd->color =
		strcmp(when, "auto") == 0 ? terminal_wants_color() : strcmp(when, "always") == 0;
	return report_args_finish(&cmd->args, argc, argv, 1);
}

/* Prints part of a line. Control characters in it are escaped, since names come from the input. */
PRINTF(3, 4)
static void put(const struct annotate_cmd *cmd, const char *color, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	AUTO_FREE char *text = xvasprintf(format, args);
	va_end(args);

	AUTO_FREE char *safe = text_printable(text);

	if (cmd->color && *color)
		printf("\033[%sm%s\033[0m", color, safe);
	else
		fputs(safe, stdout);
}

static int counts_width(const struct profile_view *view)
{
	return view->kind == COUNTS_SAMPLES ? 21 : 26;
}

static void print_heading(const struct annotate_cmd *cmd, const struct hist_entry *entry)
{
	const struct profile_view *view = &cmd->view;

	put(cmd, BOLD, "%s", entry->symbol->name);
	put(cmd, PLAIN, " in %s: %.2f%%, %" PRIu64 " %s", entry->dso->name,
	    percent(entry->count, view->total), entry->count, profile_view_noun(view));
	if (view->kind != COUNTS_SAMPLES)
		put(cmd, PLAIN, ", %" PRIu64 " calls", entry->calls);
	if (hist_entry_has_code(entry))
		put(cmd, PLAIN, "; %" PRIu64 " bytes at 0x%" PRIx64, entry->symbol->size,
		    entry->symbol->addr);
	else
		put(cmd, PLAIN, "; there is no x86-64 code for it, so only offsets are shown");
	putchar('\n');
	put(cmd, FAINT, "%s",
	    view->kind == COUNTS_SAMPLES ? "     block    samples" : "     block   taken mispred");
	putchar('\n');
}

static void print_source(struct annotate_cmd *cmd, const char *lead, const char *location,
			 const struct frame *frame)
{
	AUTO_FREE char *text = sources_line(&cmd->sources, frame);

	printf("%*s", counts_width(&cmd->view) + 2, "");
	put(cmd, CYAN, "%s%s", lead, location);
	if (text && *text)
		put(cmd, FAINT, "  %s", text);
	putchar('\n');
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

/* Prints the source lines that differ from @shown, which has those of the previous instruction. */
static void print_sources(struct annotate_cmd *cmd, frame_vec *shown)
{
	const frame_vec *frames = &cmd->annotation.frames;
	size_t common = common_frames(frames, shown);

	if (!frames->len || (common == frames->len && common == shown->len))
		return;

	size_t first_new = MIN(common, frames->len - 1);
	AUTO_FREE char *location = annotation_location(&cmd->annotation);
	AUTO_FREE char *inlined = annotation_inlined(&cmd->annotation, MAX(first_new, 1) - 1);

	if (!first_new)
		print_source(cmd, "", location, frames->at);
	if (frames->len > 1)
		print_source(cmd, "  inlined ", inlined, vec_last(frames));
	shown->len = 0;
	vec_append(shown, frames->at, frames->len);
}

static char *counts_text(const struct profile_view *view, const struct disasm_line *line)
{
	char block[24] = "", samples[24] = "", taken[16] = "", missed[16] = "";

	if (line->starts_block)
		snprintf(block, sizeof(block), "%" PRIu64, line->count);
	if (line->samples)
		snprintf(samples, sizeof(samples), "%" PRIu64, line->samples);
	if (view->kind == COUNTS_SAMPLES)
		return xasprintf("%10s %10s", block, samples);
	if (disasm_line_is_conditional(line) && line->taken + line->fell_through)
		snprintf(taken, sizeof(taken), "%.1f%%",
			 percent(line->taken, line->taken + line->fell_through));
	if (line->mispredicts)
		snprintf(missed, sizeof(missed), "%.1f%%", percent(line->mispredicts, line->taken));
	return xasprintf("%10s %7s %7s", block, taken, missed);
}

static void print_line(const struct annotate_cmd *cmd, const struct disasm_line *line,
		       uint64_t hottest)
{
	const struct annotation *annotation = &cmd->annotation;
	AUTO_FREE char *counts = counts_text(&cmd->view, line);
	AUTO_FREE char *notes = annotation_notes(annotation, &cmd->view);
	double heat = percent(line->count, hottest);
	const char *color = heat >= HOT_PERCENT ? RED : heat >= WARM_PERCENT ? YELLOW : PLAIN;

	put(cmd, line->count ? color : FAINT, "%s  %7s", counts, annotation->label);
	if (*annotation->text)
		put(cmd, line->count ? PLAIN : FAINT, "  %-*s", *notes ? 36 : 0, annotation->text);
	if (*notes)
		put(cmd, MAGENTA, "  %s", notes);
	putchar('\n');
}

static void print_function(struct annotate_cmd *cmd, const struct hist_entry *entry)
{
	AUTO_VEC frame_vec shown = { 0 };
	uint64_t hottest = 0;

	print_heading(cmd, entry);
	vec_for_each(line, &cmd->lines)
		hottest = MAX(hottest, line->count);
	vec_for_each(line, &cmd->lines) {
		annotate_line(&cmd->annotator, entry, NULL, line, &cmd->annotation);
		if (line->starts_block && line->insn.bytes && line != cmd->lines.at)
			putchar('\n');
		print_sources(cmd, &shown);
		print_line(cmd, line, hottest);
	}
}

static json_t *line_json(const struct annotate_cmd *cmd, const struct disasm_line *line)
{
	const struct annotation *annotation = &cmd->annotation;
	json_t *frames = json_array(), *targets = json_array(), *marks = json_array();

	vec_for_each(frame, &annotation->frames)
		json_array_append_new(frames, json_pack("{so so si}", "function",
							json_for_printable(frame->function), "file",
							json_for_printable(frame->file), "line",
							frame->line));
	vec_for_each(target, &annotation->targets) {
		AUTO_FREE char *name = dso_addr_describe(&cmd->view, target->to);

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
		disasm_line_is_conditional(line) ? json_for_count(line->fell_through) : json_null(),
		"mispredicts", json_for_count(line->mispredicts), "marks", marks, "targets",
		targets, "frames", frames);
}

static json_t *function_json(struct annotate_cmd *cmd, const struct hist_entry *entry)
{
	json_t *lines = json_array();

	vec_for_each(line, &cmd->lines) {
		annotate_line(&cmd->annotator, entry, NULL, line, &cmd->annotation);
		json_array_append_new(lines, line_json(cmd, line));
	}
	return json_pack("{so so so so sb so}", "name", json_for_printable(entry->symbol->name),
			 "object", json_for_printable(entry->dso->name), "address",
			 json_for_address(entry->symbol->addr), "count",
			 json_for_count(entry->count), "has_code", hist_entry_has_code(entry),
			 "instructions", lines);
}

static struct error *choose(const struct annotate_cmd *cmd, hist_entry_vec *chosen)
{
	const struct report_args *args = &cmd->args;
	bool named = args->filter.functions.len;

	hist_entries_choose(chosen, &cmd->view, &args->filter);
	chosen->len = MIN(chosen->len, report_args_top(args, named ? SIZE_MAX : DEFAULT_TOP));
	if (chosen->len)
		return NULL;
	return error_remedy(error_refused("%s: none of its %s is in a known function",
					  cmd->view.path, profile_view_noun(&cmd->view)),
			    "`kprof report` says why");
}

static struct error *run(int argc, char **argv)
{
	CLEANUP(annotate_cmd_deinit) struct annotate_cmd cmd = { 0 };
	AUTO_VEC hist_entry_vec chosen = { 0 };

	TRY(parse(&cmd, argc, argv));
	TRY(report_args_open(&cmd.args, 0, &cmd.view));
	TRY(choose(&cmd, &chosen));
	TRY(annotator_init(&cmd.annotator, &cmd.view));

	json_t *functions = cmd.args.json ? json_array() : NULL;
	size_t warnings = cmd.view.warnings.len;

	vec_for_each(entry, &chosen) {
		disasm_with_counts(&cmd.view, *entry, &cmd.lines);
		if (functions) {
			json_array_append_new(functions, function_json(&cmd, *entry));
			continue;
		}
		if (entry != chosen.at)
			putchar('\n');
		print_function(&cmd, *entry);
	}
	report_print_warnings(&cmd.view, warnings);
	if (functions)
		cli_print_json(json_pack("{ss so}", "kind", profile_view_noun(&cmd.view),
					 "functions", functions));
	return NULL;
}

const struct command annotate_command = {
	"annotate", "disassemble functions, with their counts and source lines", help, run
};
