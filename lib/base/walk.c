// SPDX-License-Identifier: GPL-2.0-or-later
#include "lib/base/walk.h"

#include <fts.h>
#include <sys/stat.h>

static int compare_names(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

void walk_files(text_vec *files, const char *path)
{
	char *const starts[] = { (char *)path, NULL };
	FTS *tree = fts_open(starts, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, compare_names);

	if (!tree)
		return;
	for (FTSENT *node; (node = fts_read(tree));)
		if (node->fts_info == FTS_F || node->fts_info == FTS_SL)
			vec_push(files, xstrdup(node->fts_path));
	fts_close(tree);
}

bool is_regular_file(const char *path)
{
	struct stat status;

	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}
