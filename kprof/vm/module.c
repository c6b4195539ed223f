// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/module.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/protocol.h"
#include "lib/base/lines.h"
#include "lib/base/process.h"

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

static char *installation_in(const char *folder, const char *release)
{
	static const char *const places[] = { "lib/modules", "usr/lib/modules" };

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *modules = xasprintf("%s/%s/%s", folder, places[i], release);

		if (access(modules, F_OK) == 0)
			return xstrdup(modules);
	}
	return NULL;
}

static char *harmless_module_in(const char *folder, const char *release)
{
	AUTO_FREE char *modules = installation_in(folder, release);
	char *found = search_list(folder, "modules.order", release);

	return found || !modules ? found : search_list(modules, "modules.dep", NULL);
}

static char *search_upwards(const struct bzimage *kernel,
			    char *(*search)(const char *folder, const char *release))
{
	AUTO_FREE char *path = realpath(kernel->path, NULL);
	char *folder = path, *found = NULL;

	for (int level = 0; folder && !found && level < LEVELS_UP; level++) {
		folder = dirname(folder);
		found = search(folder, kernel->release);
	}
	return found;
}

char *module_for_boot_test(const struct bzimage *kernel, const char *modules)
{
	return modules ? search_list(modules, "modules.dep", NULL) :
			 search_upwards(kernel, harmless_module_in);
}

char *module_folder_find(const struct bzimage *kernel)
{
	return search_upwards(kernel, installation_in);
}

/* Copies @modules/@name to @inside/@name, with the directories on the way. */
static struct error *copy_with_parents(struct initramfs *root, const char *modules,
				       const char *inside, const char *name)
{
	AUTO_FREE char *from = xasprintf("%s/%s", modules, name);
	AUTO_FREE char *to = xasprintf("%s/%s", inside, name);

	for (const char *slash = to; (slash = strchr(slash + 1, '/'));) {
		AUTO_FREE char *directory = xstrndup(to, slash - to);

		initramfs_add(root, directory, S_IFDIR | 0755, NULL, 0);
	}
	return initramfs_copy(root, from, to, S_IFREG | 0644);
}

static struct error *copy_modules(struct initramfs *root, const char *modules, const char *inside)
{
	static const char *const indexes[] = {
		"modules.dep.bin",     "modules.alias.bin",	    "modules.symbols.bin",
		"modules.builtin.bin", "modules.builtin.alias.bin", "modules.builtin.modinfo",
		"modules.softdep",
	};
	CLEANUP(input_close) struct input list = { 0 };
	AUTO_FREE char *path = xasprintf("%s/modules.dep", modules);

	TRY(error_remedy(
		input_open(&list, path, INT32_MAX),
		"--modules takes ROOT/lib/modules/RELEASE, after `depmod -b ROOT RELEASE`"));
	for (size_t i = 0; i < ARRAY_SIZE(indexes); i++) {
		struct error *error = copy_with_parents(root, modules, inside, indexes[i]);

		/* modprobe needs only the first. The others are copied if they exist. */
		if (error && i == 0)
			return error;
		error_free(error);
	}
	for (struct lines lines = lines_over(list.data, list.size, path); lines_next(&lines);) {
		AUTO_FREE char *name = xstrndup(lines.at, lines.end - lines.at);

		name[strcspn(name, ":")] = '\0';
		TRY(copy_with_parents(root, modules, inside, name));
	}
	return NULL;
}

struct error *copy_module_directory(struct program_copier *copier, const char *modules,
				    const struct bzimage *kernel)
{
	AUTO_FREE char *inside = xasprintf(GUEST_DIRECTORY "/lib/modules/%s", kernel->release);
	/* A user's PATH often lacks /sbin. */
	AUTO_FREE char *modprobe = program_find("/sbin/modprobe") ?: program_find("modprobe");
	AUTO_FREE char *program = modprobe ? realpath(modprobe, NULL) : NULL;

	TRY(copy_modules(copier->root, modules, inside));
	if (!program)
		return error_remedy(error_failed("modprobe: no such program"), "install kmod");
	TRY(copy_named(copier, program));
	initramfs_add(copier->root, GUEST_MODPROBE_PATH, S_IFREG | 0644, program,
		      strlen(program) + 1);
	initramfs_add(copier->root, GUEST_MODPROBE, S_IFLNK | 0777, GUEST_INIT, strlen(GUEST_INIT));
	return NULL;
}
