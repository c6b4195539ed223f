// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/protect.h"

#include <unistd.h>

#include "lib/base/output.h"
#include "lib/base/path.h"

#define REMEDY "give the output another name"

/* A file that an output is going to replace. */
struct old_file {
	struct stat status;
	bool was_read;
};

static VEC(struct old_file) old_files;

void file_set_input(struct file_set *files, const char *path)
{
	if (path)
		vec_push(&files->inputs, xstrdup(path));
}

void file_set_output(struct file_set *files, const char *path)
{
	if (path)
		vec_push(&files->outputs, xstrdup(path));
}

void file_set_deinit(struct file_set *files)
{
	texts_free(&files->inputs);
	texts_free(&files->outputs);
}

static bool is_dash(const char *output)
{
	return strcmp(output, "-") == 0;
}

static const char *label_of(const char *output)
{
	return is_dash(output) ? "standard output" : output;
}

static const char *file_of(const char *output)
{
	return is_dash(output) ? "/dev/stdout" : output;
}

/* Whether writing @a changes @b. Neither has to exist yet. */
static bool collide(const char *a, const char *b)
{
	struct stat status;

	/* A terminal, /dev/null or a socket holds nothing that could be lost. */
	if (stat(a, &status) == 0)
		return !S_ISCHR(status.st_mode) && !S_ISSOCK(status.st_mode) && same_file(a, b);

	AUTO_FREE char *first = path_resolve(a);
	AUTO_FREE char *second = path_resolve(b);
	AUTO_FREE char *first_directory = path_directory(first);
	AUTO_FREE char *second_directory = path_directory(second);

	return strcmp(basename(first), basename(second)) == 0 &&
	       same_file(first_directory, second_directory);
}

static bool is_below(const char *file, const char *directory)
{
	AUTO_FREE char *inner = realpath(file, NULL);
	AUTO_FREE char *outer = inner ? realpath(directory, NULL) : NULL;

	return outer && starts_with(inner, outer) && inner[strlen(outer)] == '/';
}

static struct error *check_input(const char *output, const char *input)
{
	bool below = !output_is_direct(output) && is_below(output, input);

	if (!below && !collide(file_of(output), input))
		return NULL;
	return error_remedy(error_failed("%s: writing it would replace the input %s",
					 label_of(output), below ? output : input),
			    below ? "put the output outside %s" : REMEDY, input);
}

static struct error *check_pair(const char *a, const char *b)
{
	if (!collide(file_of(a), file_of(b)) && !(output_is_stdout(a) && output_is_stdout(b)))
		return NULL;
	return error_remedy(
		error_failed("two outputs name the same file: %s and %s", label_of(a), label_of(b)),
		"give one of them another name");
}

struct error *protect_files(const struct file_set *files)
{
	vec_for_each(output, &files->outputs) {
		bool direct = output_is_direct(*output);
		bool in_place = files->rewritten && output == files->outputs.at && !direct &&
				same_file(*output, files->rewritten);
		struct old_file old = { 0 };

		vec_for_each(input, &files->inputs)
			TRY(check_input(*output, *input));
		if (files->rewritten && !in_place)
			TRY(check_input(*output, files->rewritten));
		for (char **earlier = files->outputs.at; earlier < output; earlier++)
			TRY(check_pair(*earlier, *output));
		TRY(output_probe(*output));
		if (!in_place && !direct && stat(*output, &old.status) == 0)
			vec_push(&old_files, old);
	}
	return NULL;
}

void protect_note_read(int fd)
{
	struct stat status;

	if (!old_files.len || fstat(fd, &status) < 0)
		return;
	vec_for_each(old, &old_files)
		if (same_inode(&old->status, &status))
			__atomic_store_n(&old->was_read, true, __ATOMIC_RELAXED);
}

struct error *protect_check_unread(const char *output)
{
	struct stat status;

	vec_for_each(old, &old_files)
		if (old->was_read && stat(output, &status) == 0 &&
		    same_inode(&old->status, &status))
			return error_remedy(
				error_failed("%s: writing it would replace the input that was "
					     "found there",
					     output),
				REMEDY);
	return NULL;
}

void protect_forget_reads(void)
{
	vec_for_each(old, &old_files)
		old->was_read = false;
}
