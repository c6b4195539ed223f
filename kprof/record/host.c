// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/record/host.h"

#include <limits.h>
#include <linux/capability.h>

#include "kaslr/kallsyms.h"
#include "lib/base/file.h"
#include "lib/base/lines.h"

#define PROC_FILE_MAX_BYTES ((size_t)16 << 20)
#define SYSCTL "/proc/sys/kernel/"
#define PMUS "/sys/bus/event_source/devices/"
#define DEFAULT_SAMPLE_RATE 100000
/* CAP_PERFMON, which older headers lack. */
#define CAPABILITY_PERFMON 38

static const struct {
	const char *id, *text;
} sources[] = {
	[SOURCE_NONE] = { "none", "plain samples" },
	[SOURCE_INTEL_LBR] = { "intel-lbr", "Intel LBR" },
	[SOURCE_AMD_BRS] = { "amd-brs", "AMD BRS" },
	[SOURCE_AMD_LBR_V2] = { "amd-lbr-v2", "AMD LbrExtV2" },
};

const char *source_id(enum branch_source source)
{
	return sources[source].id;
}

const char *source_text(enum branch_source source)
{
	return sources[source].text;
}

char *host_path(const struct host *host, const char *path)
{
	return xasprintf("%s%s", host->root, path);
}

/* What follows "@key:" in a file, or with no @key its first line; "" if there is no such thing. */
static char *read_value(const struct host *host, const char *path, const char *key)
{
	AUTO_FREE char *full = host_path(host, path);
	CLEANUP(input_close) struct input input = { 0 };

	error_free(input_open(&input, full, PROC_FILE_MAX_BYTES));
	for (struct line_reader lines = lines_over(input.data, input.size, full);
	     lines_next(&lines);) {
		if (key) {
			size_t length = strlen(key);

			if ((size_t)(lines.end - lines.at) <= length ||
			    memcmp(lines.at, key, length) != 0)
				continue;
			lines_resume(&lines, lines.at + length);
			if (lines_at_end(&lines) || *lines.at != ':')
				continue;
			lines_resume(&lines, lines.at + 1);
		}
		return xstrndup(lines.at, lines.end - lines.at);
	}
	return xstrdup("");
}

static long read_number(const struct host *host, const char *path, long absent)
{
	AUTO_FREE char *text = read_value(host, path, NULL);
	char *end;
	long value = strtol(text, &end, 10);

	return end > text ? value : absent;
}

static bool has_flag(const struct host *host, const char *flag)
{
	AUTO_FREE char *all = xasprintf(" %s ", host->flags);
	AUTO_FREE char *word = xasprintf(" %s ", flag);

	return strstr(all, word);
}

static bool is_intel(const struct host *host)
{
	return strcmp(host->vendor, "GenuineIntel") == 0;
}

/*
 * The flags in /proc/cpuinfo say only what the processor has. The kernel supports it if there is a
 * caps/branches file, from branches_show() in arch/x86/events/intel/core.c or amd/core.c.
 */
static void find_source(struct host *host)
{
	static const char *const pmus[] = { "cpu", "cpu_core", "cpu_atom", "cpu_lowpower" };

	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++) {
		AUTO_FREE char *type = xasprintf(PMUS "%s/type", pmus[i]);
		AUTO_FREE char *branches = xasprintf(PMUS "%s/caps/branches", pmus[i]);
		long depth = read_number(host, branches, 0);

		host->has_counters |= read_number(host, type, -1) >= 0;
		if (depth <= 0)
			continue;
		vec_push(&host->pmus, xstrdup(pmus[i]));
		host->depth = MAX(host->depth, (uint64_t)depth);
	}
	if (host->depth && is_intel(host))
		host->source = SOURCE_INTEL_LBR;
	else if (host->depth && has_flag(host, "amd_lbr_v2"))
		host->source = SOURCE_AMD_LBR_V2;
	else if (host->depth && has_flag(host, "brs"))
		host->source = SOURCE_AMD_BRS;
}

struct error *host_read(struct host *host, const char *root)
{
	*host = (struct host){ .root = xstrdup(root) };
	host->vendor = read_value(host, "/proc/cpuinfo", "vendor_id");
	host->flags = read_value(host, "/proc/cpuinfo", "flags");
	host->paranoid = read_number(host, SYSCTL "perf_event_paranoid", LONG_MIN);
	host->kptr_restrict = read_number(host, SYSCTL "kptr_restrict", 0);
	if (host->paranoid == LONG_MIN)
		return error_remedy(
			error_failed(
				"%s" SYSCTL
				"perf_event_paranoid: cannot read it, so this kernel has no perf events",
				root),
			"mount /proc, boot a kernel with CONFIG_PERF_EVENTS, or record in QEMU with --vm BZIMAGE");

	long rate = read_number(host, SYSCTL "perf_event_max_sample_rate", DEFAULT_SAMPLE_RATE);
	AUTO_FREE char *mask = read_value(host, "/proc/self/status", "CapEff");
	uint64_t capabilities = strtoull(mask, NULL, 16);

	host->max_sample_rate = MAX(rate, 1);
	/*
	 * perf_allow_cpu() in include/linux/perf_event.h accepts either capability. Debian and
	 * Android add a paranoia level 3, at which only CAP_SYS_ADMIN will do.
	 */
	host->may_profile = (capabilities >> CAP_SYS_ADMIN & 1) ||
			    ((capabilities >> CAPABILITY_PERFMON & 1) && host->paranoid <= 2);
	find_source(host);
	return NULL;
}

void host_deinit(struct host *host)
{
	free(host->root);
	free(host->vendor);
	free(host->flags);
	texts_free(&host->pmus);
}

/* amd_pmu_lbr_enable_all() in arch/x86/events/amd/lbr.c freezes the stack only with this feature.
 */
bool host_records_nmi_handler(const struct host *host)
{
	return host->source == SOURCE_AMD_LBR_V2 && !has_flag(host, "amd_lbr_pmc_freeze");
}

static const char *why_no_branches(const struct host *host)
{
	if (has_flag(host, "hypervisor"))
		return "it is a virtual machine whose hypervisor provides no branch records";
	if (has_flag(host, "brs"))
		return "its processor has BRS, but its kernel lacks CONFIG_PERF_EVENTS_AMD_BRS";
	if (has_flag(host, "amd_lbr_v2"))
		return "its processor has LbrExtV2, which needs Linux 6.1 or later";
	if (is_intel(host))
		return "its kernel does not support the LBR of this processor";
	return "its processor has neither Intel's LBR nor AMD's BRS or LbrExtV2";
}

struct error *host_require_branches(const struct host *host)
{
	if (host->source)
		return NULL;
	return error_remedy(
		error_failed("this machine cannot record branches: %s", why_no_branches(host)),
		"add --no-lbr for plain samples, which BOLT gains less from; add --vm BZIMAGE to "
		"record branches in QEMU; or run this on a machine that records branches");
}

/*
 * The remedy both allows recording and reveals the kernel's addresses, so that the user is not
 * refused twice. kallsyms_show_value() in kernel/ksyms_common.c hides them from everyone at
 * kptr_restrict=2, and from ordinary users unless it is 0 and perf_event_paranoid is at most 1.
 */
static struct error *add_permission_remedy(struct error *error, const struct host *host,
					   const char *command)
{
	if (host->kptr_restrict >= 2)
		return error_remedy(
			error, "run `sudo sysctl kernel.kptr_restrict=1`, then `sudo %s`", command);
	return error_remedy(error, "run `sudo %s`; or allow every user with `sudo sysctl%s%s`",
			    command, host->paranoid > 0 ? " kernel.perf_event_paranoid=0" : "",
			    host->kptr_restrict || host->paranoid <= 0 ? " kernel.kptr_restrict=0" :
									 "");
}

struct error *host_require_permission(const struct host *host, const char *command)
{
	if (host->may_profile || host->paranoid <= 0)
		return NULL;
	return add_permission_remedy(
		error_failed("no permission to record all CPUs: kernel.perf_event_paranoid is %ld",
			     host->paranoid),
		host, command);
}

static bool find_address(const struct kallsym *symbol, void *address)
{
	*(uint64_t *)address = symbol->addr;
	return !symbol->addr;
}

struct error *host_require_addresses(const struct host *host, const char *command)
{
	AUTO_FREE char *path = host_path(host, "/proc/kallsyms");
	uint64_t address = 0;

	TRY(error_remedy(kallsyms_each(path, find_address, &address),
			 "perf needs a kernel with CONFIG_KALLSYMS to find its address"));
	if (address)
		return NULL;
	return add_permission_remedy(
		error_failed("the kernel hides its addresses, so the KASLR slide would be unknown: "
			     "kernel.kptr_restrict is %ld and kernel.perf_event_paranoid is %ld",
			     host->kptr_restrict, host->paranoid),
		host, command);
}
