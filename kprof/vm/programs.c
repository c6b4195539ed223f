// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/programs.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/libraries.h"
#include "lib/base/file.h"
#include "lib/base/lines.h"
#include "lib/base/process.h"

static struct error *copy_program(struct program_copier *copier, const char *name);

static char *absolute(const struct program_copier *copier, const char *path)
{
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", copier->directory, path);
}

static struct error *copy_file(struct program_copier *copier, const char *name)
{
	AUTO_FREE char *path = absolute(copier, name);

	return initramfs_mirror(copier->root, path);
}

static bool is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static struct error *copy_for_elf(struct program_copier *copier, const char *path)
{
	CLEANUP(texts_free) text_vec files = { 0 };
	struct error *error = libraries_find(path, &files);

	/*
	 * Copy what was found even after an error. If @path is a plugin, the program that loads it
	 * may provide the missing libraries, and then the caller ignores the error.
	 */
	vec_for_each(file, &files) {
		struct error *failure = copy_file(copier, *file);

		if (error)
			error_free(failure);
		else
			error = failure;
	}
	return error;
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || (c && strchr("_./+-", c));
}

/* Copies each word that names a program. That is only a guess, so errors are ignored. */
static void copy_mentioned_programs(struct program_copier *copier, const char *at, const char *end)
{
	while (at < end) {
		const char *start = at;

		while (at < end && in_word(*at))
			at++;
		if (at == start) {
			at++;
			continue;
		}

		AUTO_FREE char *word = xstrndup(start, at - start);
		AUTO_FREE char *program = program_find(word);

		if (program)
			error_free(copy_program(copier, program));
	}
}

static void copy_shell_commands(struct program_copier *copier, struct line_reader lines)
{
	while (lines_next(&lines))
		if (*lines.at != '#')
			copy_mentioned_programs(copier, lines.at, lines.end);
}

static struct error *copy_for_script(struct program_copier *copier, const char *path,
				     const struct input *file)
{
	struct line_reader lines = lines_over(file->data + 2, file->size - 2, path);
	const char *word;
	size_t length;

	if (!lines_next(&lines) || lines.number != 1 || !lines_word(&lines, &word, &length))
		return error_failed("%s: line 1 names no interpreter", path);

	AUTO_FREE char *interpreter = xstrndup(word, length);

	if (access(interpreter, X_OK) != 0)
		return error_errno("%s: line 1: %s: cannot run", path, interpreter);
	TRY(error_prefix(copy_program(copier, interpreter), "%s: line 1", path));
	copy_mentioned_programs(copier, lines.at, lines.end);

	bool is_shell = ends_with(interpreter, "sh") ||
			(lines.end - lines.at >= 2 && memcmp(lines.end - 2, "sh", 2) == 0);

	if (is_shell)
		copy_shell_commands(copier, lines);
	return NULL;
}

static bool first_visit(struct program_copier *copier, const char *path)
{
	vec_for_each(examined, &copier->examined)
		if (strcmp(*examined, path) == 0)
			return false;
	vec_push(&copier->examined, xstrdup(path));
	return true;
}

static bool begins(const struct input *file, const char *magic)
{
	return file->size >= strlen(magic) && memcmp(file->data, magic, strlen(magic)) == 0;
}

/*
 * Copies a program and its dependencies, and fails if one is missing. The name may come from the
 * workload's own files, so a file that is no program is not copied.
 */
static struct error *copy_program(struct program_copier *copier, const char *name)
{
	CLEANUP(input_close) struct input file = { 0 };
	AUTO_FREE char *path = realpath(name, NULL);

	if (!path)
		return error_errno("%s: cannot read", name);
	if (!is_regular(path) || initramfs_hides(path))
		return error_failed("%s: not a program", name);
	TRY(input_open(&file, path, SIZE_MAX));

	bool is_elf = begins(&file, ELFMAG);

	if (!is_elf && !begins(&file, "#!"))
		return error_remedy(error_failed("%s: neither an ELF program nor a script", name),
				    "start a script with a line such as #!/bin/sh");
	if (is_elf && !is_x86_program(&file))
		return error_failed("%s: not an x86 program", path);
	TRY(copy_file(copier, name));
	if (!first_visit(copier, path))
		return NULL;
	return is_elf ? copy_for_elf(copier, path) : copy_for_script(copier, path, &file);
}

/* Copies any file. If it is a program, what it needs is copied too, as far as that exists. */
static struct error *copy_data(struct program_copier *copier, const char *path)
{
	TRY(copy_file(copier, path));
	error_free(copy_program(copier, path));
	return NULL;
}

/* In `sh bench.sh` the script needs no #! line, so any text file is scanned for commands. */
static void copy_for_shell_argument(struct program_copier *copier, const char *path)
{
	CLEANUP(input_close) struct input file = { 0 };

	error_free(input_open(&file, path, SIZE_MAX));
	if (file.size && !memchr(file.data, '\0', file.size))
		copy_shell_commands(copier, lines_over(file.data, file.size, path));
}

struct error *copy_command(struct program_copier *copier, char *const argv[], char **path)
{
	AUTO_FREE char *program = program_find(argv[0]);

	if (!program)
		return error_failed("%s: %s", argv[0],
				    is_regular(argv[0]) && strchr(argv[0], '/') ?
					    "not executable" :
					    "no such program");
	*path = absolute(copier, program);
	TRY(copy_program(copier, program));
	for (char *const *argument = argv + 1; *argument; argument++) {
		AUTO_FREE char *file = absolute(copier, *argument);

		if (is_regular(file) && !initramfs_hides(file)) {
			TRY(copy_data(copier, file));
			if (ends_with(program, "sh"))
				copy_for_shell_argument(copier, file);
		}
		copy_mentioned_programs(copier, *argument, *argument + strlen(*argument));
	}
	return NULL;
}

static int is_child(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static struct error *copy_tree(struct program_copier *copier, const char *directory);

/* Sockets, devices and dangling links are left out. Links to directories are not descended into. */
static struct error *copy_child(struct program_copier *copier, const char *directory,
				const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	struct stat status;

	if (lstat(path, &status) < 0)
		return error_errno("%s: cannot read", path);
	if (S_ISDIR(status.st_mode))
		return copy_tree(copier, path);
	if (S_ISREG(status.st_mode))
		return copy_data(copier, path);
	error_free(copy_data(copier, path));
	return NULL;
}

static struct error *copy_tree(struct program_copier *copier, const char *directory)
{
	AUTO_FREE struct dirent **entries = NULL;
	struct error *error = NULL;

	TRY(copy_file(copier, directory));

	int count = scandir(directory, &entries, is_child, alphasort);

	if (count < 0)
		return error_errno("%s: cannot read", directory);
	for (int i = 0; i < count; i++) {
		if (!error)
			error = copy_child(copier, directory, entries[i]->d_name);
		free(entries[i]);
	}
	return error;
}

struct error *copy_named(struct program_copier *copier, const char *name)
{
	struct stat status;

	if (stat(name, &status) == 0)
		return S_ISDIR(status.st_mode) ? copy_tree(copier, name) : copy_data(copier, name);

	AUTO_FREE char *program = program_find(name);

	if (!program)
		return error_failed("%s: no such file, directory or program", name);
	return copy_program(copier, program);
}

void program_copier_deinit(struct program_copier *copier)
{
	texts_free(&copier->examined);
}
