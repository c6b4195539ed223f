// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/module.h"

#include <sys/stat.h>

#include "kprof/object/module.h"
#include "kprof/vm/protocol.h"
#include "lib/base/lines.h"
#include "lib/base/process.h"
#include "lib/base/walk.h"

/*
 * Modules that need no hardware. Those with an init function come first, because loading them runs
 * more of the kernel.
 */
static const char *const harmless[] = { "nls_utf8",	 "nls_ascii", "nls_cp437",
					"nls_iso8859-1", "minix",     "binfmt_misc",
					"loop",		 "crc7",      "crc8" };

/* crc32c_generic is a soft dependency of ext4 before Linux 6.14. */
static const char *const drivers[] = { "virtio_pci", "virtio_net", "virtio_blk", "crc32c_generic",
				       "ext4" };

/* Whether the modules at @path are of @release. A build tree is not named after its release. */
static bool has_release(const char *path, const char *release)
{
	CLEANUP(texts_free) text_vec files = { 0 };

	error_free(module_list_given(&files, path));
	vec_for_each(file, &files) {
		if (!is_regular_file(*file))
			continue;

		AUTO_FREE char *found =
			module_find(&files, (struct module_query){ *file, .release = release });

		return found;
	}
	return false;
}

char *modules_of(const struct bzimage *kernel)
{
	CLEANUP(texts_free) text_vec places = bzimage_places(kernel);

	vec_for_each(place, &places) {
		AUTO_FREE char *order = xasprintf("%s/modules.order", *place);
		char *found = has_release(order, kernel->release) ?
				      xstrdup(order) :
				      module_directory(*place, kernel->release);

		if (found)
			return found;
	}
	return NULL;
}

char *module_directory_of(const struct bzimage *kernel)
{
	CLEANUP(texts_free) text_vec places = bzimage_places(kernel);
	char *found = NULL;

	for (size_t i = 0; !found && i < places.len; i++)
		found = module_directory(places.at[i], kernel->release);
	return found;
}

static text_vec list_modules(const struct bzimage *kernel, const char *modules)
{
	AUTO_FREE char *found = modules ? xstrdup(modules) : modules_of(kernel);
	text_vec files = { 0 };

	if (found)
		error_free(module_list_given(&files, found));
	return files;
}

char *module_for_boot_test(const struct bzimage *kernel, const char *modules)
{
	CLEANUP(texts_free) text_vec files = list_modules(kernel, modules);
	/* The release is not checked with --modules: a wrong one should make the test fail. */
	struct module_query query = { .release = modules ? NULL : kernel->release,
				      .standalone = true };
	char *found = NULL;

	for (size_t i = 0; !found && i < ARRAY_SIZE(harmless); i++) {
		query.name = harmless[i];
		found = module_find(&files, query);
	}
	return found;
}

struct driver_copier {
	struct initramfs *root;
	const char *release;
	text_vec files;
	struct strmap seen; /* borrows from @files */
	byte_vec list;
};

/* The copy is not compressed, since the kernel may not be able to decompress a module itself. */
static void copy_driver(struct driver_copier *copier, const char *name)
{
	char *path = module_find(&copier->files,
				 (struct module_query){ name, .release = copier->release });
	CLEANUP(image_close) struct image image = { 0 };

	if (!path)
		return;
	vec_push(&copier->files, path);
	if ((*strmap_put(&copier->seen, path))++)
		return;
	error_free(image_open(&image, path));

	AUTO_FREE char *needs = module_dependencies(&image);
	AUTO_FREE char *inside = xasprintf(GUEST_DRIVERS ".%s.ko", name);

	for (char *rest = needs, *needed; (needed = strsep(&rest, ",")) && *needed;)
		copy_driver(copier, needed);
	initramfs_add(copier->root, inside, S_IFREG | 0644, image.file.data, image.file.size);
	vec_append(&copier->list, inside, strlen(inside) + 1);
}

void copy_drivers(struct initramfs *root, const char *modules, const struct bzimage *kernel)
{
	struct driver_copier copier = { root, kernel->release,
					.files = list_modules(kernel, modules) };

	for (size_t i = 0; i < ARRAY_SIZE(drivers); i++)
		copy_driver(&copier, drivers[i]);
	initramfs_add(root, GUEST_DRIVERS, S_IFREG | 0644, copier.list.at, copier.list.len);
	strmap_deinit(&copier.seen);
	texts_free(&copier.files);
	vec_free(&copier.list);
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
