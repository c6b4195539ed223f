// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/report/sources.h"

#include <sys/stat.h>

#include "lib/base/lines.h"

#define SOURCE_MAX_BYTES ((size_t)64 << 20)
#define LINE_MAX_BYTES 200

struct source_line {
	uint64_t number;
	const char *start, *end;
};

struct source_file {
	char *path;
	struct input input;
	VEC(struct source_line) lines; /* those that are not blank */
};

static bool try_open(struct source_file *file, const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
		return false;
	error_free(input_open(&file->input, path, SOURCE_MAX_BYTES));
	for (struct line_reader lines = lines_over(file->input.data, file->input.size, path);
	     lines_next(&lines);)
		vec_push(&file->lines, (struct source_line){ lines.number, lines.at, lines.end });
	return true;
}

/*
 * The tree replaces some leading directories of the recorded path, and it is not known how many. So
 * try each tail of the path below it, the longest first.
 */
static void find(struct source_file *file, const char *tree)
{
	for (const char *tail = file->path; tree && *tail; tail = strchrnul(tail + 1, '/')) {
		AUTO_FREE char *path = xasprintf("%s/%s", tree, tail);

		if (try_open(file, path))
			return;
	}
	try_open(file, file->path);
}

char *sources_line(struct sources *sources, const struct frame *frame)
{
	if (!frame->file || !*frame->file)
		return NULL;

	AUTO_FREE char *path = frame->directory && *frame->file != '/' ?
				       xasprintf("%s/%s", frame->directory, frame->file) :
				       xstrdup(frame->file);

	if (!strmap_get(&sources->index, path)) {
		struct source_file *file = xcalloc(1, sizeof(*file));

		file->path = xstrdup(path);
		find(file, sources->tree);
		*strmap_put(&sources->index, file->path) = sources->files.len;
		vec_push(&sources->files, file);
	}

	const struct source_file *file = sources->files.at[*strmap_get(&sources->index, path)];
	const struct source_line *line = vec_find(&file->lines, (uint64_t)frame->line);
	char *text =
		line ? xstrndup(line->start, MIN(line->end - line->start, LINE_MAX_BYTES)) : NULL;

	for (char *tab = text; tab && (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return text;
}

void sources_deinit(struct sources *sources)
{
	vec_for_each(file, &sources->files) {
		free((*file)->path);
		input_close(&(*file)->input);
		vec_free(&(*file)->lines);
		free(*file);
	}
	vec_free(&sources->files);
	strmap_deinit(&sources->index);
}
