// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/check/bolt.h"

#include "lib/base/process.h"

/* Debian names each release llvm-bolt-N. */
#define NEWEST_TO_TRY 40

/* Takes over @path. */
static struct error *identify(struct bolt *bolt, char *path)
{
	static const char lead[] = "LLVM version ";
	const char *argv[] = { path, "--version", NULL };
	AUTO_FREE char *output = NULL;
	int status;

	bolt_deinit(bolt);
	bolt->path = path;
	TRY(process_run(argv, &output, &status));

	const char *version = strstr(output, lead);

	if (status || !version)
		return error_remedy(
			error_failed("%s: `--version` does not answer as llvm-bolt's does", path),
			BOLT_INSTALL_REMEDY);
	version += strlen(lead);
	bolt->version = xstrndup(version, strcspn(version, " \r\n"));
	bolt->major = strtoul(version, NULL, 10);
	return NULL;
}

struct error *bolt_find(struct bolt *bolt, const char *chosen)
{
	char *path = program_find(chosen ? chosen : "llvm-bolt");

	if (path)
		TRY(identify(bolt, path));
	for (int major = NEWEST_TO_TRY; !chosen && major > 0 && bolt->major < BOLT_OLDEST;
	     major--) {
		AUTO_FREE char *name = xasprintf("llvm-bolt-%d", major);

		path = program_find(name);
		if (path)
			return identify(bolt, path);
	}
	if (bolt->path)
		return NULL;
	return error_remedy(error_failed("%s: no such program", chosen ? chosen : "llvm-bolt"),
			    BOLT_INSTALL_REMEDY);
}

struct error *bolt_require_recent(const struct bolt *bolt)
{
	if (bolt->major >= BOLT_OLDEST)
		return NULL;
	return error_remedy(
		error_failed("%s: BOLT %s is too old for kernels", bolt->path, bolt->version),
		BOLT_INSTALL_REMEDY);
}

void bolt_deinit(struct bolt *bolt)
{
	free(bolt->path);
	free(bolt->version);
	bolt->path = bolt->version = NULL;
	bolt->major = 0;
}
