// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/programs.h"

#include <ctype.h>
#include <dirent.h>
#include <gelf.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/base/lines.h"
#include "lib/base/process.h"

#define DEFAULT_LOADER "/lib64/ld-linux-x86-64.so.2"
#define LOADER_CACHE "/etc/ld.so.cache"

static struct error *copy_program(struct program_copier *copier, const char *name);

static char *absolute(const struct program_copier *copier, const char *path)
{
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", copier->folder, path);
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

/* A line is "NAME => PATH (0x...)" or "PATH (0x...)". The vDSO's has no path. */
static struct error *copy_listed_library(struct program_copier *copier, char *line)
{
	char *address = strrchr(line, '('), *arrow = strstr(line, " => ");
	const char *path = arrow ? arrow + 4 : line + strspn(line, "\t");

	if (!address || address <= path)
		return NULL;
	address[-1] = '\0';
	return arrow || strchr(path, '/') ? copy_file(copier, path) : NULL;
}

/* Only the loader knows its search rules. Like ldd, this does not run the program. */
static struct error *copy_libraries(struct program_copier *copier, const char *path,
				    const char *loader)
{
	const char *const argv[] = { loader, "--list", path, NULL };
	AUTO_FREE char *listing = NULL;
	int status;

	TRY(error_prefix(process_run(argv, &listing, &status), "%s", path));
	if (status)
		return error_failed("%.*s", (int)strcspn(listing, "\n"), listing);
	TRY(copy_file(copier, loader));
	for (char *rest = listing, *line; (line = strsep(&rest, "\n"));)
		TRY(copy_listed_library(copier, line));
	return is_regular(LOADER_CACHE) ? copy_file(copier, LOADER_CACHE) : NULL;
}

static void end_elf(Elf **elf)
{
	elf_end(*elf);
}

static struct error *copy_for_elf(struct program_copier *copier, const char *path,
				  const struct input *file)
{
	elf_version(EV_CURRENT);

	CLEANUP(end_elf) Elf *elf = elf_memory((char *)file->data, file->size);
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!gelf_getehdr(elf, &header) ||
	    (header.e_machine != EM_X86_64 && header.e_machine != EM_386))
		return error_failed("%s: not an x86 program", path);
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type != PT_INTERP ||
		    !range_fits(segment.p_offset, segment.p_filesz, file->size))
			continue;

		AUTO_FREE char *loader =
			xstrndup((const char *)file->data + segment.p_offset, segment.p_filesz);

		return copy_libraries(copier, path, loader);
	}
	/* A library may need others. A static, position-independent program looks the same. */
	if (header.e_type == ET_DYN)
		error_free(copy_libraries(copier, path, DEFAULT_LOADER));
	return NULL;
}

static bool in_word(char c)
{
	return isalnum((unsigned char)c) || (c && strchr("_./+-", c));
}

/* Any word may be a command. A wrong guess costs a little memory, so errors do not count. */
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

static void copy_shell_commands(struct program_copier *copier, struct lines lines)
{
	while (lines_next(&lines))
		if (*lines.at != '#')
			copy_mentioned_programs(copier, lines.at, lines.end);
}

static struct error *copy_for_script(struct program_copier *copier, const char *path,
				     const struct input *file)
{
	struct lines lines = lines_over(file->data + 2, file->size - 2, path);
	const char *word;
	size_t length;

	if (!lines_next(&lines) || lines.number != 1 || !lines_word(&lines, &word, &length))
		return error_failed("%s: line 1 names no interpreter", path);

	AUTO_FREE char *interpreter = xstrndup(word, length);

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

/* Copies a file, and fails unless it is a program and all that it needs is there too. */
static struct error *copy_program(struct program_copier *copier, const char *name)
{
	CLEANUP(input_close) struct input file = { 0 };

	TRY(copy_file(copier, name));

	AUTO_FREE char *path = realpath(name, NULL);

	if (!path || !is_regular(path))
		return error_failed("%s: not a program", name);
	TRY(input_open(&file, path, SIZE_MAX));
	if (begins(&file, ELFMAG))
		return first_visit(copier, path) ? copy_for_elf(copier, path, &file) : NULL;
	if (begins(&file, "#!"))
		return first_visit(copier, path) ? copy_for_script(copier, path, &file) : NULL;
	return error_remedy(error_failed("%s: neither an ELF program nor a script", name),
			    "start a script with a line such as #!/bin/sh");
}

/* The file itself has to arrive. Whether it is a program that can run is for the workload to find.
 */
static struct error *copy_data(struct program_copier *copier, const char *path)
{
	TRY(copy_file(copier, path));
	error_free(copy_program(copier, path));
	return NULL;
}

/* As in `sh bench.sh`, where the script needs no #! line. */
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

static struct error *copy_tree(struct program_copier *copier, const char *folder);

/* Sockets, devices and links that lead nowhere are left out, and links to folders not entered. */
static struct error *copy_child(struct program_copier *copier, const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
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

static struct error *copy_tree(struct program_copier *copier, const char *folder)
{
	AUTO_FREE struct dirent **entries = NULL;
	struct error *error = NULL;

	TRY(copy_file(copier, folder));

	int count = scandir(folder, &entries, is_child, alphasort);

	if (count < 0)
		return error_errno("%s: cannot read", folder);
	for (int i = 0; i < count; i++) {
		if (!error)
			error = copy_child(copier, folder, entries[i]->d_name);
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
		return error_failed("%s: no such file, folder or program", name);
	return copy_program(copier, program);
}

void program_copier_deinit(struct program_copier *copier)
{
	vec_for_each(path, &copier->examined)
		free(*path);
	vec_free(&copier->examined);
}
