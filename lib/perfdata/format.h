/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The constants of perf.data that <linux/perf_event.h> lacks, for the reader and the writer. */
#pragma once

#define PERFDATA_MAGIC "PERFILE2"
#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define RECORD_HEADER_SIZE 8
#define RECORD_MAX_SIZE 65536

/* perf's name for the kernel's image. In the mmap record, the name of a symbol follows it. */
#define KERNEL_NAME "[kernel.kallsyms]"

#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_BUILD_ID_SIZE (1U << 15)

/* The records that perf adds to the kernel's. */
enum {
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

/* Bits of the header's feature map. */
enum {
	FEATURE_BUILD_ID = 2,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_EVENT_DESC = 12,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_LIMIT
};
