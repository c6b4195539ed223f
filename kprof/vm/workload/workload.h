/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the built-in workload share. Any error ends the process, with status 1. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "kprof/vm/protocol.h"
#include "lib/base/util.h"

#define PAGE 4096L
#define PATTERN_BYTES (16 * PAGE)
#define ON_DISK GUEST_DISK "/kprof-workload"
#define IN_MEMORY "/tmp/kprof-workload"

#define MUST(call) must((long)(call) >= 0, #call)

/* The data that is sent and written everywhere, and expected back. */
extern char pattern[PATTERN_BYTES];

void must(bool succeeded, const char *what);
void must_equal(const void *got, const void *expected, size_t size, const char *source);
/* Unless @present, says that the kernel lacks @option and that @part is left out. */
bool has(bool present, const char *option, const char *part);
/* Whether a system call that gave @result exists. */
bool exists(long result);
bool write_text(const char *path, const char *text);
/* Reads a small file to its end, if it exists. */
void read_whole(const char *path);
/* Runs @function in a new process. */
pid_t spawn(void (*function)(int), int argument);
void reap(pid_t child);

/* The parts. Each does an amount of work that is proportional to @rounds. */
void use_servers(int rounds);
void use_local_sockets(int rounds);
void use_files(int rounds);
void use_database(int rounds);
void use_memory(int rounds);
void use_reclaim(int rounds);
void use_threads(int rounds);
void use_processes(int rounds);
