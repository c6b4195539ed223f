// SPDX-License-Identifier: GPL-2.0-or-later
/* The step that puts kprobes on the kernel's code, and runs into them. */
#include <fcntl.h>
#include <sys/mount.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"
#include "lib/base/vec.h"

#define PROBE_LIST "/sys/kernel/debug/kprobes/list"
#define MOST_OPTIMISER_LOOKS 20

struct probes {
	int definitions; /* the kprobe_events file */
	uint64_t text;
	u64_vec guards; /* addresses */
	size_t tried, placed, optimised, hit, joins_hit;
};

static const char *group_of(enum probe_role role)
{
	return role == PROBE_PLAIN ? "plain" : "joins";
}

/* The kernel refuses some places, such as a static call, and that is its right. */
static bool place(struct probes *probes, enum probe_role role, const char *where)
{
	AUTO_FREE char *line =
		xasprintf("p:%s/%c%zu %s\n", group_of(role), role, probes->tried++, where);

	if (write(probes->definitions, line, strlen(line)) < 0)
		return false;
	probes->placed++;
	return true;
}

/* With no list, the kernel says where an instruction starts, by refusing the other places. */
static void place_by_name(struct probes *probes)
{
	static const char *const busy[] = { "vfs_read", "do_mmap", "kernel_clone" };

	for (size_t i = 0; i < ARRAY_SIZE(busy); i++) {
		place(probes, PROBE_PLAIN, busy[i]);
		for (int offset = 0x20; offset < 0x40; offset++) {
			AUTO_FREE char *where = xasprintf("%s+%d", busy[i], offset);

			if (place(probes, PROBE_PLAIN, where))
				break;
		}
	}
}

static void place_listed(struct probes *probes, char **list, enum probe_role role)
{
	for (; *list; list++) {
		if (**list != (char)role)
			continue;

		uint64_t addr = probes->text + strtoull(*list + 1, NULL, 16);
		AUTO_FREE char *where = xasprintf("%#" PRIx64, addr);

		if (place(probes, role, where) && role == PROBE_GUARD)
			vec_push(&probes->guards, addr);
	}
}

/* Each line is: address, type, place, flags. */
static struct error *count_optimised(const struct probes *probes, size_t *count)
{
	AUTO_FREE char *list = read_file(PROBE_LIST, NULL);

	*count = 0;
	for (char *rest = list, *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, "[OPTIMIZED]"))
			continue;
		++*count;
		if (vec_find(&probes->guards, strtoull(line, NULL, 16)))
			return error_failed("an optimised probe covers the target of a jump: %s",
					    line);
	}
	return NULL;
}

/* A work queue turns the breakpoints into jumps. */
static struct error *await_optimiser(struct probes *probes)
{
	size_t count = 0;

	for (int look = 0; look < MOST_OPTIMISER_LOOKS; look++) {
		size_t before = count;

		usleep(250000);
		TRY(count_optimised(probes, &count));
		if (look && count == before)
			break;
	}
	probes->optimised += count;
	return NULL;
}

static struct error *run_probed(struct probes *probes, const char *setting)
{
	TRY(write_setting(setting, "1"));
	TRY(await_optimiser(probes));
	TRY(run_short_workload());
	return write_setting(setting, "0");
}

/* Each line is: name, hits, misses. */
static void count_hits(struct probes *probes)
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

/* Two rounds, because the kernel does not optimise a probe that has another close behind it. */
static struct error *probe(struct probes *probes)
{
	char **list = read_list(GUEST_PROBES);

	place_listed(probes, list, PROBE_GUARD);
	place_listed(probes, list, PROBE_JOIN);
	vec_sort_by_key(&probes->guards);
	/* Every event is on, since the code of a tracepoint is cold. */
	if (probes->placed)
		TRY(run_probed(probes, TRACING "events/enable"));

	if (*list)
		place_listed(probes, list, PROBE_PLAIN);
	else
		place_by_name(probes);
	if (!probes->placed)
		return error_failed("the kernel refused all %zu probes", probes->tried);
	TRY(run_probed(probes, TRACING "events/plain/enable"));
	count_hits(probes);
	return probes->hit ? NULL : error_failed("none of %zu probes was hit", probes->placed);
}

static char *summary(const struct probes *probes)
{
	AUTO_FREE char *optimised = access(PROBE_LIST, R_OK) == 0 ?
					    xasprintf(", %zu optimised", probes->optimised) :
					    xstrdup("");
	AUTO_FREE char *joins =
		probes->guards.len ?
			xasprintf("; %zu just before a jump's target, %zu of those jumps taken",
				  probes->guards.len, probes->joins_hit) :
			xstrdup("");

	return xasprintf("%zu probes%s, %zu hit%s", probes->placed, optimised, probes->hit, joins);
}

void check_kprobes(void)
{
	struct probes probes = {
		.definitions = open(TRACING "kprobe_events", O_WRONLY | O_APPEND | O_CLOEXEC),
		.text = kernel_text(),
	};

	mount("debugfs", "/sys/kernel/debug", "debugfs", 0, NULL);

	struct error *error = probes.definitions < 0 ?
				      error_refused("the kernel lacks CONFIG_KPROBE_EVENTS") :
				      probe(&probes);
	AUTO_FREE char *success = summary(&probes);

	conclude(STEP_KPROBES, error, success);
	vec_free(&probes.guards);
}
