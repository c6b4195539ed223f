// SPDX-License-Identifier: GPL-2.0-or-later
/* Page faults and mappings, and a large file that a cgroup's memory limit keeps pushing out. */
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "kprof/vm/workload/workload.h"

#define LARGE_FILE ON_DISK "/large"
#define SMALL_CGROUP "/sys/fs/cgroup/small"
#define SMALL_LIMIT "4M"

static char *map(size_t size, int protection, int flags, int fd)
{
	char *memory = mmap(NULL, size, protection, flags, fd, 0);

	must(memory != MAP_FAILED, "map memory");
	return memory;
}

static void touch(char *memory, size_t size)
{
	for (size_t at = 0; at < size; at += PAGE)
		memcpy(memory + at, pattern, 64);
}

static void use_anonymous_memory(int round)
{
	const size_t size = 12 * PAGE;
	char *memory = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);

	touch(memory, size);
	if (round % 4 == 0 && exists(madvise(memory + size / 2, size / 2, MADV_DONTNEED)))
		touch(memory + size / 2, size / 2);
	if (round % 2 == 0)
		MUST(mprotect(memory, size / 2, PROT_READ));
	must_equal(memory, pattern, 64, "memory");
	MUST(munmap(memory, size));
}

static void use_heap(void)
{
	char *more = sbrk(8 * PAGE);

	must((intptr_t)more != -1, "grow the heap");
	touch(more, 8 * PAGE);
	MUST(brk(more));
}

static void use_mapped_file(int fd, int flags)
{
	char *memory = map(PATTERN_BYTES, PROT_READ | PROT_WRITE, flags, fd);

	must_equal(memory + PAGE, pattern + PAGE, 64, "a mapped file");
	memcpy(memory, pattern, 64);
	MUST(munmap(memory, PATTERN_BYTES));
}

void use_memory(int rounds)
{
	int fd = open(ON_DISK "/mapped", O_RDWR | O_CREAT, 0644);

	MUST(write(fd, pattern, PATTERN_BYTES));
	for (int round = 0; round < rounds; round++) {
		use_anonymous_memory(round);
		if (round % 4 == 0)
			use_heap();
		if (round % 2 == 0)
			use_mapped_file(fd, round % 8 ? MAP_PRIVATE : MAP_SHARED);
	}
}

static void read_large_file(int fd)
{
	static char copy[PATTERN_BYTES];

	MUST(lseek(fd, 0, SEEK_SET));
	for (ssize_t got; (got = read(fd, copy, sizeof(copy))) != 0;) {
		MUST(got);
		must_equal(copy, pattern, got, "a large file");
	}
}

static void read_under_limit(int fd)
{
	has(write_text(SMALL_CGROUP "/memory.max", SMALL_LIMIT) &&
		    write_text(SMALL_CGROUP "/cgroup.procs", "0"),
	    "CONFIG_MEMCG", "reclaim");
	read_large_file(fd);
	read_large_file(fd);
}

void use_reclaim(int rounds)
{
	int fd = open(LARGE_FILE, O_RDWR | O_CREAT | O_TRUNC, 0644);
	struct statfs disk;

	MUST(fstatfs(fd, &disk));
	for (int round = 0; round < rounds; round += 4)
		MUST(write(fd, pattern, PATTERN_BYTES));
	MUST(fsync(fd));
	/* Pages with no disk behind them cannot be reclaimed. Init has said that the disk is
	 * lacking. */
	if (disk.f_type == EXT4_SUPER_MAGIC) {
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
		mkdir(SMALL_CGROUP, 0755);
		reap(spawn(read_under_limit, fd));
		rmdir(SMALL_CGROUP);
	}
	MUST(unlink(LARGE_FILE));
}
