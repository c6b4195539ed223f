// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/path.h"
#include "lib/base/protect.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

/* Where an output's path leads. */
struct target {
	char *path; /* with links followed */
	int fd;	    /* the descriptor of this process that it stands for, or -1 */
	int code;   /* errno of stat(), or 0 if @status is valid */
	struct stat status;
	bool direct;
};

static void target_deinit(struct target *target)
{
	free(target->path);
}

static bool is_open_as(const struct target *target, int fd)
{
	struct stat status;

	return !target->code && fstat(fd, &status) == 0 && same_inode(&status, &target->status);
}

static struct target target_of(const char *path)
{
	bool is_dash = strcmp(path, "-") == 0;
	struct target target = { .path = is_dash ? xstrdup(path) : path_resolve(path) };

	target.fd = is_dash ? STDOUT_FILENO : path_descriptor(target.path);
	if ((is_dash ? fstat(target.fd, &target.status) : stat(path, &target.status)) < 0)
		target.code = errno;
	/* With `--log FILE 2>>FILE`, replacing FILE would cut off the shell's descriptor. */
	for (int fd = STDOUT_FILENO; target.fd < 0 && fd <= STDERR_FILENO; fd++)
		if (is_open_as(&target, fd) && !S_ISCHR(target.status.st_mode))
			target.fd = fd;
	target.direct = target.fd >= 0 || path_is_in_proc(target.path) ||
			(!target.code && !S_ISREG(target.status.st_mode));
	return target;
}

bool output_is_direct(const char *path)
{
	CLEANUP(target_deinit) struct target target = target_of(path);

	return target.direct;
}

bool output_is_stdout(const char *path)
{
	CLEANUP(target_deinit) struct target target = target_of(path);

	/* It does no harm to share a terminal or /dev/null with standard output, or to use 2>&1. */
	return target.fd == STDOUT_FILENO ||
	       (target.fd > STDERR_FILENO && is_open_as(&target, STDOUT_FILENO) &&
		!S_ISCHR(target.status.st_mode));
}

static int fail_with(int code)
{
	errno = code;
	return -1;
}

static int open_direct(const struct target *target)
{
	if (target->fd < 0)
		return open(target->path, O_WRONLY | O_NOCTTY | O_CLOEXEC |
						  (S_ISREG(target->status.st_mode) ? O_APPEND : 0));
	/* A descriptor that closes on exec was not inherited, so it is one of kprof's own. */
	if (fcntl(target->fd, F_GETFD) != 0 || (fcntl(target->fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return fail_with(EBADF);
	/*
	 * A duplicate descriptor shares the file offset, so we do not overwrite what others write
	 * there.
	 */
	return fcntl(target->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

/* The errno with which the final rename() would fail, or 0. */
static int rename_errno(const struct target *target, const char *directory)
{
	struct stat parent;
	struct statx file;
	uid_t user = geteuid();

	if (target->code)
		return target->code == ENOENT && *target->path ? 0 : target->code;
	if (stat(directory, &parent) == 0 && (parent.st_mode & S_ISVTX) && user != 0 &&
	    user != parent.st_uid && user != target->status.st_uid)
		return EPERM;
	if (statx(AT_FDCWD, target->path, 0, 0, &file) < 0)
		return 0;
	if (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		return EPERM;
	return file.stx_attributes & STATX_ATTR_MOUNT_ROOT ? EBUSY : 0;
}

/* Gives @fd the owner, mode and ACL of the file that it replaces, as far as this user may. */
static void keep_permissions(int fd, const struct target *old)
{
	AUTO_FREE char *acl = xcalloc(XATTR_SIZE_MAX, 1);
	ssize_t acl_size = getxattr(old->path, ACL_ATTRIBUTE, acl, XATTR_SIZE_MAX);
	mode_t mode = old->status.st_mode & ACCESSPERMS;

	/* If the group changes, the new group gets only the permissions that all users had. */
	if (fchown(fd, old->status.st_uid, old->status.st_gid) < 0 &&
	    fchown(fd, -1, old->status.st_gid) < 0)
		mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
	if (acl_size > 0)
		fsetxattr(fd, ACL_ATTRIBUTE, acl, acl_size, 0);
	else
		fremovexattr(fd, ACL_ATTRIBUTE);
	fchmod(fd, mode);
}

/* The name is hidden, so that a command that reads the whole directory skips the file. */
static char *temporary_name(const char *path)
{
	AUTO_FREE char *directory = path_directory(path);
	struct timespec now;

	/* Processes in two containers can have the same id. */
	clock_gettime(CLOCK_REALTIME, &now);
	return xasprintf("%s/.kprof.%d.%lx.%lx.tmp", directory, getpid(), now.tv_sec, now.tv_nsec);
}

/* A file with no name leaves nothing behind when the program is killed. */
static int open_replacement(struct output *output, const struct target *target, mode_t mode)
{
	AUTO_FREE char *directory = path_directory(target->path);
	int code = rename_errno(target, directory), fd = -1;

	if (code)
		return fail_with(code);
	if (!target->code)
		mode = S_IRUSR | S_IWUSR;
	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (fd < 0) {
		output->temporary = temporary_name(target->path);
		fd = open(output->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
	}
	if (fd >= 0 && !target->code)
		keep_permissions(fd, target);
	return fd;
}

static struct error *cannot_write(const char *path)
{
	return strcmp(path, "-") == 0 ? error_errno("cannot write to standard output") :
					error_errno("%s: cannot write", path);
}

struct error *output_open(struct output *output, const char *path, unsigned int mode)
{
	CLEANUP(target_deinit) struct target target = target_of(path);

	*output = (struct output){ .path = xstrdup(target.direct ? path : target.path),
				   .direct = target.direct };

	int fd = target.direct ? open_direct(&target) : open_replacement(output, &target, mode);

	if (fd >= 0)
		output->stream = fdopen(fd, "w");
	if (output->stream)
		return NULL;

	struct error *error = cannot_write(path);

	if (fd >= 0)
		close(fd);
	return error;
}

struct error *output_probe(const char *path)
{
	CLEANUP(target_deinit) struct target target = target_of(path);
	CLEANUP(output_close) struct output trial = { 0 };

	if (target.fd < 0 && !target.code && S_ISFIFO(target.status.st_mode))
		return access(path, W_OK) == 0 ? NULL : cannot_write(path);
	TRY(output_open(&trial, path, S_IRUSR | S_IWUSR));
	/* A device that takes no data refuses an empty write too. */
	if (S_ISCHR(target.status.st_mode) && write(fileno(trial.stream), "", 0) < 0)
		return cannot_write(path);
	return NULL;
}

struct error *output_flush(struct output *output)
{
	if (fflush(output->stream) != 0 || ferror(output->stream))
		return cannot_write(output->path);
	return output->direct ? NULL : protect_check_unread(output->path);
}

/* Closes the stream, and leaves the whole file at @output->temporary. */
static struct error *finish(struct output *output)
{
	FILE *stream = output->stream;

	TRY(output_flush(output));
	if (!output->temporary) {
		AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fileno(stream));

		output->temporary = temporary_name(output->path);
		if (linkat(AT_FDCWD, link, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW) < 0)
			return cannot_write(output->path);
	}
	output->stream = NULL;
	return fclose(stream) == 0 ? NULL : cannot_write(output->path);
}

struct error *output_stage(struct output *output, const char *name)
{
	TRY(finish(output));
	if (rename(output->temporary, name) < 0)
		return cannot_write(name);
	free(output->temporary);
	output->temporary = xstrdup(name);
	return NULL;
}

struct error *output_commit(struct output *output)
{
	if (output->direct)
		return output_flush(output);

	bool staged = !output->stream;

	if (!staged)
		TRY(finish(output));

	struct error *error =
		rename(output->temporary, output->path) < 0 ? cannot_write(output->path) : NULL;

	/* Other files may depend on a staged one by now, so it stays even after an error. */
	if (!error || staged) {
		free(output->temporary);
		output->temporary = NULL;
	}
	return error;
}

void output_close(struct output *output)
{
	if (output->stream)
		fclose(output->stream);
	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){ 0 };
}

struct error *file_write(const char *path, unsigned int mode, const void *data, size_t size)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, path, mode));
	if (size)
		fwrite(data, 1, size, output.stream);
	return output_commit(&output);
}

struct error *output_lock(struct output_lock *lock, const char *path)
{
	AUTO_FREE char *name = path_hidden(path, ".lock");

	for (;;) {
		int fd = open(name, O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
		struct stat held, named;

		/* NFS locks only a file that is open for writing; another user's may not be. */
		if (fd < 0 && errno == EACCES)
			fd = open(name, O_CREAT | O_RDONLY | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
		if (fd < 0)
			return cannot_write(name);
		if (TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) < 0 || fstat(fd, &held) < 0) {
			struct error *error = error_errno("%s: cannot lock", name);

			close(fd);
			return error;
		}
		/*
		 * Each holder removes the lock file, so a lock counts only if its file is still
		 * there.
		 */
		if (stat(name, &named) == 0 && same_inode(&held, &named)) {
			*lock = (struct output_lock){ xstrdup(name), fd };
			return NULL;
		}
		close(fd);
	}
}

void output_unlock(struct output_lock *lock)
{
	if (!lock->path)
		return;
	unlink(lock->path);
	close(lock->fd);
	free(lock->path);
	lock->path = NULL;
}
