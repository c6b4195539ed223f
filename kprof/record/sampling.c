// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Branch stacks are sampled by period, not by frequency. Every branch then has the same chance to
 * be seen, on an idle CPU as on a busy one. Besides, amd_brs_hw_config() in
 * arch/x86/events/amd/brs.c refuses a frequency.
 */
#include "kprof/record/sampling.h"

#include "lib/base/process.h"

/* Samples a second on each CPU: for plain samples, and at most for branch stacks. */
#define FREQUENCY 4999
/* Upper bounds for how many of each event kernel code causes on one CPU in a second. */
#define TAKEN_BRANCHES_MAX 1000000000ULL
#define BRANCHES_MAX 2000000000ULL
#define EVENTS_MAX 6000000000ULL

struct event_choice {
	enum branch_source source;
	const char *event;
	uint64_t max_per_second;
};

/* The best first. Intel's code for taken branches differs by model, so perf must know the name. */
static const struct event_choice event_choices[] = {
	{ SOURCE_INTEL_LBR, "br_inst_retired.near_taken", TAKEN_BRANCHES_MAX },
	{ SOURCE_INTEL_LBR, "event=0xc4,umask=0", BRANCHES_MAX },
	{ SOURCE_AMD_BRS, "event=0xc4", TAKEN_BRANCHES_MAX },
	{ SOURCE_AMD_LBR_V2, "event=0xc4", TAKEN_BRANCHES_MAX },
	{ SOURCE_NONE, "cycles:k", 0 },
	{ SOURCE_NONE, "cpu-clock:k", 0 },
};

/* The period is a prime, so that the samples do not always fall on the same branch of a loop. */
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

/*
 * A period that gives at most @rate samples a second. Above perf_event_max_sample_rate,
 * __perf_event_account_interrupt() in kernel/events/core.c throttles the event.
 */
static uint64_t period_within(uint64_t max_per_second, uint64_t rate)
{
	return next_prime((max_per_second + rate - 1) / rate);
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

static void build_command(struct sampling *sampling, const struct host *host,
			  const struct sampling_request *request, const struct event_choice *choice)
{
	uint64_t rate = MIN(host->max_sample_rate, FREQUENCY);

	sampling_deinit(sampling);
	sampling->event = request->plain || request->event ? xstrdup(choice->event) :
							     on_every_pmu(host, choice->event);
	if (request->plain)
		sampling->frequency = rate;
	else if (request->period)
		sampling->period =
			MAX(request->period,
			    MAX(period_within(choice->max_per_second, host->max_sample_rate),
				host->depth + 1));
	else
		sampling->period = period_within(choice->max_per_second, rate);

	AUTO_FREE char *number = xasprintf("%" PRIu64, sampling->period + sampling->frequency);
	/*
	 * --buildid-mmap puts the build-ids in the mmap records. So a pipe has them too, and perf
	 * does not read the whole recording again at its end.
	 */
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

/* The start of perf's error message, as one line. */
static char *one_line(char *output)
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

static struct error *test_command(const struct sampling *sampling)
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

	AUTO_FREE char *said = one_line(output);

	return error_failed("%s cannot record %s (status %d): %s", argv.at[0], sampling->event,
			    status, said);
}

struct error *sampling_choose(struct sampling *sampling, const struct host *host,
			      const struct sampling_request *request)
{
	struct error *error = NULL;

	if (request->event) {
		build_command(sampling, host, request,
			      &(struct event_choice){ .event = request->event,
						      .max_per_second = EVENTS_MAX });
		return error_remedy(test_command(sampling),
				    "leave out --event, or see `perf list`");
	}
	for (size_t i = 0; i < ARRAY_SIZE(event_choices); i++) {
		if (event_choices[i].source != (request->plain ? SOURCE_NONE : host->source))
			continue;
		/* Without hardware counters, perf would silently sample cpu-clock instead. */
		if (starts_with(event_choices[i].event, "cycles") && !host->has_counters)
			continue;
		error_free(error);
		build_command(sampling, host, request, &event_choices[i]);
		error = test_command(sampling);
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
