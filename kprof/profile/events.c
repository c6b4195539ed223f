// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/profile/events.h"

#include <ctype.h>

#define RECORD_BRANCHES                                                                               \
	"record with `kprof record` (`kprof record --dry-run` prints perf's command; for a program, " \
	"change each k in it to u)"

/* "cycles" for "cycles:ppp", "cpu_core/cycles/" and "cpu_atom/cycles:P/". */
static char *plain_name(const struct event *event)
{
	const char *slash = strchr(event->name, '/');
	const char *name = slash && slash[1] != '/' ? slash + 1 : event->name;
	bool has_terms = slash && name[strcspn(name, ":/,=")] == '=';

	if (event->type == PERF_TYPE_TRACEPOINT)
		name = event->name;
	return xstrndup(name, strcspn(name, event->type == PERF_TYPE_TRACEPOINT ? "\r\n" :
					    has_terms				? "/\r\n" :
										  ":/,\r\n"));
}

static bool measures_time(const char *name)
{
	return strstr(name, "cycles") || ends_with(name, "-clock");
}

/*
 * Counts of different events cannot be added. We take the first event that measures time, or else
 * the first of all.
 */
static void choose_plain_event(struct branch_counts *counts, bool *wanted,
			       const struct recording *recording, text_vec *warnings)
{
	char **chosen = &counts->event;

	vec_for_each(event, &recording->events.list) {
		AUTO_FREE char *name = plain_name(*event);

		if ((*event)->samples &&
		    (!*chosen || (measures_time(name) && !measures_time(*chosen)))) {
			free(*chosen);
			*chosen = xstrdup(name);
		}
	}
	vec_for_each(event, &recording->events.list) {
		AUTO_FREE char *name = plain_name(*event);

		wanted[(*event)->index] = *chosen && strcmp(name, *chosen) == 0;
		if ((*event)->samples && !wanted[(*event)->index])
			vec_push(
				warnings,
				xasprintf("%s: using the samples of %s and leaving out those of %s",
					  recording->path, *chosen, (*event)->name));
	}
	counts->plain_samples = true;
}

static bool has_samples_with(const struct recording *recording, enum branch_content content)
{
	vec_for_each(event, &recording->events.list)
		if ((*event)->samples && (*event)->branches == content)
			return true;
	return false;
}

static struct error *refuse_stacks(const struct recording *recording, const char *content)
{
	return error_remedy(
		error_refused("%s: its branch stacks hold %s, not a history of all branches",
			      recording->path, content),
		RECORD_BRANCHES ", or give --no-lbr to use only the sampled addresses");
}

struct error *choose_events(struct branch_counts *counts, bool *wanted,
			    const struct recording *recording, bool plain_samples,
			    text_vec *warnings)
{
	if (!recording->totals.samples && recording->totals.trace_bytes)
		return error_remedy(
			error_refused("%s: holds a hardware trace and no samples", recording->path),
			"turn it into branch stacks with `perf inject --itrace=i100000il32 --strip`");
	if (!recording->totals.samples)
		return error_remedy(error_refused("%s: holds no samples", recording->path),
				    "record for longer, while the workload runs");
	if (!plain_samples) {
		if (has_samples_with(recording, BRANCHES_HISTORY))
			return NULL;
		if (has_samples_with(recording, BRANCHES_CALL_STACK))
			return refuse_stacks(recording, "call stacks (--call-graph lbr)");
		if (has_samples_with(recording, BRANCHES_FILTERED))
			return refuse_stacks(recording, "only some kinds of branch");
		vec_push(
			warnings,
			xasprintf(
				"%s: has no branch stacks, so this is a no_lbr profile, which BOLT gains less from; where the processor can, " RECORD_BRANCHES,
				recording->path));
	}
	choose_plain_event(counts, wanted, recording, warnings);
	return NULL;
}

/* The raw codes are those of retired branches, taken or mispredicted, on Intel and AMD. */
bool sample_event_misleads(const struct fdata *fdata)
{
	static const char *const signs[] = { "branch", "br_",	     "brn",	   "miss",
					     "fault",  "event=0xc2", "event=0xc4", "event=0xc5" };
	AUTO_FREE char *name =
		xstrdup(fdata->kind == FDATA_SAMPLES && fdata->events ? fdata->events : "");
	char *end = name;
	unsigned long code = *name == 'r' ? strtoul(name + 1, &end, 16) & 0xff : 0;

	for (char *at = name; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (measures_time(name) || starts_with(name, "inst"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (strstr(name, signs[i]))
			return true;
	return !*end && (code == 0xc2 || code == 0xc4 || code == 0xc5);
}

struct error *sample_event_require_usable(const struct fdata *fdata, const char *path)
{
	if (!sample_event_misleads(fdata))
		return NULL;
	return error_remedy(
		error_refused(
			"%s: its samples of %s do not show how often each block runs, and would make the code slower",
			path, fdata->events),
		"if the recording has branch stacks, convert it without --no-lbr; otherwise sample cycles, cpu-clock or instructions");
}
