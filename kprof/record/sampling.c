// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Branch stacks are sampled every so many branches, not so often a second. Every branch then has
 * the same chance to be seen, on an idle CPU as on a busy one; and BRS knows no other way.
 */
#include "kprof/record/sampling.h"

#include "lib/base/process.h"

/* Samples a second on each CPU: for plain samples, and at most for branch stacks. */
#define FREQUENCY 4999
/* More than kernel code reaches on one CPU in a second. */
#define TAKEN_BRANCHES_MAX 1000000000ULL
#define BRANCHES_MAX 2000000000ULL
#define EVENTS_MAX 6000000000ULL

struct candidate {
	enum branch_source source;
	const char *event;
	uint64_t peak;
};

/* The best first. Intel's code for taken branches differs by model, so perf must know the name. */
static const struct candidate candidates[] = {
	{ SOURCE_INTEL_LBR, "br_inst_retired.near_taken", TAKEN_BRANCHES_MAX },
	{ SOURCE_INTEL_LBR, "event=0xc4,umask=0", BRANCHES_MAX },
	{ SOURCE_AMD_BRS, "event=0xc4", TAKEN_BRANCHES_MAX },
	{ SOURCE_AMD_LBR_V2, "event=0xc4", TAKEN_BRANCHES_MAX },
	{ SOURCE_NONE, "cycles:k", 0 },
	{ SOURCE_NONE, "cpu-clock:k", 0 },
};

/* A prime, so that samples do not keep step with a loop. */
static uint64_t next_prime(uint64_t number)
{
	for (uint64_t divisor = 2; divisor * divisor <= number; divisor++) {
		if (number % divisor == 0) {
			number++;
			divisor = 1;
		}
	}
	return number;
}

static uint64_t period_within(uint64_t peak, uint64_t rate)
{
	return next_prime((peak + rate - 1) / rate);
}

/* A hybrid processor needs the event once for each kind of core. */
static char *on_every_pmu(const struct host *host, const char *event)
{
	char *list = xstrdup("");

	vec_for_each(pmu, &host->pmus) {
		AUTO_FREE char *before = list;

		list = xasprintf("%s%s%s/%s/k", before, *before ? "," : "", *pmu, event);
	}
	return list;
}

static void describe(struct sampling *sampling, const struct host *host,
		     const struct sampling_request *request, const struct candidate *candidate)
{
	uint64_t rate = MIN(host->max_sample_rate, FREQUENCY);

	sampling_deinit(sampling);
	sampling->event = request->plain || request->event ? xstrdup(candidate->event) :
							     on_every_pmu(host, candidate->event);
	if (request->plain)
		sampling->frequency = rate;
	else if (request->period)
		sampling->period = MAX(request->period,
				       MAX(period_within(candidate->peak, host->max_sample_rate),
					   host->depth + 1));
	else
		sampling->period = period_within(candidate->peak, rate);

	AUTO_FREE char *number = xasprintf("%" PRIu64, sampling->period + sampling->frequency);
	/* With build-ids in the mmap records a pipe has them too, and perf ends at once. */
	const char *words[] = {
		request->perf,
		"record",
		"-a",
		"-N",
		"--buildid-mmap",
		"-e",
		sampling->event,
		request->plain ? "-F" : "-c",
		number,
		"-j",
		"any,k",
	};

	for (size_t i = 0; i < ARRAY_SIZE(words) - (request->plain ? 2 : 0); i++)
		vec_push(&sampling->command, xstrdup(words[i]));
}

/* perf's account of a fault, as one line. */
static char *first_words(char *output)
{
	VEC(char) text = { 0 };

	for (char *word; text.len < 300 && (word = strsep(&output, " \t\n"));) {
		if (!*word)
			continue;
		if (text.len)
			vec_push(&text, ' ');
		vec_append(&text, word, strlen(word));
	}
	vec_push(&text, '\0');
	return text.at;
}

static struct error *try_out(const struct sampling *sampling)
{
	const char *const rest[] = { "-o", "/dev/null", "--", "true", NULL };
	AUTO_VEC VEC(const char *) argv = { 0 };
	AUTO_FREE char *output = NULL;
	int status;

	vec_append(&argv, sampling->command.at, sampling->command.len);
	vec_append(&argv, rest, ARRAY_SIZE(rest));
	TRY(process_run(argv.at, &output, &status));
	if (!status)
		return NULL;

	AUTO_FREE char *said = first_words(output);

	return error_failed("%s cannot record %s (status %d): %s", argv.at[0], sampling->event,
			    status, said);
}

struct error *sampling_choose(struct sampling *sampling, const struct host *host,
			      const struct sampling_request *request)
{
	struct error *error = NULL;

	if (request->event) {
		describe(sampling, host, request,
			 &(struct candidate){ .event = request->event, .peak = EVENTS_MAX });
		return error_remedy(try_out(sampling), "leave out --event, or see `perf list`");
	}
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		if (candidates[i].source != (request->plain ? SOURCE_NONE : host->source))
			continue;
		/* perf would take the clock instead, and not say so. */
		if (starts_with(candidates[i].event, "cycles") && !host->has_counters)
			continue;
		error_free(error);
		describe(sampling, host, request, &candidates[i]);
		error = try_out(sampling);
		if (!error)
			return NULL;
	}
	return error_remedy(
		error,
		"use perf 5.12 or later, outside any container; or %srecord in QEMU with --vm BZIMAGE",
		request->plain ? "" : "add --no-lbr for plain samples, or ");
}

void sampling_deinit(struct sampling *sampling)
{
	free(sampling->event);
	texts_free(&sampling->command);
	*sampling = (struct sampling){ 0 };
}
