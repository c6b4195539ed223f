/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's root file system, as a cpio archive in memory. Paths are absolute. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strmap.h"
#include "lib/base/vec.h"

/* Zero-initialised means empty. Of two entries for one path, the first stays. */
struct initramfs {
	byte_vec bytes;
	VEC(char *) paths;
	struct strmap known;
	size_t packed_size; /* of a compressed archive among the bytes */
};

/* @mode has the file's type too. A symbolic link's contents are its target. */
void initramfs_add(struct initramfs *root, const char *path, unsigned int mode,
		   const void *contents, size_t size);
void initramfs_add_device(struct initramfs *root, const char *path, unsigned int major,
			  unsigned int minor);
/*
 * Makes @path mean in the guest what it means here, by copying each folder and symbolic link on
 * the way, and the file at the end. A folder comes without its contents.
 */
MUST_CHECK struct error *initramfs_mirror(struct initramfs *root, const char *path);
/* Copies the file at @path here to @inside, whose folder must be there. */
MUST_CHECK struct error *initramfs_copy(struct initramfs *root, const char *path,
					const char *inside, unsigned int mode);
/* Whether the guest mounts something of its own over @path. */
bool initramfs_hides(const char *path);
void initramfs_finish(struct initramfs *root);
/* After initramfs_finish(): adds an archive, which the kernel unpacks over these files. */
MUST_CHECK struct error *initramfs_append(struct initramfs *root, const char *path);
void initramfs_deinit(struct initramfs *root);
