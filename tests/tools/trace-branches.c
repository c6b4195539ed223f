// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * trace-branches STEPS PROGRAM [ARGUMENT...]: runs a program until it raises SIGTRAP, then steps
 * through at most STEPS instructions, and prints its mappings and branches for make-recording.
 * Each sample starts with the last branch of the one before, so that no run is lost.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/x86/insn.h"

#define DEPTH 32
#define STATUS_CANNOT_TRACE 77

static bool resume(pid_t pid, int how)
{
	int status;

	return ptrace(how, pid, NULL, NULL) == 0 && waitpid(pid, &status, 0) == pid &&
	       WIFSTOPPED(status);
}

static void print_mappings(pid_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/maps", pid);
	AUTO_FREE char *line = NULL;
	FILE *maps = fopen(path, "r");

	if (!maps)
		err(2, "%s", path);
	printf("pid %d\nexec\n", pid);
	for (size_t size = 0; getline(&line, &size, maps) > 0;) {
		char *at, *name = strchr(line, '/');
		uint64_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);

		if (name && starts_with(at, " r-x"))
			printf("mmap %s 0x%" PRIx64 " %" PRIu64 " 0x%llx\n", strsep(&name, "\n"),
			       start, end - start, strtoull(at + 5, NULL, 16));
	}
	fclose(maps);
}

static uint64_t next_address(pid_t pid)
{
	return ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user, regs.rip), NULL);
}

static bool was_taken(pid_t pid, uint64_t from, uint64_t to)
{
	if (to - from > INSN_MAX_LENGTH)
		return true;

	long code[] = { ptrace(PTRACE_PEEKTEXT, pid, from, NULL),
			ptrace(PTRACE_PEEKTEXT, pid, from + 8, NULL) };
	struct insn insn;

	return insn_decode((uint8_t *)code, sizeof(code), from, &insn) && insn_is_branch(&insn) &&
	       (to != insn_end(&insn) || insn.kind != INSN_COND_JUMP);
}

static void print_branches(pid_t pid, uint64_t steps)
{
	uint64_t from = next_address(pid);
	int depth = 0;

	printf("sample 0x%" PRIx64, from);
	for (uint64_t to; steps-- && resume(pid, PTRACE_SINGLESTEP); from = to) {
		to = next_address(pid);
		if (!was_taken(pid, from, to))
			continue;
		printf(" 0x%" PRIx64 "/0x%" PRIx64, from, to);
		if (++depth % (DEPTH - 1) == 0)
			printf("\nsample 0x%" PRIx64 " 0x%" PRIx64 "/0x%" PRIx64, to, from, to);
	}
	putchar('\n');
}

int main(int argc, char **argv)
{
	int status;

	if (argc < 3)
		errx(2, "usage: trace-branches STEPS PROGRAM [ARGUMENT...]");

	pid_t pid = fork();

	if (pid == 0) {
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
			_exit(STATUS_CANNOT_TRACE);
		dup2(2, 1);
		execv(argv[2], argv + 2);
		_exit(2);
	}
	if (pid < 0 || waitpid(pid, &status, 0) != pid)
		err(2, "cannot start %s", argv[2]);
	if (!WIFSTOPPED(status))
		errx(WEXITSTATUS(status), "cannot trace %s", argv[2]);
	ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL);
	if (!resume(pid, PTRACE_CONT))
		errx(2, "%s ended without raising SIGTRAP", argv[2]);
	print_mappings(pid);
	print_branches(pid, strtoull(argv[1], NULL, 0));
	return fflush(stdout) != 0;
}
