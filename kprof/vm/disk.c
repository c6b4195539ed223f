// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/disk.h"

#include <stdio.h>
#include <unistd.h>

#include "kprof/vm/qemu.h"
#include "lib/base/process.h"

/* The file is sparse, so it takes only what the guest writes. */
#define DISK_SECTORS (4L << 21)
#define SECTOR_BYTES 512
#define ANY_UUID "6b70726f-6600-4000-8000-000000000000"
/* What distributions use, without the features that are newer than Linux 5.10. */
#define FEATURES                                                                                     \
	"none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file," \
	"huge_file,dir_nlink,extra_isize,metadata_csum"

/* Nothing of the host's configuration, clock or randomness gets into the file system. */
static struct error *format(const char *mke2fs, const char *path)
{
	static const char extended[] =
		"hash_seed=" ANY_UUID ",lazy_itable_init=1,lazy_journal_init=1,nodiscard";
	static const char features[] = FEATURES;
	/* clang-format off */
	const char *const argv[] = {
		"/usr/bin/env", "MKE2FS_CONFIG=/dev/null", "E2FSPROGS_FAKE_TIME=1700000000", mke2fs,
		"-qF", "-b4096", "-I256", "-U", ANY_UUID, "-O", features, "-E", extended, path, NULL
	};
	/* clang-format on */
	AUTO_FREE char *output = NULL;
	int status;

	TRY(process_run(argv, &output, &status));
	if (!status)
		return NULL;
	return error_remedy(error_failed("cannot make the guest's disk: %s", output),
			    "set TMPDIR to a directory with more free space");
}

/*
 * To QEMU the disk is a VMDK with one flat extent. Unlike the raw driver, block/vmdk.c serves one
 * request at a time, so they always complete in the same order.
 */
struct error *disk_make(int blocks_fd, int descriptor_fd, bool *made)
{
	/* A user's PATH often lacks /sbin. */
	AUTO_FREE char *mke2fs = program_find("/sbin/mke2fs") ?: program_find("mke2fs");
	AUTO_FREE char *path = xasprintf(FD_PATH, blocks_fd);

	*made = mke2fs;
	if (!mke2fs)
		return NULL;
	if (ftruncate(blocks_fd, DISK_SECTORS * SECTOR_BYTES) < 0 ||
	    dprintf(descriptor_fd,
		    "# Disk DescriptorFile\nversion=1\nCID=0\nparentCID=ffffffff\n"
		    "createType=\"monolithicFlat\"\nRW %ld FLAT \"%s\" 0\n",
		    DISK_SECTORS, path) < 0)
		return error_errno("cannot make the guest's disk");
	return format(mke2fs, path);
}
