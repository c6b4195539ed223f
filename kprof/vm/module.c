// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/module.h"

#include <libgen.h>
#include <unistd.h>

#include "lib/base/lines.h"

/* From arch/x86/boot/bzImage to the top of its build tree. */
#define LEVELS_UP 4

/* Those with an init function come first. */
static const char *const harmless[] = { "nls_utf8", "nls_ascii",   "nls_cp437", "nls_iso8859-1",
					"minix",    "binfmt_misc", "loop",	"crc16",
					"crc7",	    "crc8" };

static bool has_info(const struct input *module, const char *info, size_t size)
{
	return module->size && memmem(module->data, module->size, info, size);
}

/* A line of a build tree's modules.order is the module's object file. */
static char *built_module(const char *folder, const char *stem, const char *release)
{
	CLEANUP(input_close) struct input module = { 0 };
	AUTO_FREE char *path = xasprintf("%s/%s.ko", folder, stem);
	AUTO_FREE char *version = xasprintf("vermagic=%s ", release);

	error_free(input_open(&module, path, SIZE_MAX));
	if (has_info(&module, version, strlen(version)) &&
	    has_info(&module, "depends=", sizeof("depends=")))
		return xstrdup(path);
	return NULL;
}

/* A line of modules.dep is the module's file, a colon, and the modules that it needs. */
static char *installed_module(const char *folder, const char *line)
{
	if (!ends_with(line, ":"))
		return NULL;

	AUTO_FREE char *path = xasprintf("%s/%.*s", folder, (int)strlen(line) - 1, line);

	return access(path, R_OK) == 0 ? xstrdup(path) : NULL;
}

/* @release is NULL for an installation, whose folder is named after it. */
static char *search_list(const char *folder, const char *list_name, const char *release)
{
	CLEANUP(input_close) struct input list = { 0 };
	AUTO_FREE char *list_path = xasprintf("%s/%s", folder, list_name);
	char *found = NULL;

	error_free(input_open(&list, list_path, SIZE_MAX));
	for (size_t i = 0; list.size && !found && i < ARRAY_SIZE(harmless); i++) {
		AUTO_FREE char *wanted = xasprintf("/%s.", harmless[i]);
		struct lines lines = lines_over(list.data, list.size, list_path);

		while (!found && lines_next(&lines)) {
			AUTO_FREE char *line = xstrndup(lines.at, lines.end - lines.at);
			char *name = strstr(line, wanted);

			if (name && release)
				name[strlen(wanted) - 1] = '\0';
			if (name)
				found = release ? built_module(folder, line, release) :
						  installed_module(folder, line);
		}
	}
	return found;
}

static char *search_folder(const char *folder, const char *release)
{
	static const char *const installations[] = { "lib/modules", "usr/lib/modules" };
	char *found = search_list(folder, "modules.order", release);

	for (size_t i = 0; !found && i < ARRAY_SIZE(installations); i++) {
		AUTO_FREE char *modules = xasprintf("%s/%s/%s", folder, installations[i], release);

		found = search_list(modules, "modules.dep", NULL);
	}
	return found;
}

char *module_for_boot_test(const struct bzimage *kernel)
{
	AUTO_FREE char *path = realpath(kernel->path, NULL);
	char *folder = path, *found = NULL;

	for (int level = 0; folder && !found && level < LEVELS_UP; level++) {
		folder = dirname(folder);
		found = search_folder(folder, kernel->release);
	}
	return found;
}
