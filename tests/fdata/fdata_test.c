// SPDX-License-Identifier: GPL-2.0-or-later
#include <setjmp.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "lib/base/output.h"
#include "lib/base/scratch.h"
#include "lib/fdata/profile.h"

#include <cmocka.h>

#define CLEAN "1 a 4 1 a 10 1 7\n1 b\\ c\\\\/1 2 0 [unknown] 0 0 3\n4 a 4 3 [heap] ff 2\n"

static void assert_canonical(const char *text, const char *expected)
{
	CLEANUP(fdata_deinit) struct fdata fdata = { 0 };
	AUTO_FREE char *printed = NULL;
	size_t size;
	FILE *stream = open_memstream(&printed, &size);

	assert_null(fdata_parse(&fdata, text, strlen(text), "p"));
	assert_null(fdata_sort(&fdata));
	fdata_print(&fdata, stream);
	fclose(stream);
	assert_string_equal(printed, expected);
}

static void assert_message(struct error *error, const char *expected)
{
	assert_string_equal(error ? error->message : "no error", expected);
	error_free(error);
}

static void assert_refused(const char *text, const char *expected)
{
	CLEANUP(fdata_deinit) struct fdata fdata = { 0 };
	struct error *error = fdata_parse(&fdata, text, strlen(text), "p");

	assert_message(error ? error : fdata_sort(&fdata), expected);
}

static void records_survive_a_round_trip(void **state)
{
	(void)state;
	assert_canonical(CLEAN, CLEAN);
	assert_canonical("boltedcollection\nno_lbr cycles:u\n2 f 1A 5\n1 f 1a 1\n",
			 "no_lbr cycles:u\nboltedcollection\n1 f 1a 6\n");
}

static void line_ends_and_blanks_change_nothing(void **state)
{
	(void)state;
	assert_canonical(
		"\xef\xbb\xbf\r\n4 a 4 3 [heap] ff 2 \r\n1 b\\ c\\\\/1  2 0 [unknown] 0 0 3\r\n"
		"\r\n1 a 4 1 a 10 0 3\n1 a 4 1 a 10 1 4",
		CLEAN);
	assert_canonical("no_lbr cycles\r1 f 4 2\r", "no_lbr cycles\n1 f 4 2\n");
}

static void errors_name_the_line(void **state)
{
	(void)state;
	assert_refused("\n1 a 4 1 a 10 0\n",
		       "p: line 2: expected a count from 0 to 2^63 - 1, found the end of the line");
	assert_refused("1 a 4 1 a 10 0 -1\n",
		       "p: line 1: expected a count from 0 to 2^63 - 1, found '-1'");
	assert_refused("1 a 4g 1 a 10 0 1\n",
		       "p: line 1: expected a hexadecimal offset, found '4g'");
	assert_refused("no_lbr\n1 a 4 1 a 10 0 1\n",
		       "p: line 2: expected the end of the line, found 'a'");
	assert_refused("---\nheader:\n", "p: is a YAML profile, not fdata");
	assert_refused("1 a 4 1 a 8 0 9223372036854775807\n1 a 4 1 a 8 0 1\n",
		       "a+0x4: the count exceeds 2^63 - 1");
}

static enum meta_state state_after_writing(const char *path, const char *text)
{
	CLEANUP(profile_deinit) struct profile profile = { 0 };

	assert_null(file_write(path, 0666, text, strlen(text)));
	assert_null(profile_read(&profile, path));
	return profile.meta_state;
}

static void meta_belongs_to_one_profile(void **state)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };
	CLEANUP(profile_deinit) struct profile written = { .meta_state = META_PRESENT };
	CLEANUP(profile_deinit) struct profile read = { 0 };

	(void)state;
	assert_null(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "k.fdata");

	assert_null(fdata_parse(&written.fdata, CLEAN, strlen(CLEAN), "p"));
	written.meta.build_id = xstrdup("abcd");
	meta_add(&written.meta, "a\"", 32, 0xfedcba9876543210);
	assert_null(profile_write(&written, path));
	assert_null(profile_read(&read, path));
	assert_int_equal(read.meta_state, META_PRESENT);
	assert_string_equal(read.meta.build_id, "abcd");
	assert_null(read.meta.release);
	assert_int_equal(meta_find(&read.meta, "a\"")->hash, 0xfedcba9876543210);
	assert_int_equal(meta_find(&read.meta, "a\"")->size, 32);

	assert_int_equal(state_after_writing(path, "1 b\\ c\\\\/1 2 0 [unknown] 0 0 3\r\n"
						   "1 a 4 1 a 10 1 7"),
			 META_PRESENT);

	CLEANUP(profile_deinit) struct profile cut = { 0 };

	assert_null(file_write(path, 0666, CLEAN, strcspn(CLEAN, "\n") + 1));

	struct error *error = profile_read(&cut, path);

	assert_non_null(error);
	assert_non_null(strstr(error->message, "does not match its meta file"));
	error_free(error);
	written.meta_state = META_ABSENT;
	assert_null(profile_write(&written, path));
	assert_int_equal(state_after_writing(path, CLEAN), META_ABSENT);
}

static void a_newer_meta_is_refused(void **state)
{
	static const char text[] = "{\"format\": \"kprof-profile-meta\", \"version\": 2}";
	CLEANUP(meta_deinit) struct meta meta = { 0 };
	uint64_t digest;

	(void)state;
	assert_message(meta_parse(&meta, &digest, text, strlen(text), "m", NULL),
		       "m: has version 2; this kprof reads version 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_survive_a_round_trip),
		cmocka_unit_test(line_ends_and_blanks_change_nothing),
		cmocka_unit_test(errors_name_the_line),
		cmocka_unit_test(meta_belongs_to_one_profile),
		cmocka_unit_test(a_newer_meta_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
