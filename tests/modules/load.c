// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Work for a file system and for a firewall, which checks every answer. It runs in the guest.
 *
 * load files DIRECTORY SEED FROM TO   does the steps FROM to TO of a seeded series of file
 *                                     operations. The earlier steps must have been done already,
 *                                     and all files are compared with a model before and after.
 * load packets SEED COUNT             sends packets over the loopback interface, and checks that
 *                                     exactly those arrive which rules.nft accepts.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define DIRECTORIES 16
#define FILES 512
#define MAX_FILE_SIZE (48 << 10)
#define MAX_WRITE 9000
#define LABEL "user.label"
#define FIRST_PORT 5000
#define PORTS 64

#define CHECK(condition) ((condition) ? (void)0 : err(1, "line %d: %s", __LINE__, #condition))

/* What a file must look like. */
struct model_file {
	bool exists;
	mode_t mode;
	uint32_t label; /* the value of its extended attribute, or 0 if it has none */
	size_t size;
	uint8_t data[MAX_FILE_SIZE];
};

struct file_name {
	char text[32];
};

static struct model_file files[FILES];
static uint64_t dice;

static uint32_t pick(uint32_t limit)
{
	dice = dice * 6364136223846793005 + 1442695040888963407;
	return (dice >> 33) % limit;
}

static struct file_name name_of(const struct model_file *file)
{
	struct file_name name;
	int number = (int)(file - files);

	snprintf(name.text, sizeof(name.text), "%d/file-%d", number % DIRECTORIES, number);
	return name;
}

static void compare_file(const struct model_file *file)
{
	static uint8_t data[MAX_FILE_SIZE + 1];
	int fd = open(name_of(file).text, O_RDONLY);
	struct stat status;
	uint32_t label = 0;

	CHECK(file->exists ? fd >= 0 : fd < 0 && errno == ENOENT);
	if (fd < 0)
		return;
	CHECK(fstat(fd, &status) == 0 && status.st_mode == (S_IFREG | file->mode));
	CHECK(read(fd, data, sizeof(data)) == (ssize_t)file->size);
	CHECK(memcmp(data, file->data, file->size) == 0);
	CHECK(fgetxattr(fd, LABEL, &label, sizeof(label)) > 0 || errno == ENODATA);
	CHECK(label == file->label);
	close(fd);
}

static void compare_directory(unsigned int number)
{
	char name[16];
	int expected = 2, listed = 0;

	snprintf(name, sizeof(name), "%u", number);
	CHECK(mkdir(name, 0755) == 0 || errno == EEXIST);
	for (unsigned int i = number; i < FILES; i += DIRECTORIES)
		expected += files[i].exists;

	DIR *directory = opendir(name);

	CHECK(directory);
	while (readdir(directory))
		listed++;
	CHECK(listed == expected);
	closedir(directory);
}

static void compare_all(void)
{
	for (unsigned int i = 0; i < DIRECTORIES; i++)
		compare_directory(i);
	for (unsigned int i = 0; i < FILES; i++)
		compare_file(&files[i]);
}

/* The operations change the model, and the real file too if @real is set. */

static void write_part(struct model_file *file, bool real)
{
	size_t length = 1 + pick(pick(2) ? 300 : MAX_WRITE);
	size_t offset = pick(file->size + 1) % (MAX_FILE_SIZE - length);
	bool sync = pick(32) == 0;

	if (!file->exists)
		file->mode = 0644;
	file->exists = true;
	memset(file->data + offset, (int)pick(256), length);
	file->size = offset + length > file->size ? offset + length : file->size;
	if (!real)
		return;

	int fd = open(name_of(file).text, O_WRONLY | O_CREAT, file->mode);

	CHECK(pwrite(fd, file->data + offset, length, offset) == (ssize_t)length);
	CHECK(!sync || fsync(fd) == 0);
	close(fd);
}

static void resize(struct model_file *file, bool real)
{
	file->size = pick(MAX_FILE_SIZE);
	memset(file->data + file->size, 0, MAX_FILE_SIZE - file->size);
	CHECK(!real || truncate(name_of(file).text, file->size) == 0);
}

static void change_attributes(struct model_file *file, bool real)
{
	file->mode = 0600 | pick(0100);
	file->label = 1 + pick(1000);
	CHECK(!real || chmod(name_of(file).text, file->mode) == 0);
	CHECK(!real ||
	      setxattr(name_of(file).text, LABEL, &file->label, sizeof(file->label), 0) == 0);
}

static void move(struct model_file *file, bool real)
{
	struct model_file *other = &files[(file - files + 1 + pick(FILES - 1)) % FILES];

	*other = *file;
	memset(file, 0, sizeof(*file));
	CHECK(!real || rename(name_of(file).text, name_of(other).text) == 0);
}

static void take_step(bool real)
{
	struct model_file *file = &files[pick(FILES)];
	unsigned int choice = pick(16);

	if (!file->exists || choice < 5) {
		write_part(file, real);
	} else if (choice == 5) {
		resize(file, real);
	} else if (choice == 6) {
		change_attributes(file, real);
	} else if (choice == 7) {
		move(file, real);
	} else if (choice == 8) {
		memset(file, 0, sizeof(*file));
		CHECK(!real || unlink(name_of(file).text) == 0);
	} else if (real && choice == 9) {
		compare_directory((file - files) % DIRECTORIES);
	} else if (real) {
		compare_file(file);
	}
}

static void use_files(const char *directory, unsigned long from, unsigned long to)
{
	CHECK(chdir(directory) == 0);
	umask(0);
	for (unsigned long i = 0; i < from; i++)
		take_step(false);
	compare_all();
	for (unsigned long i = from; i < to; i++)
		take_step(true);
	compare_all();
}

/* The verdict of rules.nft on a packet for 127.0.0.@host and the port FIRST_PORT + @port. */
static bool is_accepted(unsigned int host, unsigned int port, size_t length)
{
	return port % 8 != 3 && !(host >= 16 && host <= 23) &&
	       !(host >= 40 && host <= 47 && port < 16) && !(port >= 60 && length > 400);
}

static void use_packets(unsigned long count)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	int sender = socket(AF_INET, SOCK_DGRAM, 0), receivers[PORTS];
	struct timeval patience = { .tv_sec = 10 };
	uint64_t sent[64] = { 0 }, received[64];

	for (int i = 0; i < PORTS; i++) {
		address.sin_port = htons(FIRST_PORT + i);
		receivers[i] = socket(AF_INET, SOCK_DGRAM, 0);
		CHECK(bind(receivers[i], (void *)&address, sizeof(address)) == 0);
		CHECK(!setsockopt(receivers[i], SOL_SOCKET, SO_RCVTIMEO, &patience,
				  sizeof(patience)));
	}
	for (sent[0] = 0; sent[0] < count; sent[0]++) {
		unsigned int host = 1 + pick(63), port = pick(PORTS);
		ssize_t length = 8 + pick(sizeof(sent) - 8);

		address.sin_addr.s_addr = htonl(127 << 24 | host);
		address.sin_port = htons(FIRST_PORT + port);
		CHECK(sendto(sender, sent, length, 0, (void *)&address, sizeof(address)) == length);
		if (!is_accepted(host, port, length))
			continue;
		CHECK(recv(receivers[port], received, sizeof(received), 0) == length);
		CHECK(memcmp(received, sent, length) == 0);
	}
	for (int i = 0; i < PORTS; i++)
		CHECK(recv(receivers[i], received, sizeof(received), MSG_DONTWAIT) < 0);
}

int main(int argc, char **argv)
{
	if (argc == 6 && strcmp(argv[1], "files") == 0) {
		dice = strtoul(argv[3], NULL, 10);
		use_files(argv[2], strtoul(argv[4], NULL, 10), strtoul(argv[5], NULL, 10));
	} else if (argc == 4 && strcmp(argv[1], "packets") == 0) {
		dice = strtoul(argv[2], NULL, 10);
		use_packets(strtoul(argv[3], NULL, 10));
	} else {
		errx(2, "usage: load (files DIRECTORY SEED FROM TO | packets SEED COUNT)");
	}
	return 0;
}
