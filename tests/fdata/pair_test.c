// SPDX-License-Identifier: GPL-2.0-or-later
/* A profile and its meta file stay a pair when a writer is killed, or others are at work. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/process.h"
#include "lib/base/scratch.h"
#include "lib/fdata/profile.h"

#define KILLED 99
#define ROUNDS 200

static int renames_left = -1;

/* Overrides libc's rename(), so that a writer can die before or after any of its renames. */
int rename(const char *old, const char *new)
{
	if (renames_left-- == 0)
		_exit(KILLED);

	int result = renameat(AT_FDCWD, old, AT_FDCWD, new);

	if (renames_left-- == 0)
		_exit(KILLED);
	return result;
}

/* Version N has the count N. An odd one has a meta file, which gives N as the function's size. */
static bool write_version(const char *path, unsigned int version)
{
	CLEANUP(profile_deinit) struct profile profile = { 0 };
	struct fdata_location location = fdata_location(&profile.fdata, "f", 0);

	vec_push(&profile.fdata.records,
		 (struct fdata_record){ .from = location, .to = location, .count = version });
	meta_add(&profile.meta, "f", version, 0);
	profile.meta_state = version % 2 ? META_PRESENT : META_ABSENT;

	struct error *error = profile_write(&profile, path);
	bool written = !error;

	error_free(error);
	return written;
}

static uint64_t read_version(const char *path)
{
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	assert_null(profile_read(&profile, path));

	uint64_t version = fdata_total(&profile.fdata);
	const struct meta_function *function = meta_find(&profile.meta, "f");

	assert_int_equal(function ? function->size : 0, version % 2 ? version : 0);
	return version;
}

static pid_t start_writer(const char *path, unsigned int version, int times, int dies_at)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (pid)
		return pid;
	renames_left = dies_at;
	while (times--)
		if (!write_version(path, version))
			_exit(1);
	_exit(0);
}

/* Returns whether the writer got as far as step @dies_at. */
static bool kill_writer(const char *path, unsigned int version, int dies_at)
{
	uint64_t before = read_version(path);
	int status = process_wait(start_writer(path, version, 1, dies_at));
	uint64_t after = read_version(path);

	assert_true(status == 0 || status == KILLED);
	assert_true(after == version || (status == KILLED && after == before));
	return status == KILLED;
}

static void killed_writers_leave_a_whole_pair(void **state)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	(void)state;
	assert_null(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "k.fdata");

	/* Each bit of @metas says whether one of three successive versions has a meta file. */
	for (unsigned int metas = 0; metas < 8; metas++) {
		int first = 0;

		for (bool killed = true; killed; first++) {
			for (int second = 0; second < 8; second++) {
				assert_true(write_version(path, 2 + (metas & 1)));
				killed = kill_writer(path, 4 + (metas >> 1 & 1), first);
				kill_writer(path, 6 + (metas >> 2), second);
			}
		}
		assert_true(first > 4);
	}
}

static void a_reader_among_writers_sees_whole_pairs(void **state)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };
	static const unsigned int versions[] = { 1, 3, 4 };
	pid_t writers[ARRAY_SIZE(versions)];
	int status = 0;

	(void)state;
	assert_null(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "k.fdata");

	assert_true(write_version(path, 1));
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		writers[i] = start_writer(path, versions[i], ROUNDS, -1);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		while (waitpid(writers[i], &status, WNOHANG) == 0)
			read_version(path);
		assert_int_equal(status, 0);
	}
	read_version(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(killed_writers_leave_a_whole_pair),
		cmocka_unit_test(a_reader_among_writers_sees_whole_pairs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
