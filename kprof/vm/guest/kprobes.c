// SPDX-License-Identifier: GPL-2.0-or-later
/* The step that puts kprobes on the kernel's code, and runs into them. */
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"
#include "lib/base/vec.h"

#define PROBE_LIST "/sys/kernel/debug/kprobes/list"
#define MAX_OPTIMISER_POLLS 20

struct probe_test {
	int definitions; /* the kprobe_events file */
	uint64_t text;
	u64_vec before_targets; /* addresses */
	size_t tried, accepted, optimised, hit, joins_hit;
};

static const char *group_of(enum probe_role role)
{
	return role == PROBE_PLAIN ? "plain" : "joins";
}

/*
 * check_kprobe_address_safe() in kernel/kprobes.c refuses some addresses, such as that of a static
 * call. That is expected, so a refusal is no error.
 */
static bool add_probe(struct probe_test *probes, enum probe_role role, const char *where)
{
	AUTO_FREE char *line =
		xasprintf("p:%s/%c%zu %s\n", group_of(role), role, probes->tried++, where);

	if (write(probes->definitions, line, strlen(line)) < 0)
		return false;
	probes->accepted++;
	return true;
}

/*
 * Without --vmlinux the instruction boundaries are unknown. can_probe() in
 * arch/x86/kernel/kprobes/core.c refuses any other offset, so try them until one is accepted.
 */
static void add_probes_by_name(struct probe_test *probes)
{
	static const char *const busy[] = { "vfs_read", "do_mmap", "kernel_clone" };

	for (size_t i = 0; i < ARRAY_SIZE(busy); i++) {
		add_probe(probes, PROBE_PLAIN, busy[i]);
		for (int offset = 0x20; offset < 0x40; offset++) {
			AUTO_FREE char *where = xasprintf("%s+%d", busy[i], offset);

			if (add_probe(probes, PROBE_PLAIN, where))
				break;
		}
	}
}

static void add_listed_probes(struct probe_test *probes, char **list, enum probe_role role)
{
	for (; *list; list++) {
		if (**list != (char)role)
			continue;

		uint64_t addr = probes->text + strtoull(*list + 1, NULL, 16);
		AUTO_FREE char *where = xasprintf("%#" PRIx64, addr);

		if (add_probe(probes, role, where) && role == PROBE_BEFORE_TARGET)
			vec_push(&probes->before_targets, addr);
	}
}

/* report_probe() in kernel/kprobes.c prints: address, type, symbol and offset, flags. */
static struct error *count_optimised(const struct probe_test *probes, size_t *count)
{
	AUTO_FREE char *list = read_file(PROBE_LIST, NULL);

	*count = 0;
	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, "[OPTIMIZED]"))
			continue;
		++*count;
		if (vec_find(&probes->before_targets, strtoull(line, NULL, 16)))
			return error_failed("an optimised probe covers the target of a jump: %s",
					    line);
	}
	return NULL;
}

/* kprobe_optimizer() in kernel/kprobes.c turns breakpoints into jumps later, from a work queue. */
static struct error *await_optimiser(struct probe_test *probes)
{
	size_t count = 0;

	for (int poll = 0; poll < MAX_OPTIMISER_POLLS; poll++) {
		size_t before = count;

		usleep(250000);
		TRY(count_optimised(probes, &count));
		if (poll && count == before)
			break;
	}
	probes->optimised += count;
	return NULL;
}

static struct error *run_probed(struct probe_test *probes, const char *setting)
{
	TRY(write_setting(setting, "1"));
	TRY(await_optimiser(probes));
	TRY(run_short_workload());
	return write_setting(setting, "0");
}

/* probes_profile_seq_show() in kernel/trace/trace_kprobe.c prints: name, hits, misses. */
static void count_hits(struct probe_test *probes)
{
	AUTO_FREE char *profile = read_file(TRACING "kprobe_profile", NULL);

	for (char *rest = profile, *line; (line = strsep(&rest, "\n"));) {
		const char *name = line + strspn(line, " ");

		if (!strtoull(name + strcspn(name, " "), NULL, 10))
			continue;
		probes->hit++;
		probes->joins_hit += *name == PROBE_JOIN;
	}
}

/*
 * arch_check_optimized_kprobe() in arch/x86/kernel/kprobes/opt.c does not optimise a probe whose
 * jump would cover another enabled one. So the two groups of probes are run one after the other.
 */
static struct error *probe(struct probe_test *probes)
{
	char **list = read_list(GUEST_PROBES);

	add_listed_probes(probes, list, PROBE_BEFORE_TARGET);
	add_listed_probes(probes, list, PROBE_JOIN);
	vec_sort_by_key(&probes->before_targets);
	/* Switch on all trace events: tracepoint code is cold, so this reaches the cold parts. */
	if (probes->accepted)
		TRY(run_probed(probes, TRACING "events/enable"));

	if (*list)
		add_listed_probes(probes, list, PROBE_PLAIN);
	else
		add_probes_by_name(probes);
	if (!probes->accepted)
		return error_failed("the kernel refused all %zu probes", probes->tried);
	TRY(run_probed(probes, TRACING "events/plain/enable"));
	count_hits(probes);
	return probes->hit ? NULL : error_failed("none of %zu probes was hit", probes->accepted);
}

static char *summary(const struct probe_test *probes)
{
	AUTO_FREE char *optimised = access(PROBE_LIST, R_OK) == 0 ?
					    xasprintf(", %zu optimised", probes->optimised) :
					    xstrdup("");
	AUTO_FREE char *joins =
		probes->before_targets.len ?
			xasprintf("; %zu just before a jump's target, %zu of those jumps taken",
				  probes->before_targets.len, probes->joins_hit) :
			xstrdup("");

	return xasprintf("%zu probes%s, %zu hit%s", probes->accepted, optimised, probes->hit,
			 joins);
}

void check_kprobes(void)
{
	struct probe_test probes = {
		.definitions = open(TRACING "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC),
		.text = kernel_text(),
	};

	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);

	struct error *error = probes.definitions < 0 ?
				      error_refused("the kernel lacks CONFIG_KPROBE_EVENTS") :
				      probe(&probes);
	AUTO_FREE char *success = summary(&probes);

	report_step_result(STEP_KPROBES, error, success);
	vec_free(&probes.before_targets);
}
