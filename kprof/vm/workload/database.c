// SPDX-License-Identifier: GPL-2.0-or-later
/* What databases do to a disk: locked pages, a rollback journal, a write-ahead log and direct I/O.
 */
#include <sys/stat.h>

#include "kprof/vm/workload/workload.h"

#define DATABASE ON_DISK "/database"
#define JOURNAL DATABASE "-journal"
#define LOG DATABASE "-log"
#define FIRST_PAGES 8
#define RECORD_HEADER_BYTES 24
#define LOG_RECORDS 200

struct database {
	int fd, log;
	bool has_locks;
	long pages, log_records;
};

static const char *contents(long page)
{
	return pattern + page % PAGE;
}

static void lock(const struct database *db, short type, off_t byte)
{
	if (db->has_locks)
		MUST(fcntl(db->fd, F_SETLK,
			   &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 }));
}

static void write_page(struct database *db, long page)
{
	MUST(pwrite(db->fd, contents(page), PAGE, page * PAGE));
	db->pages = MAX(db->pages, page + 1);
}

static void read_page(int fd, long page)
{
	static char copy[PAGE] __attribute__((aligned(PAGE)));

	must(pread(fd, copy, PAGE, page * PAGE) == PAGE, "read a page");
	must_equal(copy, contents(page), PAGE, "the disk");
}

static void begin(const struct database *db, long page)
{
	struct stat status;

	lock(db, F_RDLCK, 0);
	lock(db, F_RDLCK, 2);
	lock(db, F_UNLCK, 0);
	must(stat(JOURNAL, &status) < 0, "stat a missing journal");
	MUST(fstat(db->fd, &status));
	read_page(db->fd, 0);
	read_page(db->fd, page);
}

static void write_record(int fd, long record, long page)
{
	off_t offset = record * (RECORD_HEADER_BYTES + PAGE);

	MUST(pwrite(fd, pattern, RECORD_HEADER_BYTES, offset));
	MUST(pwrite(fd, contents(page), PAGE, offset + RECORD_HEADER_BYTES));
}

static void commit_with_journal(struct database *db, long page, bool grows)
{
	int journal = open(JOURNAL, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
	int directory = open(ON_DISK, O_RDONLY | O_CLOEXEC);

	write_record(journal, 0, 0);
	write_record(journal, 1, page);
	MUST(fdatasync(journal));
	MUST(fsync(directory));
	MUST(close(directory));
	MUST(pwrite(journal, pattern, RECORD_HEADER_BYTES, 0));
	MUST(fdatasync(journal));
	write_page(db, 0);
	write_page(db, grows ? db->pages : page);
	MUST(fdatasync(db->fd));
	MUST(close(journal));
	MUST(unlink(JOURNAL));
}

/* Once the log is full, its pages go to the database and it is written again from its start. */
static void commit_with_log(struct database *db, long page)
{
	write_record(db->log, db->log_records++, page);
	MUST(page % 2 ? fdatasync(db->log) : fsync(db->log));
	if (db->log_records < LOG_RECORDS)
		return;
	for (long i = 0; i < db->pages; i++)
		write_page(db, i);
	MUST(fsync(db->fd));
	db->log_records = 0;
}

static void read_directly(const struct database *db, int count)
{
	int fd = open(DATABASE, O_RDONLY | O_DIRECT);

	/* A file system in memory refuses. */
	if (fd < 0)
		return;
	for (int i = 0; i < count; i++)
		read_page(fd, i * 7L % db->pages);
	MUST(close(fd));
}

void use_database(int rounds)
{
	struct database db = { .fd = open(DATABASE, O_RDWR | O_CREAT | O_TRUNC, 0644),
			       .log = open(LOG, O_RDWR | O_CREAT | O_TRUNC, 0644) };

	db.has_locks = has(fcntl(db.fd, F_GETLK, &(struct flock){ .l_type = F_RDLCK }) == 0,
			   "CONFIG_FILE_LOCKING", "the database's locks");
	for (long page = 0; page < FIRST_PAGES; page++)
		write_page(&db, page);
	for (int round = 0; round < 2 * rounds; round++) {
		long page = round * 13L % db.pages;

		begin(&db, page);
		if (round % 8 < 4)
			lock(&db, F_WRLCK, 2);
		if (round % 8 == 0)
			commit_with_journal(&db, page, round % 32 == 0);
		else if (round % 8 < 4)
			commit_with_log(&db, page);
		lock(&db, F_UNLCK, 2);
	}
	read_directly(&db, rounds / 2);
	MUST(unlink(DATABASE));
	MUST(unlink(LOG));
}
