// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "kprof/vm/embedded.h"
#include "kprof/vm/protocol.h"
#include "lib/base/process.h"
#include "lib/base/scratch.h"
#include "lib/base/text.h"

/*
 * With the syslog format, info_print_prefix() in kernel/printk/printk.c starts each line with its
 * priority, which tells the kernel's messages from those that programs write to /dev/kmsg.
 * The timer check and the crypto self-tests are left out to save time.
 */
#define KERNEL_ARGUMENTS                                                              \
	"console=ttyS0 earlyprintk=serial console_msg_format=syslog ignore_loglevel " \
	"no_timer_check cryptomgr.notests oops=panic panic=-1 rdinit=" GUEST_INIT

#define FD_PATH "/proc/self/fd/%d"

/*
 * QEMU inherits these files as descriptors, and none has a name. So nothing is left behind if kprof
 * is killed, and no path has to be quoted for QEMU's option syntax.
 */
enum {
	FILE_KERNEL = MACHINE_STREAMS,
	FILE_INITRAMFS,
	FILE_PLUGIN,
	FILE_COUNT
};

struct qemu_files {
	int fds[FILE_COUNT];
	int count;
};

static void close_files(struct qemu_files *files)
{
	while (files->count)
		close(files->fds[--files->count]);
}

/* The outputs can grow large, so they are unlinked files on disk. */
static struct error *open_streams(struct qemu_files *files)
{
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *path = scratch_path(&scratch, "stream");

	while (files->count < MACHINE_STREAMS) {
		int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);

		if (fd < 0)
			return error_errno("%s: cannot write", path);
		files->fds[files->count++] = fd;
		unlink(path);
	}
	return NULL;
}

/* The inputs are in memory, since the plugin would not load if $TMPDIR were mounted noexec. */
static struct error *add_input(struct qemu_files *files, const uint8_t *bytes, size_t size)
{
	int fd = memfd_create("kprof", 0);

	if (fd < 0)
		return error_errno("cannot make a file in memory");
	files->fds[files->count++] = fd;
	for (ssize_t written; size; bytes += written, size -= written)
		if ((written = write(fd, bytes, size)) < 0)
			return error_errno("cannot write to a file in memory");
	return NULL;
}

PRINTF(3, 4) static void add_option(text_vec *argv, const char *name, const char *format, ...)
{
	va_list args;

	vec_push(argv, xstrdup(name));
	va_start(args, format);
	vec_push(argv, xvasprintf(format, args));
	va_end(args);
}

static void add_arguments(text_vec *argv, const struct vm_machine *machine, const int *fds)
{
	vec_push(argv, xstrdup("-nodefaults"));
	vec_push(argv, xstrdup("-no-user-config"));
	vec_push(argv, xstrdup("-no-reboot"));
	add_option(argv, "-display", "none");
	add_option(argv, "-nic", "none");
	add_option(argv, "-accel", "tcg,thread=single");
	/*
	 * A kernel without ACPI finds its CPUs in smp_read_mpc() in arch/x86/kernel/mpparse.c. The
	 * firmware lists only one CPU of each socket there, so each CPU gets a socket of its own.
	 */
	add_option(argv, "-smp", "sockets=%" PRIu64, machine->cpus);
	/*
	 * With -icount the guest's clock counts instructions, so the host's load cannot change a
	 * run. Idle time is skipped unless there is a disk: the disk answers in real time, and the
	 * guest's timeouts would expire while it waits. With several CPUs -icount is left out,
	 * because QEMU 7.2 may then never schedule the second one.
	 */
	if (machine->cpus == 1)
		add_option(argv, "-icount", "shift=0,sleep=%s", machine->disk ? "on" : "off");
	add_option(argv, "-rtc", "base=2025-01-01,clock=vm");
	/*
	 * kaslr_get_random_long() in arch/x86/lib/kaslr.c mixes RDRAND and the TSC. Under -icount
	 * the TSC is the same in every boot, so without RDRAND the slide would be too.
	 */
	add_option(argv, "-cpu", "%s,rdrand=on", machine->cpu);
	add_option(argv, "-seed", "%" PRIu64, machine->seed);
	add_option(argv, "-m", "%" PRIu64, machine->memory);
	add_option(argv, "-kernel", FD_PATH, fds[FILE_KERNEL]);
	add_option(argv, "-initrd", FD_PATH, fds[FILE_INITRAMFS]);
	for (int port = MACHINE_CONSOLE; port <= MACHINE_WORKLOAD_OUTPUT; port++)
		add_option(argv, "-serial", "file:" FD_PATH, fds[port]);
	if (machine->counts)
		add_option(argv, "-plugin", FD_PATH ",counts=%d,samples=%d,period=%" PRIu64,
			   fds[FILE_PLUGIN], fds[MACHINE_COUNTS], fds[MACHINE_SAMPLES],
			   machine->period);
}

static struct error *add_command_line(text_vec *argv, const struct bzimage *kernel,
				      const char *append)
{
	/*
	 * Without ACPI's timer, calibrate_APIC_clock() in arch/x86/kernel/apic/apic.c checks the
	 * local timer in a PAUSE loop, which takes QEMU 30 seconds.
	 */
	const char *own =
		kernel->has_acpi ? KERNEL_ARGUMENTS " " : KERNEL_ARGUMENTS " nolapic_timer ";

	/*
	 * copy_bootdata() in arch/x86/kernel/head64.c copies a fixed size. A longer line loses its
	 * end and its NUL, and a sound kernel may then panic.
	 */
	if (kernel->cmdline_size && strlen(own) + strlen(append) > kernel->cmdline_size)
		return error_remedy(
			error_failed(
				"--append: %zu bytes are too many: %s takes a command line of %" PRIu32
				", and kprof needs %zu of them",
				strlen(append), kernel->path, kernel->cmdline_size, strlen(own)),
			"shorten it");
	add_option(argv, "-append", "%s%s", own, append);
	return NULL;
}

/*
 * The disk is passed by its path, so that QEMU can find a qcow2 backing file beside it. With
 * snapshot=on, the guest's writes never reach the image.
 */
static struct error *add_disk(text_vec *argv, const char *path)
{
	AUTO_FREE char *absolute = realpath(path, NULL);
	AUTO_VEC VEC(char) quoted = { 0 };
	int fd = absolute ? open(absolute, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	char magic[4];

	if (fd < 0)
		return error_errno("%s: cannot open", path);

	ssize_t got = pread(fd, magic, sizeof(magic), 0);

	close(fd);
	if (got != sizeof(magic))
		return error_failed("%s: not a disk image", path);
	for (const char *at = absolute; *at; at++)
		vec_append(&quoted, *at == ',' ? ",," : at, *at == ',' ? 2 : 1);
	vec_push(&quoted, '\0');
	add_option(argv, "-drive", "file=%s,format=%s,if=virtio,snapshot=on", quoted.at,
		   memcmp(magic, "QFI\xfb", sizeof(magic)) == 0 ? "qcow2" : "raw");
	return NULL;
}

static int64_t milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Collects what QEMU prints. Returns false if it is still running after @seconds. */
static bool read_to_end(int fd, uint64_t seconds, byte_vec *text)
{
	int64_t deadline = milliseconds() + (int64_t)seconds * 1000;
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	char chunk[4096];

	for (int64_t left; (left = deadline - milliseconds()) > 0;) {
		if (poll(&wait, 1, MIN(left, INT32_MAX)) <= 0)
			continue;

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (got <= 0)
			return true;
		vec_append(text, chunk, (size_t)got);
	}
	return false;
}

/* Skips QEMU's warnings: most CPU models cause dozens, about features that TCG lacks. */
static const char *first_error_line(char *text)
{
	for (char *line; (line = strsep(&text, "\n"));)
		if (*line && !strstr(line, ": warning: "))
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

	if (strstr(line, "CPU model"))
		return error_remedy(error, "`%s -cpu help` lists the models", qemu);
	if (starts_with(line, PLUGIN_ERROR))
		return error_remedy(
			error, "set TMPDIR to a directory with more free space, or raise --period");
	if (strstr(line, "plugin"))
		return error_remedy(error, "use QEMU 7.2 or later, built with TCG plugins");
	return error;
}

static struct error *supervise(char *const argv[], uint64_t timeout, bool *timed_out)
{
	AUTO_VEC byte_vec text = { 0 };
	int channel[2];
	pid_t pid;

	if (pipe2(channel, O_CLOEXEC) < 0)
		return error_errno("%s: cannot run", argv[0]);

	struct error *error = process_start((const char *const *)argv, channel[1], &pid);

	close(channel[1]);
	*timed_out = !error && !read_to_end(channel[0], timeout, &text);
	close(channel[0]);
	if (error)
		return error;
	if (*timed_out)
		kill(pid, SIGKILL);

	int status = process_wait(pid);

	vec_push(&text, '\0');
	return *timed_out ? NULL : check_qemu_exit(argv[0], status, (char *)text.at);
}

struct error *machine_run(const struct vm_machine *machine, const struct bzimage *kernel,
			  const byte_vec *initramfs, struct machine_output *output)
{
	CLEANUP(texts_free) text_vec argv = { 0 };
	CLEANUP(close_files) struct qemu_files files = { 0 };

	*output = (struct machine_output){ 0 };
	vec_push(&argv, program_find(machine->qemu));
	if (!argv.at[0])
		return error_remedy(
			error_failed("%s: no such program", machine->qemu),
			"install QEMU (Debian: qemu-system-x86), or name it with --qemu");
	TRY(open_streams(&files));
	TRY(add_input(&files, kernel->file.data, kernel->file.size));
	TRY(add_input(&files, initramfs->at, initramfs->len));
	TRY(add_input(&files, embedded_plugin.bytes, embedded_plugin.size));
	TRY(add_command_line(&argv, kernel, machine->append ?: ""));
	add_arguments(&argv, machine, files.fds);
	if (machine->disk)
		TRY(add_disk(&argv, machine->disk));
	vec_push(&argv, NULL);
	TRY(supervise(argv.at, machine->timeout, &output->timed_out));
	for (int i = 0; i < MACHINE_STREAMS; i++) {
		AUTO_FREE char *path = xasprintf(FD_PATH, files.fds[i]);

		TRY(input_open(&output->streams[i], path, SIZE_MAX));
	}
	return NULL;
}

void machine_output_deinit(struct machine_output *output)
{
	for (int i = 0; i < MACHINE_STREAMS; i++)
		input_close(&output->streams[i]);
}
