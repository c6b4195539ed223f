/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the guest's init share. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "kprof/vm/protocol.h"
#include "lib/base/file.h"

#define TRACING "/sys/kernel/tracing/"

#define TEXT_OF(...) #__VA_ARGS__
#define EXPANDED_TEXT_OF(...) TEXT_OF(__VA_ARGS__)
/* The PAUSE returns to QEMU's main loop, so that a marker takes effect at once. */
#define SIGNAL_PLUGIN(marker)                                                                  \
	__asm__ volatile(".byte " EXPANDED_TEXT_OF(MARKER_PREFIX) ", %c0; pause" ::"i"(marker) \
			 : "memory")

struct guest_program {
	const char *path; /* or a name to find in the environment's PATH */
	char *const *argv;
	char **environment;
	int output_fd;
	const char *root; /* or NULL */
	const char *directory;
	bool in_cgroup; /* runs in GUEST_CGROUP, if that exists */
};

/* Sends kprof one line of the report, and waits until it has left the machine. */
PRINTF(1, 2) void report(const char *format, ...);
/* Frees @error. A refusal means that the kernel lacks a feature, and the step counts as skipped. */
void report_step_result(const char *step, struct error *error, const char *success);
MUST_CHECK struct error *write_setting(const char *path, const char *value);
/* A copy of a file with a NUL added, or NULL. @size may be NULL. */
char *read_file(const char *path, size_t *size);
/* The strings of a list file, in an array that ends with NULL. Neither is ever freed. */
char **read_list(const char *path);
/* The number in a list file, or 0. */
uint64_t read_number(const char *path);
/* Opens a serial port for writing, or exits. */
int open_port(const char *path);
MUST_CHECK struct error *start_program(const struct guest_program *program, pid_t *child);
/* For a status from wait(). Fails unless it is 0. */
MUST_CHECK struct error *check_status(const char *name, int status);
/* Runs a program to its end. Fails unless its status is 0. */
MUST_CHECK struct error *run_program(const struct guest_program *program);
MUST_CHECK struct error *run_short_workload(void);

/* facts.c. @with_size is slow, because it reads /proc/kallsyms all the way to _etext. */
void report_kernel(bool with_size);
uint64_t kernel_text(void);
void report_modules(void);
void report_mitigations(void);
void report_taint(void);

/* mounts.c. @root is "" for init's own. */
void mount_file_systems(const char *root);
MUST_CHECK struct error *mount_root(void);
void mount_empty_disk(void);
void make_cgroup(void);

/* network.c. Init's descriptor of the client's network namespace is always this one. */
#define CLIENT_NETWORK_FD 100
void start_network(void);

/* client.c */
/* Keeps everything but the client off the client's CPU, if there is one. */
void reserve_client_cpu(void);
int as_client_main(char **argv);

/* phases.c */
/* Waits for work left over from the boot, such as self-tests, to keep it out of the profile. */
void wait_until_idle(void);
/* What GUEST_START and GUEST_STOP do. */
int counting_main(bool start);

/* modules.c */
int modprobe_main(char **argv);
MUST_CHECK struct error *modprobe(const char *name);
/* Loads GUEST_DRIVERS. */
void load_drivers(void);
/* Lets the kernel load modules on demand, if the guest has a module directory. */
void enable_modprobe(void);

/* Each of these runs one step and reports its result. */
void load_modules(void);
void run_workload(void);
void check_ftrace(void);
void check_events(void);
void check_unwinder(void);
void check_kprobes(void);
