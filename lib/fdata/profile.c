// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/fdata/profile.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/file.h"

/* Follows links, so that a link to a profile finds the meta file as well. */
char *profile_meta_path(const char *path)
{
	AUTO_FREE char *resolved = realpath(path, NULL);

	return xasprintf("%s.meta", resolved ? resolved : path);
}

struct error *profile_read(struct profile *profile, const char *path)
{
	AUTO_FREE char *meta_path = profile_meta_path(path);
	CLEANUP(input_close) struct input input = { 0 };
	uint64_t digest = 0;

	TRY(fdata_read(&profile->fdata, path));
	if (access(meta_path, F_OK) < 0)
		return NULL;
	TRY(input_open(&input, meta_path, META_MAX_BYTES));
	TRY(meta_parse(&profile->meta, &digest, input.data, input.size, meta_path));
	profile->meta_state =
		digest == fdata_digest(&profile->fdata) ? META_PRESENT : META_LEFT_OVER;
	if (profile->meta_state == META_LEFT_OVER)
		meta_deinit(&profile->meta);
	if (meta_has_only_weights(&profile->meta))
		profile->meta_state = META_ABSENT;
	return NULL;
}

struct error *profile_write(const struct profile *profile, const char *path)
{
	AUTO_FREE char *meta_path = profile_meta_path(path);
	CLEANUP(output_close) struct output fdata = { 0 };
	CLEANUP(output_close) struct output meta = { 0 };

	TRY(output_open(&fdata, path, 0666));
	fdata_print(&profile->fdata, fdata.stream);
	TRY(output_flush(&fdata));
	if (fdata.direct)
		return NULL;
	if (profile->meta_state == META_PRESENT || meta_has_only_weights(&profile->meta)) {
		TRY(output_open(&meta, meta_path, 0666));
		meta_print(&profile->meta, fdata_digest(&profile->fdata), meta.stream);
		TRY(output_commit(&meta));
	} else if (unlink(meta_path) < 0 && errno != ENOENT) {
		return error_errno("%s: cannot remove", meta_path);
	}
	return output_commit(&fdata);
}

void profile_deinit(struct profile *profile)
{
	fdata_deinit(&profile->fdata);
	meta_deinit(&profile->meta);
	vec_for_each(loss, &profile->losses)
		free(loss->name);
	vec_free(&profile->losses);
	profile->meta_state = META_ABSENT;
}
