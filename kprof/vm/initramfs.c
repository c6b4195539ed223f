// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/initramfs.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/file.h"

/* QEMU has to fit both the initramfs and the kernel into the guest's first 2 GiB. */
#define LARGEST_ARCHIVE (1U << 30)

static void put_padded(byte_vec *bytes, const void *data, size_t size)
{
	if (size)
		vec_append(bytes, data, size);
	while (bytes->len % 4)
		vec_push(bytes, 0);
}

/*
 * The "newc" format of Documentation/driver-api/early-userspace/buffer-format.rst. Every file
 * belongs to root and dates from 1970, so that the same files always give the same archive.
 */
static void put_header(struct initramfs *root, const char *name, unsigned int mode, size_t size,
		       unsigned int major, unsigned int minor)
{
	const uint32_t name_size = strlen(name) + 1;
	const uint32_t fields[13] = {
		[0] = root->paths.len, [1] = mode,   [4] = 1 /* link */, [6] = size,
		[9] = major,	       [10] = minor, [11] = name_size
	};

	vec_append(&root->bytes, "070701", 6);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		char digits[9];

		snprintf(digits, sizeof(digits), "%08" PRIx32, fields[i]);
		vec_append(&root->bytes, digits, 8);
	}
	put_padded(&root->bytes, name, name_size);
}

static bool register_path(struct initramfs *root, const char *path)
{
	if (strmap_get(&root->known, path))
		return false;
	vec_push(&root->paths, xstrdup(path));
	strmap_put(&root->known, *vec_last(&root->paths));
	return true;
}

void initramfs_add(struct initramfs *root, const char *path, unsigned int mode,
		   const void *contents, size_t size)
{
	if (!register_path(root, path))
		return;
	put_header(root, path + 1, mode, size, 0, 0);
	put_padded(&root->bytes, contents, size);
}

void initramfs_add_device(struct initramfs *root, const char *path, unsigned int major,
			  unsigned int minor)
{
	if (register_path(root, path))
		put_header(root, path + 1, S_IFCHR | 0666, 0, major, minor);
}

bool initramfs_hides(const char *path)
{
	AUTO_FREE char *inside = xasprintf("%s/", path);

	return starts_with(inside, "/dev/") || starts_with(inside, "/proc/") ||
	       starts_with(inside, "/sys/");
}

static struct error *open_within_limit(const struct initramfs *root, struct input *file,
				       const char *path)
{
	TRY(input_open(file, path, LARGEST_ARCHIVE));
	if (root->bytes.len + file->size > LARGEST_ARCHIVE)
		return error_failed("%s: the guest's files would take more than 1 GiB", path);
	return NULL;
}

struct error *initramfs_copy(struct initramfs *root, const char *path, const char *inside,
			     unsigned int mode)
{
	CLEANUP(input_close) struct input file = { 0 };

	TRY(open_within_limit(root, &file, path));
	initramfs_add(root, inside, mode, file.data, file.size);
	return NULL;
}

static struct error *mirror_link(struct initramfs *root, const char *directory, const char *path)
{
	char target[PATH_MAX] = "";
	ssize_t length = readlink(path, target, sizeof(target) - 1);

	if (length < 0)
		return error_errno("%s: cannot read", path);
	initramfs_add(root, path, S_IFLNK | 0777, target, length);

	AUTO_FREE char *absolute = xasprintf("%s/%s", *target == '/' ? "" : directory, target);

	return initramfs_mirror(root, absolute);
}

/* @directory has no symbolic link in it, and is empty for the root. */
static struct error *mirror_entry(struct initramfs *root, const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
	struct stat status;

	if (initramfs_hides(path))
		return error_remedy(
			error_failed("%s: would be hidden by a file system that the guest mounts",
				     path),
			"keep the workload's files outside /dev, /proc and /sys");
	if (strmap_get(&root->known, path))
		return NULL;
	if (lstat(path, &status) < 0)
		return error_errno("%s: cannot read", path);
	if (S_ISLNK(status.st_mode))
		return mirror_link(root, directory, path);
	if (S_ISREG(status.st_mode))
		return initramfs_copy(root, path, path, status.st_mode);
	if (!S_ISDIR(status.st_mode))
		return error_failed("%s: not a file or a directory", path);
	initramfs_add(root, path, status.st_mode, NULL, 0);
	return NULL;
}

struct error *initramfs_mirror(struct initramfs *root, const char *path)
{
	AUTO_FREE char *directory_copy = xstrdup(path), *name_copy = xstrdup(path);
	const char *directory = dirname(directory_copy), *name = basename(name_copy);

	if (*name == '/')
		return NULL;
	TRY(initramfs_mirror(root, directory));
	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return NULL;

	AUTO_FREE char *resolved = realpath(directory, NULL);

	if (!resolved)
		return error_errno("%s: cannot read", directory);
	return mirror_entry(root, strcmp(resolved, "/") == 0 ? "" : resolved, name);
}

void initramfs_finish(struct initramfs *root)
{
	put_header(root, "TRAILER!!!", 0, 0, 0, 0);
}

struct error *initramfs_append(struct initramfs *root, const char *path)
{
	CLEANUP(input_close) struct input archive = { 0 };

	TRY(open_within_limit(root, &archive, path));
	if (!archive.size)
		return error_failed("%s: the initramfs is empty", path);
	put_padded(&root->bytes, archive.data, archive.size);
	/* Count all of it as compressed: a plain cpio of microcode often precedes the real one. */
	root->compressed_size = archive.size;
	return NULL;
}

void initramfs_deinit(struct initramfs *root)
{
	texts_free(&root->paths);
	vec_free(&root->bytes);
	strmap_deinit(&root->known);
}
