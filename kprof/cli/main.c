// SPDX-License-Identifier: GPL-2.0-or-later
/* Picks the command, and turns its error into a message and an exit status. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "kprof/cli/cli.h"

/* In the order in which they are used. Each NAME_command is defined in kprof/cli/NAME.c. */
/* clang-format off */
#define COMMANDS(X) \
	X(record) \
	X(slide) \
	X(convert) \
	X(merge) \
	X(retarget) \
	X(modules) \
	X(report) \
	X(annotate) \
	X(callgraph) \
	X(check) \
	X(optimize) \
	X(verify) \
	X(btf) \
	X(boot) \
	X(decode) \
	X(dump) \
	/* end */
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ENTRY(name) &name##_command,

COMMANDS(DECLARE)

static const struct command *const commands[] = { COMMANDS(ENTRY) NULL };

static void print_overview(FILE *stream)
{
	fputs("usage: kprof COMMAND [OPTION...]\n\n"
	      "Takes a Linux kernel from a branch recording to a verified, BOLT-optimised image.\n\n",
	      stream);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(stream, "  %-10s%s\n", (*command)->name, (*command)->summary);
	fputs("\n`kprof COMMAND --help` lists a command's options.\n"
	      "Exit status: 0 good; 1 ran, and the answer is no; 2 could not run.\n",
	      stream);
}

static bool asks_for_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static struct error *run_command(const struct command *command, int argc, char **argv)
{
	for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
		if (asks_for_help(argv[i])) {
			fputs(command->help, stdout);
			return NULL;
		}
	}
	return command->run(argc, argv);
}

static struct error *dispatch(int argc, char **argv)
{
	if (asks_for_help(argv[0]) || strcmp(argv[0], "help") == 0) {
		print_overview(stdout);
		return NULL;
	}
	if (strcmp(argv[0], "--version") == 0) {
		puts("kprof " KPROF_VERSION);
		return NULL;
	}
	for (const struct command *const *command = commands; *command; command++)
		if (strcmp(argv[0], (*command)->name) == 0)
			return run_command(*command, argc, argv);
	return error_remedy(error_failed("unknown command '%s'", argv[0]), "see `kprof --help`");
}

/*
 * If a standard descriptor is closed, the next file that is opened gets its number. Messages would
 * then land in that file, and a child process would lose it. So each closed one is opened here.
 * Standard output gets a directory, which cannot be written, so that a lost result is an error.
 */
static struct error *occupy_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		const char *path = fd == STDOUT_FILENO ? "/" : "/dev/null";

		if (fcntl(fd, F_GETFD) < 0 &&
		    open(path, fd == STDERR_FILENO ? O_WRONLY : O_RDONLY) != fd)
			return error_errno("%s: cannot open", path);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return ERROR_FAILED;
	}

	/* A parent may leave SIGCHLD ignored, and then waitpid() cannot give a child's exit status.
	 */
	signal(SIGCHLD, SIG_DFL);

	struct error *error = occupy_standard_descriptors();

	if (!error)
		error = dispatch(argc - 1, argv + 1);
	if (!error && (fflush(stdout) != 0 || ferror(stdout)))
		error = error_errno("cannot write to standard output");
	if (!error)
		return 0;

	int status = error->kind;

	cli_print_error(error);
	error_free(error);
	return status;
}
