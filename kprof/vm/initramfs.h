/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guest's root file system, as a cpio archive in memory. Paths are absolute. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strmap.h"
#include "lib/base/text.h"

/* Zero-initialised means empty. Adding a path that is already there does nothing. */
struct initramfs {
	byte_vec bytes;
	text_vec paths;
	struct strmap known;
	size_t compressed_size; /* of the user's archive, which is part of @bytes */
};

/* @mode includes the file's type. A symbolic link's contents are its target. */
void initramfs_add(struct initramfs *root, const char *path, unsigned int mode,
		   const void *contents, size_t size);
void initramfs_add_device(struct initramfs *root, const char *path, unsigned int major,
			  unsigned int minor);
/*
 * Copies the host's file at @path to the same path in the guest, along with every directory and
 * symbolic link that leads to it. A directory is copied without its contents.
 */
MUST_CHECK struct error *initramfs_mirror(struct initramfs *root, const char *path);
/* Copies the host's file at @path to @inside. The directory of @inside must have been added. */
MUST_CHECK struct error *initramfs_copy(struct initramfs *root, const char *path,
					const char *inside, unsigned int mode);
/* Whether @path is in /dev, /proc or /sys, where the guest's own mounts would hide it. */
bool initramfs_hides(const char *path);
void initramfs_finish(struct initramfs *root);
/*
 * Appends another archive, after initramfs_finish(). unpack_to_rootfs() in init/initramfs.c unpacks
 * one archive after the other, so its files replace those of the same name.
 */
MUST_CHECK struct error *initramfs_append(struct initramfs *root, const char *path);
void initramfs_deinit(struct initramfs *root);
