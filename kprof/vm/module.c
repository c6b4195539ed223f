// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/module.h"

#include <libgen.h>
#include <sys/stat.h>

#include "kprof/object/module.h"
#include "kprof/vm/protocol.h"
#include "lib/base/lines.h"
#include "lib/base/process.h"
#include "lib/base/walk.h"

/* From arch/x86/boot/bzImage to the top of its build tree. */
#define LEVELS_UP 4

/*
 * Modules that need no hardware. Those with an init function come first, because loading them runs
 * more of the kernel.
 */
static const char *const harmless[] = { "nls_utf8", "nls_ascii",   "nls_cp437", "nls_iso8859-1",
					"minix",    "binfmt_misc", "loop",	"crc16",
					"crc7",	    "crc8" };

static char *harmless_module_among(const text_vec *files, const char *release)
{
	char *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(harmless); i++)
		found = module_find(
			files, (struct module_query){ harmless[i], release, .standalone = true });
	return found;
}

static char *harmless_module_in(const char *directory, const char *release)
{
	CLEANUP(texts_free) text_vec files = { 0 };

	module_list_built(&files, directory);
	module_list_installed(&files, directory, release);
	return harmless_module_among(&files, release);
}

/* Tries @search on the directory of the kernel's image, and then on those above it. */
static char *search_upwards(const struct bzimage *kernel,
			    char *(*search)(const char *directory, const char *release))
{
	AUTO_FREE char *path = realpath(kernel->path, NULL);
	char *directory = path, *found = NULL;

	for (int level = 0; directory && !found && level < LEVELS_UP; level++) {
		directory = dirname(directory);
		found = search(directory, kernel->release);
	}
	return found;
}

char *module_for_boot_test(const struct bzimage *kernel, const char *modules)
{
	CLEANUP(texts_free) text_vec files = { 0 };

	if (!modules)
		return search_upwards(kernel, harmless_module_in);
	/* The release is not checked: a wrong --modules should make the test fail. */
	walk_files(&files, modules);
	return harmless_module_among(&files, NULL);
}

char *module_directory_of(const struct bzimage *kernel)
{
	return search_upwards(kernel, module_directory);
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
	for (struct line_reader lines = lines_over(list.data, list.size, path);
	     lines_next(&lines);) {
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
