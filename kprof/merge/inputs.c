// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the profiles to merge. */
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>

#include "kprof/merge/merge.h"

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
	if (*walk)
		fts_close(*walk);
}

static struct error *add_folder(struct merge *merge, const char *path, long double weight)
{
	char *const roots[] = { (char *)path, NULL };
	CLEANUP(close_walk) FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);

	if (!walk)
		return error_errno("%s: cannot read", path);
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_level > 0 && *entry->fts_name == '.') {
			fts_set(walk, entry, FTS_SKIP);
		} else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
			   entry->fts_info == FTS_NS || entry->fts_info == FTS_SLNONE) {
			errno = entry->fts_errno ? entry->fts_errno : ENOENT;
			return error_errno("%s: cannot read", entry->fts_path);
		} else if (entry->fts_info == FTS_F && !ends_with(entry->fts_name, ".meta")) {
			vec_push(&merge->inputs,
				 (struct merge_input){ xstrdup(entry->fts_path), weight, 0 });
		}
	}
	return NULL;
}

struct error *merge_add_path(struct merge *merge, const char *path, long double weight)
{
	const char *file = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	size_t before = merge->inputs.len;
	struct stat status;

	if (stat(file, &status) < 0)
		return error_errno("%s: cannot open", path);
	if (S_ISDIR(status.st_mode)) {
		TRY(add_folder(merge, path, weight));
		return merge->inputs.len > before ?
			       NULL :
			       error_failed("%s: the folder holds no profiles", path);
	}

	/* A shell pattern may give the meta files too. */
	AUTO_FREE char *owner =
		ends_with(path, ".meta") ? xstrndup(path, strlen(path) - strlen(".meta")) : NULL;

	for (size_t i = before; owner && i-- > 0;)
		if (strcmp(merge->inputs.at[i].path, owner) == 0)
			return NULL;
	vec_push(&merge->inputs, (struct merge_input){ xstrdup(file), weight, 0 });
	return NULL;
}
