// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A profile and its meta file cannot be replaced by one rename, so the profile's rename is the
 * commit. Before it, the new meta file waits at .NAME.meta.tmp, the spare; when there is no new
 * one, the old one is moved there. A reader takes whichever of NAME.meta and the spare has the
 * profile's digest, so it finds a matching pair even if the writer was killed.
 *
 * Writers take turns under a lock. Readers take no lock, and need no permission to write.
 */
#include "lib/fdata/profile.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/decompress.h"
#include "lib/base/output.h"
#include "lib/base/path.h"
#include "lib/base/protect.h"

enum {
	PART_FDATA,
	PART_META,
	PART_SPARE,
	PART_COUNT
};

/* The files of a profile, as they all were at one moment. */
struct snapshot {
	char *paths[PART_COUNT];
	struct stat status[PART_COUNT]; /* all zero for a file that does not exist */
	struct input files[PART_COUNT];
};

/* Follows links, so that a link to a profile finds the meta file as well. */
char *profile_meta_path(const char *path)
{
	AUTO_FREE char *resolved = path_resolve(path);
	/* Standard input may be redirected from a file that has a meta file. */
	AUTO_FREE char *opened = path_is_in_proc(resolved) ? realpath(resolved, NULL) : NULL;

	return xasprintf("%s.meta", opened ? opened : resolved);
}

char *profile_find_meta(const char *path)
{
	AUTO_FREE char *meta = profile_meta_path(path);
	AUTO_FREE char *profile = xstrndup(meta, strlen(meta) - strlen(".meta"));
	const char *suffix = compression_suffix(profile);
	int length = (int)(suffix - profile);

	if (!*suffix || access(meta, F_OK) == 0)
		return xstrdup(meta);

	AUTO_FREE char *compressed = xasprintf("%.*s.meta%s", length, profile, suffix);

	return access(compressed, F_OK) == 0 ? xstrdup(compressed) :
					       xasprintf("%.*s.meta", length, profile);
}

static char *spare_path(const char *meta_path)
{
	AUTO_FREE char *resolved = path_resolve(meta_path);

	return path_hidden(resolved, ".tmp");
}

static void snapshot_deinit(struct snapshot *snapshot)
{
	for (int part = 0; part < PART_COUNT; part++) {
		free(snapshot->paths[part]);
		input_close(&snapshot->files[part]);
	}
}

static struct stat status_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status : (struct stat){ 0 };
}

static bool has_part(const struct snapshot *snapshot, int part)
{
	return snapshot->status[part].st_mode != 0;
}

static struct error *open_parts(struct snapshot *snapshot)
{
	for (int part = 0; part < PART_COUNT; part++) {
		input_close(&snapshot->files[part]);
		snapshot->status[part] = status_of(snapshot->paths[part]);
	}
	for (int part = 0; part < PART_COUNT; part++)
		if (part == PART_FDATA || has_part(snapshot, part))
			TRY(input_open_decompressed(&snapshot->files[part], snapshot->paths[part],
						    part == PART_FDATA ? FDATA_MAX_BYTES :
									 META_MAX_BYTES));
	return NULL;
}

static bool was_replaced(const struct snapshot *snapshot)
{
	bool replaced = false;

	for (int part = PART_COUNT; part-- > 0;) {
		const struct stat *then = &snapshot->status[part];
		struct stat now = status_of(snapshot->paths[part]);

		/* A stream cannot be read again. */
		if (has_part(snapshot, part) && !S_ISREG(then->st_mode))
			return false;
		/*
		 * A new file can reuse the inode number of a removed one, so compare the times too.
		 */
		replaced |= !same_inode(then, &now) || then->st_ctim.tv_sec != now.st_ctim.tv_sec ||
			    then->st_ctim.tv_nsec != now.st_ctim.tv_nsec;
	}
	return replaced;
}

static struct error *snapshot_take(struct snapshot *snapshot, const char *path)
{
	AUTO_FREE char *meta_path = profile_meta_path(path);

	snapshot->paths[PART_FDATA] = xstrdup(path);
	snapshot->paths[PART_META] = profile_find_meta(path);
	snapshot->paths[PART_SPARE] = spare_path(meta_path);
	for (;;) {
		struct error *error = open_parts(snapshot);

		if (!was_replaced(snapshot))
			return error;
		error_free(error);
	}
}

static struct error *take_meta(struct profile *profile, const struct snapshot *snapshot, int part)
{
	const struct input *file = &snapshot->files[part];
	const char *path = snapshot->paths[part];
	uint64_t stated = 0, digest = fdata_digest(&profile->fdata);
	struct error *error =
		meta_parse(&profile->meta, &stated, file->data, file->size, path, profile->seen);

	if (!error && stated != digest)
		error = error_remedy(
			error_failed("%s: does not match its meta file %s: the profile was cut "
				     "short or edited, or one of the two was replaced",
				     snapshot->paths[PART_FDATA], path),
			"restore both files, or convert the recording again. If you changed the "
			"profile on purpose, set \"profile_digest\" in the meta file to "
			"\"%016" PRIx64 "\", or delete that file to use the profile unchecked",
			digest);
	if (error)
		meta_deinit(&profile->meta);
	profile->meta_state = error ? META_ABSENT : META_PRESENT;
	return error;
}

static struct error *read_pair(struct profile *profile, const char *path, bool *used_spare)
{
	CLEANUP(snapshot_deinit) struct snapshot snapshot = { 0 };
	const struct input *text = &snapshot.files[PART_FDATA];

	TRY(snapshot_take(&snapshot, path));
	TRY(fdata_parse(&profile->fdata, text->data, text->size, path));
	profile->meta_state = META_ABSENT;

	struct error *error =
		has_part(&snapshot, PART_META) ? take_meta(profile, &snapshot, PART_META) : NULL;

	if (profile->meta_state == META_PRESENT || !has_part(&snapshot, PART_SPARE))
		return error;
	error_free(take_meta(profile, &snapshot, PART_SPARE));
	*used_spare = profile->meta_state == META_PRESENT;
	if (!*used_spare)
		return error;
	error_free(error);
	return NULL;
}

struct error *profile_read(struct profile *profile, const char *path)
{
	bool used_spare;

	TRY(read_pair(profile, path, &used_spare));
	if (meta_has_only_weights(&profile->meta))
		profile->meta_state = META_ABSENT;
	return NULL;
}

/*
 * A writer that was killed may have left the valid meta file as the spare. This moves it back, or
 * removes a spare that is stale.
 */
static struct error *recover(const char *path, const char *meta_path, const char *spare)
{
	CLEANUP(profile_deinit) struct profile present = { 0 };
	bool used_spare = false;

	if (access(spare, F_OK) < 0)
		return NULL;
	TRY(protect_check_unread(meta_path));
	error_free(read_pair(&present, path, &used_spare));
	protect_forget_reads();
	if ((used_spare ? rename(spare, meta_path) : unlink(spare)) < 0)
		return error_errno("%s: cannot remove", spare);
	return NULL;
}

static struct error *commit_without_meta(struct output *fdata, const char *meta_path,
					 const char *spare)
{
	TRY(protect_check_unread(meta_path));
	if (rename(meta_path, spare) < 0 && errno != ENOENT)
		return error_errno("%s: cannot remove", meta_path);

	struct error *error = output_commit(fdata);

	if (error)
		rename(spare, meta_path);
	else
		unlink(spare);
	return error;
}

struct error *profile_write(const struct profile *profile, const char *path)
{
	AUTO_FREE char *meta_name = profile_meta_path(path);
	AUTO_FREE char *meta_path = path_resolve(meta_name);
	AUTO_FREE char *spare = spare_path(meta_path);
	/* Declared first, so that it is held until a failed writer has removed its spare. */
	CLEANUP(output_unlock) struct output_lock lock = { 0 };
	CLEANUP(output_close) struct output fdata = { 0 };
	CLEANUP(output_close) struct output meta = { 0 };
	struct stat status;

	TRY(output_open(&fdata, path, DEFFILEMODE));
	fdata_print(&profile->fdata, fdata.stream);
	TRY(output_flush(&fdata));
	if (fdata.direct)
		return NULL;
	if (fstat(fileno(fdata.stream), &status) < 0)
		return error_errno("%s: cannot write", path);
	TRY(output_lock(&lock, fdata.path));
	TRY(recover(path, meta_path, spare));
	if (profile->meta_state != META_PRESENT && !meta_has_only_weights(&profile->meta))
		return output_is_direct(meta_path) ? output_commit(&fdata) :
						     commit_without_meta(&fdata, meta_path, spare);
	/* A new meta file gets the permissions of its profile. */
	TRY(output_open(&meta, meta_path, status.st_mode & DEFFILEMODE));
	meta_print(&profile->meta, fdata_digest(&profile->fdata), meta.stream);
	TRY(meta.direct ? output_flush(&meta) : output_stage(&meta, spare));
	TRY(output_commit(&fdata));
	return output_commit(&meta);
}

void profile_deinit(struct profile *profile)
{
	fdata_deinit(&profile->fdata);
	meta_deinit(&profile->meta);
	vec_for_each(dropped, &profile->dropped)
		free(dropped->name);
	vec_free(&profile->dropped);
	profile->meta_state = META_ABSENT;
}
