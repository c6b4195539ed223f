// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The workload of `make bench-native`, built into User Mode Linux as fs/kprof_bench.c. It calls
 * the bodies of system calls from the init thread, so the time is that of kernel code alone.
 *
 * Each byte on standard input asks for one turn: w for the web mix, m for the mail mix, and W or M
 * for the same with cold caches. The answer is a line with the median cycles for a request and a
 * checksum of all replies so far. The kernel ends when its input does.
 */
#include <linux/crc32.h>
#include <linux/ctype.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/init_syscalls.h>

#include <linux/namei.h>
#include <linux/pipe_fs_i.h>
#include <linux/rtnetlink.h>
#include <linux/sort.h>
#include <net/tcp.h>
#include <os.h>

#include "internal.h"

#define WARM_REQUESTS 100
#define COLD_REQUESTS 20
#define APPLICATION_BYTES SZ_1M
#define PAGE_PATH "/srv/site/index.html"
#define PAGE_BYTES 1400
#define MAIL_BYTES 6000

/* User Mode Linux is linked with the host's C library. */
__noreturn void _exit(int status);

struct link {
	struct socket *client, *server;
};

static struct {
	struct socket *listener;
	struct link web, backend, resolver;
	struct file *log[2];
	char text[MAIL_BYTES], reply[MAIL_BYTES];
	u32 checksum;
} bench;

static __printf(1, 2) void print(const char *format, ...)
{
	va_list arguments;
	char line[256];

	va_start(arguments, format);
	os_write_file(1, line, vscnprintf(line, sizeof(line), format, arguments));
	va_end(arguments);
}

#define EXPECT(call, wanted)                                   \
	do {                                                   \
		long result = (call);                          \
		if (result != (wanted)) {                      \
			print("%s gave %ld\n", #call, result); \
			_exit(1);                              \
		}                                              \
	} while (0)

static struct sockaddr *loopback(u16 port)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons(port);
	return (struct sockaddr *)&address;
}

static struct socket *new_socket(int family, int type)
{
	struct socket *socket;

	EXPECT(sock_create(family, type, 0, &socket), 0);
	return socket;
}

static struct link connect_tcp(void)
{
	struct link link = { .client = new_socket(AF_INET, SOCK_STREAM) };

	EXPECT(kernel_connect(link.client, loopback(80), sizeof(struct sockaddr_in), 0), 0);
	EXPECT(kernel_accept(bench.listener, &link.server, 0), 0);
	return link;
}

/* Sends @size bytes of @data, and receives them into bench.reply. */
static void deliver(struct socket *sender, struct socket *receiver, char *data, size_t size)
{
	struct msghdr sent = {}, received = {};

	EXPECT(kernel_sendmsg(sender, &sent, &(struct kvec){ data, size }, 1, size), size);
	EXPECT(kernel_recvmsg(receiver, &received, &(struct kvec){ bench.reply, size }, 1, size,
			      MSG_WAITALL),
	       size);
}

static struct file *open_file(const char *path, int flags)
{
	struct file *file = filp_open(path, flags, 0644);

	EXPECT(PTR_ERR_OR_ZERO(file), 0);
	return file;
}

static void write_file(const char *path, char *data, size_t size)
{
	struct file *file = open_file(path, O_WRONLY | O_CREAT | O_EXCL);

	EXPECT(kernel_write(file, data, size, &file->f_pos), size);
	EXPECT(vfs_fsync(file, 0), 0);
	__fput_sync(file);
}

/* The mix that the profile is made from: ask a backend, send a file, and log the request. */
static void serve_page(void)
{
	static char page[PAGE_BYTES];
	struct kstat status;
	struct file *file;

	deliver(bench.web.client, bench.web.server, bench.text, 300);
	deliver(bench.backend.client, bench.backend.server, bench.text, 120);
	deliver(bench.backend.server, bench.backend.client, bench.text, 40);
	file = open_file(PAGE_PATH, O_RDONLY);
	EXPECT(vfs_getattr(&file->f_path, &status, STATX_BASIC_STATS, 0), 0);
	EXPECT(kernel_read(file, page, status.size, &file->f_pos), PAGE_BYTES);
	__fput_sync(file);
	deliver(bench.web.server, bench.web.client, page, PAGE_BYTES);
	EXPECT(kernel_write(bench.log[1], bench.text, 80, NULL), 80);
	EXPECT(kernel_read(bench.log[0], bench.reply, 80, NULL), 80);
}

/* A mix that the profile never saw: a new connection, a name lookup, and a file in a spool. */
static void receive_mail(void)
{
	struct link link = connect_tcp();

	deliver(bench.resolver.client, bench.resolver.server, bench.text, 60);
	deliver(link.server, link.client, bench.text, 30);
	deliver(link.client, link.server, bench.text, MAIL_BYTES);
	write_file("/srv/incoming", bench.reply, MAIL_BYTES);
	EXPECT(do_renameat2(AT_FDCWD, getname_kernel("/srv/incoming"), AT_FDCWD,
			    getname_kernel("/srv/site/mail"), 0),
	       0);
	EXPECT(do_unlinkat(AT_FDCWD, getname_kernel("/srv/site/mail")), 0);
	/* A reset leaves no socket in TIME_WAIT, so that every request does the same work. */
	sock_no_linger(link.client->sk);
	sock_release(link.client);
	sock_release(link.server);
}

static void __init start_services(void)
{
	const int size = sizeof(struct sockaddr_in);

	for (size_t i = 0; i < sizeof(bench.text); i++)
		bench.text[i] = i * 7;
	EXPECT(init_mkdir("/srv", 0755), 0);
	EXPECT(init_mount("tmpfs", "/srv", "tmpfs", 0, NULL), 0);
	EXPECT(init_mkdir("/srv/site", 0755), 0);
	write_file(PAGE_PATH, bench.text + 1, PAGE_BYTES);
	EXPECT(create_pipe_files(bench.log, 0), 0);

	rtnl_lock();
	EXPECT(dev_change_flags(init_net.loopback_dev, IFF_UP, NULL), 0);
	rtnl_unlock();
	bench.listener = new_socket(AF_INET, SOCK_STREAM);
	EXPECT(kernel_bind(bench.listener, loopback(80), size), 0);
	EXPECT(kernel_listen(bench.listener, 16), 0);
	bench.web = connect_tcp();

	bench.resolver.server = new_socket(AF_INET, SOCK_DGRAM);
	bench.resolver.client = new_socket(AF_INET, SOCK_DGRAM);
	EXPECT(kernel_bind(bench.resolver.server, loopback(53), size), 0);
	EXPECT(kernel_connect(bench.resolver.client, loopback(53), size, 0), 0);

	bench.backend.server = new_socket(AF_UNIX, SOCK_STREAM);
	bench.backend.client = new_socket(AF_UNIX, SOCK_STREAM);
	EXPECT(bench.backend.client->ops->socketpair(bench.backend.client, bench.backend.server),
	       0);
}

typedef void code_t(void);

/*
 * Stands for the application that runs between system calls: one jump in each cache line. It is
 * written at run time so that no optimiser can shorten it.
 */
static code_t *__init make_application(void)
{
	const u8 jump_to_next_line[] = { 0xeb, 64 - 2 }, ret = 0xc3;
	static u8 code[APPLICATION_BYTES] __aligned(PAGE_SIZE);

	EXPECT(os_protect_memory(code, sizeof(code), true, true, true), 0);
	for (size_t line = 0; line < APPLICATION_BYTES; line += 64)
		memcpy(code + line, jump_to_next_line, sizeof(jump_to_next_line));
	code[APPLICATION_BYTES - 64] = ret;
	return (code_t *)code;
}

static u64 fenced_cycles(void)
{
	u64 cycles;

	asm volatile("lfence" : : : "memory");
	cycles = __builtin_ia32_rdtsc();
	asm volatile("lfence" : : : "memory");
	return cycles;
}

/* branches.c counts between these. The bytes are those of kprof/vm/protocol.h. */
#define MARKER(number) asm volatile(".byte 0x0f, 0x1f, 0x84, 0x00, 0x6b, 0x70, 0x72, " #number)
#define START_COUNTING MARKER(2)
#define STOP_COUNTING MARKER(3)

static noinline u64 time_request(code_t *request)
{
	u64 start = fenced_cycles();

	START_COUNTING;
	request();
	STOP_COUNTING;
	return fenced_cycles() - start;
}

static int compare_cycles(const void *a, const void *b)
{
	return *(const u64 *)a < *(const u64 *)b ? -1 : *(const u64 *)a > *(const u64 *)b;
}

static void take_turn(code_t *request, code_t *application)
{
	static u64 cycles[WARM_REQUESTS];
	unsigned int requests = application ? COLD_REQUESTS : WARM_REQUESTS;

	for (unsigned int i = 0; i < requests; i++) {
		bench.text[0]++;
		if (application)
			application();
		cycles[i] = time_request(request);
		bench.checksum = crc32_le(bench.checksum, bench.reply, 100);
		cond_resched();
	}
	sort(cycles, requests, sizeof(*cycles), compare_cycles, NULL);
	print("result %llu %08x\n", cycles[requests / 2], bench.checksum);
}

static bool next_turn(char *turn)
{
	int size;

	/* The kernel's timer is a signal. */
	do
		size = os_read_file(0, turn, 1);
	while (size == -EINTR);
	return size == 1;
}

static int __init run(void)
{
	code_t *application = make_application();
	char turn;

	EXPECT(os_set_fd_block(0, true), 0);
	start_services();
	while (next_turn(&turn))
		take_turn(tolower(turn) == 'w' ? serve_page : receive_mail,
			  isupper(turn) ? application : NULL);
	_exit(0);
}
late_initcall_sync(run);
