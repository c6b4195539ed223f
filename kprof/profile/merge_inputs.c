// SPDX-License-Identifier: GPL-2.0-or-later
/* Finding the profiles to merge. */
#include <errno.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/profile/merge.h"
#include "lib/base/decompress.h"

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
	if (*walk)
		fts_close(*walk);
}

/* A string that is equal for all names of one file. NULL, with errno set, if there is no file. */
static char *file_identity(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0)
		return NULL;
	return xasprintf("%jx %jx", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
}

static bool has_meta(const char *path)
{
	AUTO_FREE char *meta = profile_find_meta(path);

	return access(meta, F_OK) == 0;
}

static bool is_meta_name(const char *path)
{
	AUTO_FREE char *plain = xstrndup(path, compression_suffix(path) - path);

	return ends_with(plain, ".meta");
}

static struct error *add_duplicate(struct merge *merge, struct merge_input *known, const char *path,
				   long double weight)
{
	if (known->weight != weight)
		return error_remedy(
			error_failed("%s and %s are one file, with two weights", known->path, path),
			"name it once, and not also through its directory");
	vec_push(&merge->warnings,
		 xasprintf("%s: is the same file as %s, and counts once", path, known->path));
	/* Of two hard links, perhaps only one has the meta file beside it, so use that name. */
	if (!has_meta(known->path) && has_meta(path)) {
		free(known->path);
		known->path = xstrdup(path);
	}
	return NULL;
}

static struct error *add_file(struct merge *merge, const char *path, long double weight)
{
	AUTO_FREE char *identity = file_identity(path);

	if (!identity)
		return error_errno("%s: cannot open", path);

	const size_t *known = strmap_get(&merge->identities, identity);

	if (known)
		return add_duplicate(merge, &merge->inputs.at[*known], path, weight);
	vec_push(&merge->inputs,
		 (struct merge_input){ xstrdup(path), weight, xstrdup(identity), 0 });
	*strmap_put(&merge->identities, vec_last(&merge->inputs)->identity) = merge->inputs.len - 1;
	return NULL;
}

static struct error *add_directory_entry(struct merge *merge, const char *path, long double weight)
{
	const char *suffix = compression_suffix(path);
	AUTO_FREE char *original = xstrndup(path, suffix - path);

	/* zstd and lz4 keep the file that they compress, so one profile would count twice. */
	if (*suffix && access(original, F_OK) == 0)
		return error_remedy(
			error_failed("%s: seems to be a compressed copy of %s", path, original),
			"remove one of the two, or name the files instead of their directory");
	return add_file(merge, path, weight);
}

static struct error *add_directory(struct merge *merge, const char *path, long double weight)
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
		} else if (entry->fts_info == FTS_F && !is_meta_name(entry->fts_name)) {
			TRY(add_directory_entry(merge, entry->fts_path, weight));
			found = true;
		}
	}
	return found ? NULL : error_failed("%s: the directory holds no profiles", path);
}

struct error *merge_add_path(struct merge *merge, const char *path, long double weight)
{
	const char *file = strcmp(path, "-") == 0 ? "/dev/stdin" : path;
	struct stat status;

	if (stat(file, &status) < 0)
		return error_errno("%s: cannot open", path);
	if (S_ISDIR(status.st_mode))
		return add_directory(merge, path, weight);
	if (!is_meta_name(path))
		return add_file(merge, file, weight);
	vec_push(&merge->named_metas, xstrdup(path));
	return NULL;
}

struct error *merge_check_named_metas(const struct merge *merge)
{
	if (!merge->named_metas.len)
		return NULL;

	CLEANUP(texts_free) text_vec identities = { 0 };
	CLEANUP(strmap_deinit) struct strmap wanted = { 0 };

	vec_for_each(input, &merge->inputs) {
		AUTO_FREE char *meta = profile_find_meta(input->path);

		vec_push(&identities, file_identity(meta));
		if (*vec_last(&identities))
			strmap_put(&wanted, *vec_last(&identities));
	}
	vec_for_each(path, &merge->named_metas) {
		AUTO_FREE char *identity = file_identity(*path);

		if (!identity || !strmap_get(&wanted, identity))
			return error_remedy(
				error_failed("%s: is a meta file, and its profile is not an input",
					     *path),
				"name the profile; its meta file is then read with it");
	}
	return NULL;
}
