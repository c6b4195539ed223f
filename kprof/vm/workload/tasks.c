// SPDX-License-Identifier: GPL-2.0-or-later
/* Threads that wake each other across CPUs, and processes that start, get signals and end. */
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "kprof/vm/workload/workload.h"

#define THREADS 4
#define JOB_CGROUP "/sys/fs/cgroup/job"

/* A pool of threads. Each job's end is reported through an eventfd, or else through a pipe. */
struct pool {
	pthread_mutex_t mutex;
	pthread_cond_t has_work;
	int waiting_jobs;
	bool closing;
	int done[2];
};

static void *work(void *argument)
{
	struct pool *pool = argument;
	const uint64_t one = 1;

	pthread_mutex_lock(&pool->mutex);
	while (!pool->closing) {
		struct timespec limit;

		if (pool->waiting_jobs) {
			pool->waiting_jobs--;
			/* The wake-up comes while the mutex is held, so that is contended. */
			MUST(write(pool->done[1], &one, sizeof(one)));
			continue;
		}
		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_sec++;
		if (limit.tv_nsec & 1024)
			pthread_cond_timedwait(&pool->has_work, &pool->mutex, &limit);
		else
			pthread_cond_wait(&pool->has_work, &pool->mutex);
	}
	pthread_mutex_unlock(&pool->mutex);
	return NULL;
}

static void run_jobs(struct pool *pool, int count)
{
	uint64_t ended;

	for (int job = 0; job < count; job++) {
		pthread_mutex_lock(&pool->mutex);
		pool->waiting_jobs++;
		pthread_mutex_unlock(&pool->mutex);
		pthread_cond_signal(&pool->has_work);
	}
	for (; count > 0; count -= (int)ended)
		MUST(read(pool->done[0], &ended, sizeof(ended)));
}

static void use_pool(int batches)
{
	struct pool pool = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
			     .closing = false };
	pthread_t threads[THREADS];

	pool.done[0] = eventfd(0, 0);
	if (pool.done[0] < 0)
		MUST(pipe(pool.done));
	else
		MUST(pool.done[1] = dup(pool.done[0]));
	for (int i = 0; i < THREADS; i++)
		must(!(errno = pthread_create(&threads[i], NULL, work, &pool)), "start a thread");
	for (int batch = 0; batch < batches; batch++)
		run_jobs(&pool, 1 + batch % THREADS);
	pthread_mutex_lock(&pool.mutex);
	pool.closing = true;
	pthread_mutex_unlock(&pool.mutex);
	pthread_cond_broadcast(&pool.has_work);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	MUST(close(pool.done[0]));
	MUST(close(pool.done[1]));
}

void use_threads(int rounds)
{
	uint32_t word = 0;

	if (!has(exists(syscall(SYS_futex, &word, FUTEX_WAKE, 1)), "CONFIG_FUTEX", "the threads"))
		return;
	for (int left = rounds; left > 0; left -= 50)
		use_pool(MIN(left, 50));
}

static void on_signal(int number)
{
	(void)number;
}

static void use_small_calls(int round)
{
	struct timespec moment = { .tv_nsec = 20000 };
	struct rusage usage;
	sigset_t before;

	MUST(kill(getpid(), SIGUSR1));
	MUST(sigprocmask(SIG_BLOCK, &(sigset_t){ 0 }, &before));
	MUST(sigprocmask(SIG_SETMASK, &before, NULL));
	MUST(getrusage(RUSAGE_SELF, &usage));
	MUST(sched_yield());
	if (round % 4 == 0)
		MUST(nanosleep(&moment, NULL));
	if (round % 4 == 2)
		MUST(pselect(0, NULL, NULL, NULL, &moment, NULL));
}

/* The child writes to a few pages, which copies them. */
static void run_child(int round)
{
	for (size_t at = 0; at < PATTERN_BYTES; at += 2 * PAGE)
		pattern[at]++;
	if (round % 64 == 0)
		write_text(JOB_CGROUP "/cgroup.procs", "0");
	if (round % 16 == 0)
		MUST(execl(GUEST_WORKLOAD, "workload", NULL));
}

void use_processes(int rounds)
{
	bool has_cgroups =
		has(access(GUEST_CGROUP, F_OK) == 0, "CONFIG_CGROUPS", "the jobs' cgroups");
	pid_t child;

	must(signal(SIGUSR1, on_signal) != SIG_ERR, "catch a signal");
	for (int round = 0; round < rounds; round++) {
		bool in_cgroup = has_cgroups && round % 64 == 0;

		use_small_calls(round);
		if (in_cgroup)
			MUST(mkdir(JOB_CGROUP, 0755));
		if (round % 8 == 0)
			reap(spawn(run_child, round));
		if (in_cgroup) {
			read_whole(JOB_CGROUP "/cpu.stat");
			MUST(rmdir(JOB_CGROUP));
		}
		if (round % 16 != 4)
			continue;
		errno = posix_spawn(&child, GUEST_WORKLOAD, NULL, NULL,
				    (char *[]){ "workload", NULL }, environ);
		must(!errno, "spawn a process");
		reap(child);
	}
}
