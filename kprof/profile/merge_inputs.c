// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the profiles to merge. */
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/profile/merge.h"
#include "lib/base/file.h"

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
	if (*walk)
		fts_close(*walk);
}

static bool has_meta(const char *path)
{
	AUTO_FREE char *meta = profile_meta_path(path);

	return access(meta, F_OK) == 0;
}

static struct error *add_again(struct merge *merge, struct merge_input *known, const char *path,
			       long double weight)
{
	if (known->weight != weight)
		return error_remedy(
			error_failed("%s and %s are one file, with two weights", known->path, path),
			"name it once, and not also through its folder");
	vec_push(&merge->warnings,
		 xasprintf("%s: is the same file as %s, and counts once", path, known->path));
	/* Of two hard links, only one may have the meta file beside it. */
	if (!has_meta(known->path) && has_meta(path)) {
		free(known->path);
		known->path = xstrdup(path);
	}
	return NULL;
}

static struct error *add_file(struct merge *merge, const char *path, long double weight)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return error_errno("%s: cannot open", path);

	AUTO_FREE char *identity =
		xasprintf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	const size_t *known = strmap_get(&merge->identities, identity);

	if (known)
		return add_again(merge, &merge->inputs.at[*known], path, weight);
	vec_push(&merge->inputs,
		 (struct merge_input){ xstrdup(path), weight, xstrdup(identity), 0 });
	*strmap_put(&merge->identities, vec_last(&merge->inputs)->identity) = merge->inputs.len - 1;
	return NULL;
}

static struct error *add_folder(struct merge *merge, const char *path, long double weight)
{
	char *const roots[] = { (char *)path, NULL };
	CLEANUP(close_walk) FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
	bool found = false;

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
			TRY(add_file(merge, entry->fts_path, weight));
			found = true;
		}
	}
	return found ? NULL : error_failed("%s: the folder holds no profiles", path);
}

struct error *merge_add_path(struct merge *merge, const char *path, long double weight)
{
	const char *file = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	struct stat status;

	if (stat(file, &status) < 0)
		return error_errno("%s: cannot open", path);
	if (S_ISDIR(status.st_mode))
		return add_folder(merge, path, weight);

	/* A shell pattern may give the meta files too. */
	AUTO_FREE char *owner =
		ends_with(path, ".meta") ? xstrndup(path, strlen(path) - strlen(".meta")) : NULL;

	for (size_t i = merge->inputs.len; owner && i-- > 0;)
		if (same_file(merge->inputs.at[i].path, owner))
			return NULL;
	return add_file(merge, file, weight);
}
