/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A running `perf record`. SIGINT, SIGTERM and SIGHUP stop it cleanly, and do not end kprof. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/text.h"

/* Zero-initialised means not running. A thread points to it while perf runs, so do not move it. */
struct recorder {
	pid_t pid;
	pthread_t watcher;
	atomic_bool watching;
	unsigned int seconds; /* set it before the start to stop after so long */
	atomic_bool stopped;  /* by a signal or the time limit */
	int status;	      /* perf's or its workload's, once it has ended */
};

/*
 * @argv ends with NULL. perf's standard output goes to @output_fd. The signals stay blocked
 * for good, so that a second Ctrl-C cannot kill kprof while it saves the recording.
 */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, char *const argv[],
					int output_fd);
void recorder_wait(struct recorder *recorder);
/* Ends it, if it still runs, and waits. */
void recorder_stop(struct recorder *recorder);
