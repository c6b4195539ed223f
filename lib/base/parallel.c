// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

struct worker_thread {
	void (*work)(void *context, unsigned int worker);
	void *context;
	unsigned int worker;
	pthread_t thread;
	bool started;
};

unsigned int parallel_default_jobs(unsigned int most)
{
	cpu_set_t allowed;
	long count = sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ?
			     CPU_COUNT(&allowed) :
			     sysconf(_SC_NPROCESSORS_ONLN);

	return MIN(MAX(count, 1), (long)most);
}

static void *run_job(void *argument)
{
	const struct worker_thread *thread = argument;

	thread->work(thread->context, thread->worker);
	return NULL;
}

void parallel_run(unsigned int jobs, void (*work)(void *context, unsigned int worker),
		  void *context)
{
	AUTO_FREE struct worker_thread *all = xcalloc(jobs, sizeof(*all));

	for (unsigned int i = 0; i < jobs; i++) {
		all[i] = (struct worker_thread){ .work = work, .context = context, .worker = i };
		all[i].started =
			i > 0 && pthread_create(&all[i].thread, NULL, run_job, &all[i]) == 0;
	}
	for (unsigned int i = 0; i < jobs; i++) {
		if (all[i].started)
			pthread_join(all[i].thread, NULL);
		else
			run_job(&all[i]);
	}
}
