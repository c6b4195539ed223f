// SPDX-License-Identifier: GPL-2.0-or-later
/* The guest's file systems, and the user's root image. */
#include <glob.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"

/* A kernel may lack any of these. Errors are ignored here, and a step that needs one is skipped. */
void mount_file_systems(const char *root)
{
	static const struct {
		const char *type, *path;
	} mounts[] = {
		{ "proc", "/proc" },
		{ "sysfs", "/sys" },
		{ "devtmpfs", "/dev" },
		{ "tmpfs", "/dev/shm" },
		{ "devpts", "/dev/pts" },
		{ "tracefs", "/sys/kernel/tracing" },
		{ "cgroup2", "/sys/fs/cgroup" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		AUTO_FREE char *path = xasprintf("%s%s", root, mounts[i].path);

		mkdir(path, 0755);
		mount(mounts[i].type, path, mounts[i].type, 0, NULL);
	}
}

/* A server runs its services in cgroups, and the accounting is part of the kernel's work. */
void make_cgroup(void)
{
	static const char *const controllers[] = { "+cpu", "+io", "+memory", "+pids" };

	for (size_t i = 0; i < ARRAY_SIZE(controllers); i++)
		error_free(write_setting("/sys/fs/cgroup/cgroup.subtree_control", controllers[i]));
	mkdir(GUEST_CGROUP, 0755);
}

void mount_empty_disk(void)
{
	mkdir(GUEST_DISK, 0755);
	if (access("/dev/vda", F_OK) != 0)
		report("lacks DEVTMPFS, VIRTIO_PCI or VIRTIO_BLK, or this machine lacks mke2fs, so " GUEST_DISK
		       " is in memory");
	else if (mount("/dev/vda", GUEST_DISK, "ext4", 0, "noinit_itable") < 0)
		report("lacks EXT4_FS, so " GUEST_DISK " is in memory");
	chmod(GUEST_DISK, 01777);
}

/* get_fs_type() in fs/filesystems.c loads the module of each type that is tried. */
static bool mount_any_type(const char *device)
{
	static const char *const types[] = { "ext4",  "ext2",	  "xfs",  "btrfs",
					     "erofs", "squashfs", "minix" };

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (mount(device, GUEST_ROOT, types[i], MS_SILENT, NULL) == 0)
			return true;
	return false;
}

static bool is_root(void)
{
	return access(GUEST_ROOT "/usr", F_OK) == 0 || access(GUEST_ROOT "/bin", F_OK) == 0;
}

/* Mounts the whole disk if it has no partitions, or else the first one with /usr or /bin. */
static struct error *mount_from(const glob_t *devices)
{
	if (devices->gl_pathc == 1 && mount_any_type(devices->gl_pathv[0]))
		return NULL;
	for (size_t i = 1; i < devices->gl_pathc; i++) {
		if (!mount_any_type(devices->gl_pathv[i]))
			continue;
		if (is_root())
			return NULL;
		umount(GUEST_ROOT);
	}
	return error_failed("the root image has no file system that this kernel can mount%s",
			    devices->gl_pathc > 1 ? " and that has /usr or /bin" : "");
}

struct error *mount_root(void)
{
	glob_t devices;

	/* Errors are ignored, because these drivers may be built in. */
	error_free(modprobe("virtio_pci"));
	error_free(modprobe("virtio_blk"));
	if (glob("/dev/vda*", 0, NULL, &devices) != 0)
		return error_failed("no disk for the root image: the kernel needs DEVTMPFS, "
				    "VIRTIO_PCI and VIRTIO_BLK, built in or from --modules");

	struct error *error = mount_from(&devices);

	globfree(&devices);
	if (!error)
		mount_file_systems(GUEST_ROOT);
	return error;
}
