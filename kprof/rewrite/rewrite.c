// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/rewrite/rewrite.h"

#include <stdatomic.h>

#include "lib/base/parallel.h"

#define MOST_JOBS 16

void rewrites_init(rewrite_vec *rewrites, struct plan *plan)
{
	vec_for_each(candidate, &plan->candidates)
		if (!candidate->reason)
			vec_push(rewrites, (struct rewrite){ .candidate = candidate });
	vec_for_each(rewrite, rewrites) {
		struct candidate *candidate = rewrite->candidate;

		body_init(&rewrite->body, plan->kernel, candidate->function);
		candidate->reason = graph_build(&rewrite->graph, &rewrite->body);
		if (candidate->reason)
			continue;
		graph_weigh(&rewrite->graph, candidate, plan->profile->fdata.kind);
		layout_init(&rewrite->layout, &rewrite->graph,
			    candidate->room_end - candidate->addr);
	}
}

void rewrites_deinit(rewrite_vec *rewrites)
{
	vec_for_each(rewrite, rewrites) {
		body_deinit(&rewrite->body);
		graph_deinit(&rewrite->graph);
		layout_deinit(&rewrite->layout);
		vec_free(&rewrite->map.moves);
		vec_free(&rewrite->code);
	}
	vec_free(rewrites);
}

struct fitting {
	rewrite_vec *rewrites;
	const struct reserve *reserve;
	atomic_size_t next;
};

static void fit_some(void *context, unsigned int worker)
{
	struct fitting *fitting = context;

	(void)worker;
	for (size_t i; (i = fitting->next++) < fitting->rewrites->len;) {
		struct rewrite *rewrite = &fitting->rewrites->at[i];
		struct candidate *candidate = rewrite->candidate;

		if (candidate->reason)
			continue;
		layout_measure(&rewrite->layout);
		candidate->overflow =
			rewrite->layout.size - MIN(rewrite->layout.size, rewrite->layout.room);
		candidate->reason = layout_fit(
			&rewrite->layout,
			fitting->reserve && reserve_admits(fitting->reserve, candidate->function));
	}
}

void rewrites_fit(rewrite_vec *rewrites, const struct reserve *reserve)
{
	struct fitting fitting = { .rewrites = rewrites, .reserve = reserve };

	parallel_run(parallel_default_jobs(MOST_JOBS), fit_some, &fitting);
}
