// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/qemu.h"

#include <fcntl.h>
#include <unistd.h>

#include "kprof/vm/protocol.h"

/*
 * With the syslog format, info_print_prefix() in kernel/printk/printk.c starts each line with its
 * priority, which tells the kernel's messages from those that programs write to /dev/kmsg.
 * The timer check and the crypto self-tests are left out to save time.
 */
#define KERNEL_ARGUMENTS                                                              \
	"console=ttyS0 earlyprintk=serial console_msg_format=syslog ignore_loglevel " \
	"no_timer_check cryptomgr.notests oops=panic panic=-1 rdinit=" GUEST_INIT

/* Requests are handled as the guest makes them, not by a thread that watches for them. */
#define VIRTIO_OPTIONS "disable-legacy=on,ioeventfd=off"

PRINTF(3, 4) static void add_option(text_vec *argv, const char *name, const char *format, ...)
{
	va_list args;

	vec_push(argv, xstrdup(name));
	va_start(args, format);
	vec_push(argv, xvasprintf(format, args));
	va_end(args);
}

static uint64_t all_cpus(const struct vm_machine *machine)
{
	return machine->cpus + machine->client_cpu;
}

/*
 * retbleed=stuff and indirect_target_selection=stuff switch on call depth tracking, which needs
 * CMPXCHG16B. this_cpu_cmpxchg16b_emu() in arch/x86/lib/cmpxchg16b_emu.S returns its result in ZF,
 * and call_depth_return_thunk in arch/x86/lib/retpoline.S overwrites that, so kfree() never ends.
 */
static bool tracks_call_depth(const struct vm_machine *machine)
{
	return machine->append && strstr(machine->append, "=stuff");
}

/*
 * With -icount the guest's clock counts instructions, so the host's load cannot change a run. Idle
 * time is skipped if the plugin is there to wait for the disk, whose requests would otherwise time
 * out in the guest.
 *
 * QEMU 7.2 lets a busy CPU run until the next timer, and the next CPU then finds no time left
 * (rr_cpu_thread_fn() in accel/tcg/tcg-accel-ops-rr.c). So a spare CPU, which the kernel never
 * starts, takes that turn before each one that it does.
 */
static void add_cpus(text_vec *argv, const struct vm_machine *machine, const struct bzimage *kernel,
		     bool may_be_old)
{
	uint64_t count = all_cpus(machine);
	int model_length = (int)strcspn(machine->cpu, ",");
	/*
	 * A kernel without ACPI finds its CPUs in smp_read_mpc() in arch/x86/kernel/mpparse.c. The
	 * firmware lists only one CPU of each socket there, so each CPU gets a socket of its own.
	 */
	uint64_t sockets = kernel->has_acpi ? 1 : 2 * count - 1;
	uint64_t cores = kernel->has_acpi ? 2 * count - 1 : 1;

	add_option(argv, "-accel", "tcg,thread=single");
	add_option(argv, "-icount", "shift=0,sleep=%s", machine->counts ? "off" : "on");
	/*
	 * kaslr_get_random_long() in arch/x86/lib/kaslr.c mixes RDRAND and the TSC. Under -icount
	 * the TSC is the same in every boot, so without RDRAND the slide would be too.
	 *
	 * In QEMU 7.2, CMPXCHG16B can copy an earlier operand into the flags, because disas_insn()
	 * in target/i386/tcg/translate.c does not save their state first. That crashes Debian's
	 * kernel.
	 */
	add_option(argv, "-cpu", "%.*s%s%s,rdrand=on", model_length, machine->cpu,
		   may_be_old && !tracks_call_depth(machine) ? ",cx16=off" : "",
		   machine->cpu + model_length);
	add_option(argv, "-smp",
		   "1,sockets=%" PRIu64 ",cores=%" PRIu64 ",threads=1,maxcpus=%" PRIu64, sockets,
		   cores, sockets * cores);
	for (uint64_t turn = 1; turn < sockets * cores; turn++) {
		uint64_t number = turn % 2 ? count + turn / 2 : turn / 2;

		add_option(argv, "-device",
			   "%.*s-x86_64-cpu,socket-id=%" PRIu64 ",core-id=%" PRIu64 ",thread-id=0",
			   model_length, machine->cpu, number / cores, number % cores);
	}
}

/* Two network cards on a hub with nothing else on it. They send by the guest's clock. */
static void add_network(text_vec *argv)
{
	add_option(argv, "-nic", "none");
	for (int card = 0; card < 2; card++) {
		add_option(argv, "-netdev", "hubport,id=net%d,hubid=0", card);
		add_option(
			argv, "-device",
			"virtio-net-pci,netdev=net%d,romfile=,tx=timer,x-txtimer=20000," VIRTIO_OPTIONS,
			card);
	}
}

static void add_plugin(text_vec *argv, const struct vm_machine *machine, const int *fds)
{
	add_option(argv, "-plugin",
		   FD_PATH ",counts=%d,progress=%d,samples=%d,period=%" PRIu64
			   ",branches=%d,monitor=%d",
		   fds[FILE_PLUGIN], fds[MACHINE_COUNTS], fds[MACHINE_PROGRESS],
		   fds[MACHINE_SAMPLES], machine->period,
		   machine->exact ? fds[MACHINE_BRANCHES] : 0, fds[FILE_MONITOR_CLIENT]);
	add_option(argv, "-chardev", "socket,id=monitor,fd=%d", fds[FILE_MONITOR]);
	add_option(argv, "-qmp", "chardev:monitor");
}

static struct error *add_command_line(text_vec *argv, const struct vm_machine *machine,
				      const struct bzimage *kernel)
{
	const char *append = machine->append ?: "";
	/*
	 * Without ACPI's timer, calibrate_APIC_clock() in arch/x86/kernel/apic/apic.c checks the
	 * local timer in a PAUSE loop, which takes QEMU 30 seconds.
	 */
	AUTO_FREE char *own =
		xasprintf(KERNEL_ARGUMENTS " nr_cpus=%" PRIu64 " %s%s", all_cpus(machine),
			  machine->plain_indirect_calls ? "spectre_v2=off " : "",
			  kernel->has_acpi ? "" : "nolapic_timer ");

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
static struct error *add_root_image(text_vec *argv, const char *path)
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
	add_option(argv, "-drive", "id=disk,if=none,file=%s,format=%s,snapshot=on", quoted.at,
		   memcmp(magic, "QFI\xfb", sizeof(magic)) == 0 ? "qcow2" : "raw");
	return NULL;
}

static struct error *add_disk(text_vec *argv, const struct vm_machine *machine, const int *fds)
{
	if (machine->disk)
		TRY(add_root_image(argv, machine->disk));
	else if (fds[FILE_DISK])
		add_option(argv, "-drive",
			   "id=disk,if=none,file=" FD_PATH ",format=vmdk,cache=unsafe",
			   fds[FILE_DISK]);
	else
		return NULL;
	add_option(argv, "-device",
		   "virtio-blk-pci,drive=disk,num-queues=%" PRIu64 "," VIRTIO_OPTIONS,
		   all_cpus(machine));
	return NULL;
}

struct error *qemu_add_arguments(text_vec *argv, const struct vm_machine *machine,
				 const struct bzimage *kernel, const int fds[FILE_COUNT],
				 bool may_be_old)
{
	TRY(add_command_line(argv, machine, kernel));
	vec_push(argv, xstrdup("-nodefaults"));
	vec_push(argv, xstrdup("-no-user-config"));
	vec_push(argv, xstrdup("-no-reboot"));
	add_option(argv, "-display", "none");
	add_cpus(argv, machine, kernel, may_be_old);
	add_network(argv);
	TRY(add_disk(argv, machine, fds));
	add_option(argv, "-rtc", "base=2025-01-01,clock=vm");
	add_option(argv, "-seed", "%" PRIu64, machine->seed);
	add_option(argv, "-m", "%" PRIu64, machine->memory);
	add_option(argv, "-kernel", FD_PATH, fds[FILE_KERNEL]);
	add_option(argv, "-initrd", FD_PATH, fds[FILE_INITRAMFS]);
	for (int port = MACHINE_CONSOLE; port <= MACHINE_WORKLOAD_OUTPUT; port++)
		add_option(argv, "-serial", "file:" FD_PATH, fds[port]);
	if (machine->counts)
		add_plugin(argv, machine, fds);
	return NULL;
}
