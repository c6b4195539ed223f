// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/record/recorder.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/process.h"

static sigset_t stop_signals(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	/* Leave an ignored SIGHUP alone, as under nohup: once blocked, it would be received again.
	 */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

/* A terminal sends Ctrl-C to perf as well, but `kill` and service managers may not. */
static void *watch(void *context)
{
	struct recorder *recorder = context;
	const struct timespec limit = { .tv_sec = recorder->seconds };
	const sigset_t set = stop_signals();

	for (;;) {
		bool timed = recorder->seconds && !recorder->stopped;

		if (sigtimedwait(&set, NULL, timed ? &limit : NULL) < 0 && errno == EINTR)
			continue;
		recorder->stopped = true;
		kill(recorder->pid, SIGINT);
		if (!recorder->watching)
			return NULL;
	}
}

/* The workload keeps standard input. If kprof is killed, perf ends the workload and itself. */
static void exec_perf(char *const argv[], int output_fd, const sigset_t *mask, pid_t parent)
{
	signal(SIGINT, SIG_DFL);
	/* SIGHUP would kill perf before it writes its buffers. The watcher sends SIGINT instead. */
	signal(SIGHUP, SIG_IGN);
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent &&
	    dup2(output_fd, STDOUT_FILENO) >= 0 && pthread_sigmask(SIG_SETMASK, mask, NULL) == 0)
		execv(argv[0], argv);
	_exit(127);
}

struct error *recorder_start(struct recorder *recorder, char *const argv[], int output_fd)
{
	const sigset_t set = stop_signals();
	pid_t parent = getpid();
	sigset_t before;

	pthread_sigmask(SIG_BLOCK, &set, &before);

	pid_t pid = fork();

	if (pid == 0)
		exec_perf(argv, output_fd, &before, parent);
	if (pid < 0)
		return error_errno("%s: cannot run", argv[0]);
	recorder->pid = pid;
	recorder->watching = true;
	errno = pthread_create(&recorder->watcher, NULL, watch, recorder);
	if (!errno)
		return NULL;

	struct error *error = error_errno("cannot start a thread");

	kill(pid, SIGINT);
	process_wait(pid);
	recorder->pid = 0;
	return error;
}

/* perf is reaped last, so that the watcher can never signal another process with its id. */
void recorder_wait(struct recorder *recorder)
{
	siginfo_t ended;

	if (!recorder->pid)
		return;
	TEMP_FAILURE_RETRY(waitid(P_PID, recorder->pid, &ended, WEXITED | WNOWAIT));

	bool stopped = recorder->stopped;

	recorder->watching = false;
	pthread_kill(recorder->watcher, SIGINT);
	pthread_join(recorder->watcher, NULL);
	recorder->status = process_wait(recorder->pid);
	recorder->stopped = stopped || recorder->status == 128 + SIGINT;
	recorder->pid = 0;
}

void recorder_stop(struct recorder *recorder)
{
	if (recorder->pid)
		kill(recorder->pid, SIGINT);
	recorder_wait(recorder);
}
