// SPDX-License-Identifier: GPL-2.0-or-later
/* The client runs on a CPU of its own, which is not counted, at the far end of the network. */
#include <fcntl.h>
#include <glob.h>
#include <sched.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

#define CLIENT_CPU GUEST_TOOLS "/client-cpu"
#define CLIENT_NETWORK "/proc/1/fd/" EXPANDED_TEXT_OF(CLIENT_NETWORK_FD)
/* The second card's interrupts. In sysfs, its virtio device stays visible from every namespace. */
#define CLIENT_IRQS "/sys/bus/virtio/devices/virtio1/../msi_irqs/*"

static void pin(pid_t task, unsigned int first, unsigned int last)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (unsigned int cpu = first; cpu <= last; cpu++)
		CPU_SET(cpu, &set);
	sched_setaffinity(task, sizeof(set), &set);
}

/* Those that are bound to a CPU refuse. @pattern matches files that are named by their numbers. */
static void pin_interrupts(const char *pattern, unsigned int first, unsigned int last)
{
	AUTO_FREE char *cpus = xasprintf("%u-%u", first, last);
	CLEANUP(globfree) glob_t irqs = { 0 };

	glob(pattern, 0, NULL, &irqs);
	for (size_t i = 0; i < irqs.gl_pathc; i++) {
		AUTO_FREE char *path =
			xasprintf("/proc/irq/%s/smp_affinity_list", basename(irqs.gl_pathv[i]));

		error_free(write_setting(path, cpus));
	}
}

static void pin_tasks(unsigned int cpus)
{
	uint64_t all = UINT64_MAX >> (64 - cpus);
	AUTO_FREE char *mask = xasprintf("%x,%08x", (uint32_t)(all >> 32), (uint32_t)all);
	CLEANUP(globfree) glob_t tasks = { 0 };

	glob("/proc/[0-9]*", 0, NULL, &tasks);
	for (size_t i = 0; i < tasks.gl_pathc; i++)
		pin((pid_t)strtol(basename(tasks.gl_pathv[i]), NULL, 10), 0, cpus - 1);
	error_free(write_setting("/sys/devices/virtual/workqueue/cpumask", mask));
}

void reserve_client_cpu(void)
{
	unsigned int cpus = read_number(GUEST_CPUS);
	FILE *note = (unsigned int)get_nprocs() > cpus ? fopen(CLIENT_CPU, "we") : NULL;

	if (!note)
		return;
	fprintf(note, "%u", cpus);
	fclose(note);
	pin_interrupts("/proc/irq/[0-9]*", 0, cpus - 1);
	pin_interrupts(CLIENT_IRQS, cpus, cpus);
	pin(0, cpus, cpus);
	SIGNAL_PLUGIN(MARKER_IGNORE_CPU);
	pin_tasks(cpus);
}

/* Without a CPU or a namespace for it, the client runs beside the server. */
int as_client_main(char **argv)
{
	unsigned int cpu = read_number(CLIENT_CPU);
	int network = open(CLIENT_NETWORK, O_RDONLY | O_CLOEXEC);

	if (cpu)
		pin(0, cpu, cpu);
	if (network >= 0)
		setns(network, CLONE_NEWNET);
	execvp(argv[1], argv + 1);
	perror(argv[1]);
	return 127;
}
