/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A running `perf record`. SIGINT and SIGTERM end it in good order, and not this program. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/base/text.h"

/* Zero-initialised means not running. It points into itself while it runs. */
struct recorder {
	pid_t pid;
	pthread_t watcher;
	atomic_bool watching;
	unsigned int seconds; /* set it before the start to stop after so long */
	atomic_bool stopped;  /* by a signal or the time limit */
	int status;	      /* perf's or its workload's, once it has ended */
};

/*
 * @argv ends with NULL. perf's standard output goes to @output_fd. The two signals stay blocked
 * from here on, so that a second one cannot lose what the first one kept.
 */
MUST_CHECK struct error *recorder_start(struct recorder *recorder, char *const argv[],
					int output_fd);
void recorder_wait(struct recorder *recorder);
/* Ends it, if it still runs, and waits. */
void recorder_stop(struct recorder *recorder);
