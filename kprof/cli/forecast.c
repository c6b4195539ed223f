// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/cli/forecast.h"

#include "kprof/cli/cli.h"

void forecast_print(const struct forecast *forecast, const char *lead)
{
	double change = percent(forecast->taken[1], forecast->taken[0]) - 100;
	AUTO_FREE char *branches = forecast->taken[0] ? xasprintf("%.1f%% %s taken branches, and ",
								  __builtin_fabs(change),
								  change > 0 ? "more" : "fewer") :
							xstrdup("");

	cli_print("%s%s%zu hot page%s in place of %zu", lead, branches, forecast->hot_pages[1],
		  forecast->hot_pages[1] == 1 ? "" : "s", forecast->hot_pages[0]);
}
