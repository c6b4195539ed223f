// SPDX-License-Identifier: GPL-2.0-or-later
/* A server on io_uring. It reads some of its answers from a file, through the same ring. */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "kprof/vm/workload/service.h"

#define ENTRIES 128
#define MAX_FD 128

struct ring {
	int fd;
	struct io_uring_params layout;
	char *queues;
	struct io_uring_sqe *entries;
	uint32_t unsent;
};

struct connection {
	struct request request;
	char answer[256];
};

static uint32_t *field(const struct ring *ring, uint32_t offset)
{
	return (uint32_t *)(ring->queues + offset);
}

bool has_uring(void)
{
	struct io_uring_params layout = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &layout);

	return fd >= 0 && close(fd) == 0;
}

static void *map(const struct ring *ring, size_t size, off_t offset)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, offset);

	must(memory != MAP_FAILED, "map a ring");
	return memory;
}

/* One mapping holds both queues since Linux 5.4, and the submissions' indexes come last. */
static void ring_init(struct ring *ring)
{
	MUST(ring->fd = (int)syscall(SYS_io_uring_setup, ENTRIES, &ring->layout));
	ring->queues = map(ring, ring->layout.sq_off.array + ENTRIES * sizeof(uint32_t),
			   IORING_OFF_SQ_RING);
	ring->entries = map(ring, ENTRIES * sizeof(*ring->entries), IORING_OFF_SQES);
	for (uint32_t i = 0; i < ENTRIES; i++)
		field(ring, ring->layout.sq_off.array)[i] = i;
}

/* Its completion names the operation and the @connection. */
static void submit(struct ring *ring, uint8_t operation, int fd, int connection, void *data,
		   size_t size)
{
	uint32_t *tail = field(ring, ring->layout.sq_off.tail);

	ring->entries[*tail % ENTRIES] = (struct io_uring_sqe){
		.opcode = operation,
		.fd = fd,
		.addr = (uintptr_t)data,
		.len = size,
		.user_data = (uint64_t)connection << 8 | operation,
	};
	__atomic_store_n(tail, *tail + 1, __ATOMIC_RELEASE);
	ring->unsent++;
}

static void go_on(struct ring *ring, const struct io_uring_cqe *done, int file)
{
	static struct connection connections[MAX_FD];
	uint8_t operation = done->user_data;
	int fd = (int)(done->user_data >> 8);

	errno = -done->res;
	must(done->res >= 0 && (operation != IORING_OP_ACCEPT || done->res < MAX_FD),
	     "use io_uring");
	if (operation == IORING_OP_ACCEPT) {
		submit(ring, IORING_OP_ACCEPT, fd, fd, NULL, 0);
		fd = done->res;
	}

	struct connection *connection = &connections[fd];
	size_t size = answer_size(SERVICE_URING, connection->request.number);

	if (operation == IORING_OP_READ)
		submit(ring, IORING_OP_SEND, fd, fd, connection->answer, size);
	else if (operation != IORING_OP_RECV)
		submit(ring, IORING_OP_RECV, fd, fd, &connection->request,
		       sizeof(connection->request));
	else if (done->res == 0)
		MUST(close(fd));
	else if (connection->request.number % 3 == 0)
		submit(ring, IORING_OP_READ, file, fd, connection->answer, size);
	else
		submit(ring, IORING_OP_SEND, fd, fd, pattern, size);
}

void serve_with_uring(int listener)
{
	struct ring ring = { 0 };
	int file = open(ON_DISK "/answers", O_RDWR | O_CREAT, 0644);

	MUST(write(file, pattern, PAGE));
	ring_init(&ring);
	submit(&ring, IORING_OP_ACCEPT, listener, listener, NULL, 0);

	const struct io_cqring_offsets *offsets = &ring.layout.cq_off;
	const struct io_uring_cqe *completions = (const void *)field(&ring, offsets->cqes);
	uint32_t *head = field(&ring, offsets->head), *tail = field(&ring, offsets->tail);

	for (;;) {
		long sent = syscall(SYS_io_uring_enter, ring.fd, ring.unsent, 1,
				    IORING_ENTER_GETEVENTS, NULL, 0);

		must(sent >= 0 || errno == EINTR, "enter the ring");
		ring.unsent -= MAX(sent, 0);
		while (*head != __atomic_load_n(tail, __ATOMIC_ACQUIRE)) {
			go_on(&ring, &completions[*head % ring.layout.cq_entries], file);
			__atomic_store_n(head, *head + 1, __ATOMIC_RELEASE);
		}
	}
}
