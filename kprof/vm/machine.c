// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "kprof/vm/disk.h"
#include "kprof/vm/embedded.h"
#include "kprof/vm/protocol.h"
#include "kprof/vm/qemu.h"
#include "lib/base/process.h"
#include "lib/base/scratch.h"

/* How long QEMU gets to write its results, once it has been asked to end. */
#define GRACE_MILLISECONDS 20000
#define NEWEST_PLUGIN_VERSION 7
/* From plugin_load() in QEMU's plugins/loader.c. */
#define WANTS_NEWER_PLUGIN "supports only a minimum version of "

struct qemu_files {
	int fds[FILE_COUNT];
};

static void close_files(struct qemu_files *files)
{
	for (int i = 0; i < FILE_COUNT; i++)
		if (files->fds[i] > 0)
			close(files->fds[i]);
}

/* The outputs and the disk can grow large, so they are unlinked files in $TMPDIR. */
static struct error *open_outputs(int *fds)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "stream");

	for (int i = 0; i <= FILE_DISK; i++) {
		fds[i] = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
		if (fds[i] < 0)
			return error_errno("%s: cannot write", path);
		unlink(path);
	}
	return NULL;
}

/* The inputs are in memory, since the plugin would not load if $TMPDIR were mounted noexec. */
static struct error *open_input(int *fd, const uint8_t *bytes, size_t size)
{
	*fd = memfd_create("kprof", 0);
	if (*fd < 0)
		return error_errno("cannot make a file in memory");
	for (ssize_t written; size; bytes += written, size -= written)
		if ((written = write(*fd, bytes, size)) < 0)
			return error_errno("cannot write to a file in memory");
	return NULL;
}

static struct error *open_files(int *fds, const struct vm_machine *machine,
				const struct bzimage *kernel, const byte_vec *initramfs)
{
	bool has_empty_disk = false;

	TRY(open_outputs(fds));
	if (!machine->disk)
		TRY(disk_make(fds[FILE_DISK_BLOCKS], fds[FILE_DISK], &has_empty_disk));
	if (!has_empty_disk) {
		close(fds[FILE_DISK]);
		fds[FILE_DISK] = 0;
	}
	TRY(open_input(&fds[FILE_KERNEL], kernel->file.data, kernel->file.size));
	TRY(open_input(&fds[FILE_INITRAMFS], initramfs->at, initramfs->len));
	TRY(open_input(&fds[FILE_PLUGIN], embedded_plugin.bytes, embedded_plugin.size));
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, &fds[FILE_MONITOR]) < 0)
		return error_errno("cannot make a socket");
	return NULL;
}

/* QEMU reads the plugin's version before it runs any of its code, and no number suits every QEMU.
 */
static struct error *set_plugin_version(int fd, int version)
{
	const int placeholder = PLUGIN_VERSION_PLACEHOLDER;
	const uint8_t *place = memmem(embedded_plugin.bytes, embedded_plugin.size, &placeholder,
				      sizeof(placeholder));

	if (pwrite(fd, &version, sizeof(version), place - embedded_plugin.bytes) < 0)
		return error_errno("cannot write to a file in memory");
	return NULL;
}

static struct error *read_streams(struct machine_output *output, const int *fds)
{
	machine_output_deinit(output);
	for (int i = 0; i < MACHINE_STREAMS; i++) {
		AUTO_FREE char *path = xasprintf(FD_PATH, fds[i]);

		TRY(input_open(&output->streams[i], path, SIZE_MAX));
	}
	return NULL;
}

static int64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Collects what QEMU prints. Returns true once it has ended, and false at @deadline or a signal. */
static bool read_until(int fd, int64_t deadline, byte_vec *text)
{
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	char chunk[4096];

	for (int64_t left;
	     (left = deadline - milliseconds()) > 0 && poll(&wait, 1, (int)left) > 0;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got <= 0)
			return true;
		vec_append(text, chunk, (size_t)got);
	}
	return false;
}

static bool watcher_goes_on(const struct vm_machine *machine, const int *fds,
			    struct machine_output *output)
{
	error_free(read_streams(output, fds));
	return !machine->watcher.look || machine->watcher.look(machine->watcher.context, output);
}

/* Returns when QEMU has ended or been killed. */
static void supervise(const struct vm_machine *machine, const int *fds, pid_t pid, int text_fd,
		      byte_vec *text, struct machine_output *output)
{
	int64_t start = milliseconds();
	bool ended = false;

	while (!ended && !output->stopped && !output->timed_out) {
		ended = read_until(text_fd, milliseconds() + 1000, text);
		output->seconds = (milliseconds() - start) / 1000;
		/* Ctrl-C reaches QEMU too, so the watcher is asked even if that has ended. */
		output->stopped = !watcher_goes_on(machine, fds, output);
		output->timed_out =
			!ended && !output->stopped && output->seconds >= machine->timeout;
	}
	if (!ended)
		kill(pid, SIGTERM);
	for (int64_t deadline = milliseconds() + GRACE_MILLISECONDS;
	     !ended && milliseconds() < deadline;)
		ended = read_until(text_fd, deadline, text);
	if (!ended)
		kill(pid, SIGKILL);
}

/* Skips QEMU's warnings: most CPU models cause dozens, about features that TCG lacks.
 * A failed assertion starts with a line of stars. */
static const char *first_error_line(char *text)
{
	for (char *line; (line = strsep(&text, "\n"));)
		if (line[strspn(line, "*")] && !strstr(line, ": warning: "))
			return line;
	return NULL;
}

static struct error *check_qemu_exit(const char *qemu, int status, char *text)
{
	const char *line = first_error_line(text);

	/* QEMU's status is 0 even if a signal stopped it or the plugin failed, so read its text. */
	if (status == 0 &&
	    !(line && (strstr(line, "terminating on signal") || starts_with(line, PLUGIN_ERROR))))
		return NULL;
	if (!line)
		return error_failed("%s: ended with status %d", qemu, status);

	struct error *error = error_failed("QEMU failed: %s", line);

	if (strstr(line, WANTS_NEWER_PLUGIN))
		return error_remedy(error, "use a newer kprof, or an older QEMU");
	if (strstr(line, "CPU model"))
		return error_remedy(error, "`%s -cpu help` lists the models", qemu);
	if (starts_with(line, PLUGIN_ERROR))
		return error_remedy(
			error, "set TMPDIR to a directory with more free space, or raise --period");
	if (strstr(line, "plugin"))
		return error_remedy(error, "use QEMU 7.2 or later, built with TCG plugins");
	return error;
}

/* Raises @version, and returns no error, if QEMU wants a newer plugin that kprof can be. */
static struct error *run_qemu(char *const argv[], const struct vm_machine *machine, const int *fds,
			      int *version, struct machine_output *output)
{
	AUTO_VEC byte_vec text = { 0 };
	int channel[2];
	pid_t pid;

	TRY(set_plugin_version(fds[FILE_PLUGIN], *version));
	if (pipe2(channel, O_CLOEXEC) < 0)
		return error_errno("%s: cannot run", argv[0]);

	struct error *error = process_start((const char *const *)argv, channel[1], &pid);

	close(channel[1]);
	if (!error)
		supervise(machine, fds, pid, channel[0], &text, output);
	close(channel[0]);
	if (error)
		return error;

	int status = process_wait(pid);

	vec_push(&text, '\0');

	const char *wish = strstr((char *)text.at, WANTS_NEWER_PLUGIN);
	long wanted = wish ? strtol(wish + strlen(WANTS_NEWER_PLUGIN), NULL, 10) : 0;

	if (wanted > *version && wanted <= NEWEST_PLUGIN_VERSION) {
		*version = (int)wanted;
		return NULL;
	}
	if (output->timed_out || output->stopped)
		return NULL;
	return check_qemu_exit(argv[0], status, (char *)text.at);
}

struct error *machine_run(const struct vm_machine *machine, const struct bzimage *kernel,
			  const byte_vec *initramfs, struct machine_output *output)
{
	AUTO_FREE char *program = program_find(machine->qemu);
	CLEANUP(close_files) struct qemu_files files = { 0 };

	*output = (struct machine_output){ 0 };
	if (!program)
		return error_remedy(
			error_failed("%s: no such program", machine->qemu),
			"install QEMU (Debian: qemu-system-x86), or name it with --qemu");
	TRY(open_files(files.fds, machine, kernel, initramfs));
	for (int version = 1, tried = 0; version != tried;) {
		CLEANUP(texts_free) text_vec argv = { 0 };

		vec_push(&argv, xstrdup(program));
		TRY(qemu_add_arguments(&argv, machine, kernel, files.fds, version == 1));
		vec_push(&argv, NULL);
		tried = version;
		TRY(run_qemu(argv.at, machine, files.fds, &version, output));
	}
	return read_streams(output, files.fds);
}

void machine_output_deinit(struct machine_output *output)
{
	for (int i = 0; i < MACHINE_STREAMS; i++)
		input_close(&output->streams[i]);
}
