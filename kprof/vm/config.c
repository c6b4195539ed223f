// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/config.h"

#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/embedded.h"
#include "kprof/vm/module.h"
#include "kprof/vm/programs.h"
#include "kprof/vm/protocol.h"

#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static void list_add(byte_vec *list, const char *text)
{
	vec_append(list, text, strlen(text) + 1);
}

static void add_list(struct initramfs *root, const char *path, const byte_vec *list)
{
	initramfs_add(root, path, S_IFREG | 0644, list->at, list->len);
}

static void add_number(struct initramfs *root, const char *path, uint64_t number)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, number);

	initramfs_add(root, path, S_IFREG | 0644, text, strlen(text) + 1);
}

static void add_directory(struct initramfs *root, const char *path)
{
	initramfs_add(root, path, S_IFDIR | 0755, NULL, 0);
}

static void add_system(struct initramfs *root)
{
	add_directory(root, "/proc");
	add_directory(root, "/sys");
	add_directory(root, "/dev");
	initramfs_add_device(root, "/dev/null", 1, 3);
	initramfs_add_device(root, "/dev/zero", 1, 5);
	initramfs_add_device(root, GUEST_LOG, 1, 11);
	initramfs_add_device(root, "/dev/console", 5, 1);
	initramfs_add_device(root, GUEST_REPORT_PORT, 4, 65);
	initramfs_add_device(root, GUEST_OUTPUT_PORT, 4, 66);
	add_directory(root, GUEST_DIRECTORY);
	initramfs_add(root, GUEST_INIT, S_IFREG | 0755, embedded_init.bytes, embedded_init.size);
	initramfs_add(root, GUEST_WORKLOAD, S_IFREG | 0755, embedded_workload.bytes,
		      embedded_workload.size);
}

/* These come last, so that files of the same name which the user adds take their place. */
static void add_defaults(struct initramfs *root)
{
	static const char *const files[][2] = {
		{ "/etc/passwd", "root:x:0:0::/tmp:/bin/sh\nwww-data:x:33:33::/:/bin/sh\n"
				 "nobody:x:65534:65534::/:/bin/sh\n" },
		{ "/etc/group", "root:x:0:\nwww-data:x:33:\nnogroup:x:65534:\nnobody:x:65534:\n" },
		{ "/etc/hosts", "127.0.0.1 localhost\n" GUEST_SERVER_ADDRESS " server\n" },
	};

	initramfs_add(root, "/tmp", S_IFDIR | 01777, NULL, 0);
	add_directory(root, "/run");
	add_directory(root, "/etc");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		initramfs_add(root, files[i][0], S_IFREG | 0644, files[i][1], strlen(files[i][1]));
}

static bool has_own_files(const struct guest_config *config)
{
	return config->initrd || config->on_disk;
}

/* Of the host's environment, the guest gets only the search paths for programs and libraries. */
static void add_environment(struct initramfs *root, const struct guest_config *config)
{
	const char *programs = has_own_files(config) ? NULL : getenv("PATH");
	AUTO_FREE char *path = xasprintf("PATH=%s:" GUEST_TOOLS, programs ?: USUAL_PATH);
	AUTO_VEC byte_vec list = { 0 };

	list_add(&list, "HOME=/tmp");
	list_add(&list, path);
	for (char **setting = environ; *setting && programs; setting++)
		if (starts_with(*setting, "LD_LIBRARY_PATH="))
			list_add(&list, *setting);
	add_list(root, GUEST_ENVIRONMENT, &list);
}

/* Writes the list @path. A @wrapper is a program that runs its arguments. */
static struct error *add_command(struct program_copier *copier, const struct guest_config *config,
				 const char *path, const char *wrapper, char *const argv[])
{
	AUTO_VEC byte_vec list = { 0 };
	AUTO_FREE char *program = NULL;

	if (!has_own_files(config)) {
		TRY(initramfs_mirror(copier->root, copier->directory));
		TRY(copy_command(copier, argv, &program));
	}
	add_environment(copier->root, config);
	list_add(&list, program ? copier->directory : "/");
	list_add(&list, wrapper ?: program ?: *argv);
	if (wrapper)
		list_add(&list, wrapper);
	for (char *const *argument = argv; *argument; argument++)
		list_add(&list, *argument);
	add_list(copier->root, path, &list);
	return NULL;
}

static struct error *add_commands(struct program_copier *copier, const struct guest_config *config)
{
	char *const setup[] = { "sh", "-c", (char *)config->setup, NULL };
	char *const client[] = { "sh", "-c", (char *)config->client, NULL };
	AUTO_VEC byte_vec list = { 0 };

	if (config->command) {
		TRY(add_command(copier, config, GUEST_COMMAND, NULL, config->command));
	} else if (!config->client) {
		list_add(&list, "/");
		list_add(&list, GUEST_WORKLOAD);
		list_add(&list, "the built-in workload");
		list_add(&list, config->brief ? TEST_ROUNDS : FULL_ROUNDS);
	}
	add_list(copier->root, GUEST_COMMAND, &list);
	if (config->setup)
		TRY(add_command(copier, config, GUEST_SETUP, NULL, setup));
	if (config->client)
		TRY(add_command(copier, config, GUEST_CLIENT, GUEST_AS_CLIENT, client));
	vec_for_each(name, &config->files)
		TRY(copy_named(copier, *name));
	add_number(copier->root, GUEST_DURATION, config->duration);
	if (config->paused)
		add_directory(copier->root, GUEST_PAUSED);
	return NULL;
}

/* Each module gets a directory of its own, so that two files of one name do not collide. */
static struct error *add_module(struct initramfs *root, const char *path, byte_vec *list)
{
	AUTO_FREE char *directory = xasprintf(GUEST_MODULES ".%zu", list->len);
	AUTO_FREE char *inside = xasprintf("%s/%s", directory, basename(path));

	add_directory(root, directory);
	list_add(list, inside);
	return initramfs_copy(root, path, inside, S_IFREG | 0644);
}

static bool is_module_name(const char *module)
{
	return !strchr(module, '/') && !strstr(module, ".ko") && access(module, F_OK) != 0;
}

static struct error *add_modules(struct initramfs *root, const struct guest_config *config,
				 const struct bzimage *kernel)
{
	AUTO_VEC byte_vec list = { 0 };
	AUTO_FREE char *found = config->boot_test && !config->modules.len ?
					module_for_boot_test(kernel, config->module_directory) :
					NULL;

	if (found)
		TRY(add_module(root, found, &list));
	vec_for_each(module, &config->modules) {
		if (is_module_name(*module))
			list_add(&list, *module);
		else
			TRY(add_module(root, *module, &list));
	}
	add_list(root, GUEST_MODULES, &list);
	return NULL;
}

/*
 * Without --modules, the directory is looked for in two cases: a module was given by name, or there
 * is a root image, whose disk and file system drivers may be modules.
 */
static struct error *add_module_directory(struct program_copier *copier,
					  const struct guest_config *config,
					  const struct bzimage *kernel)
{
	const char *name = NULL;

	if (config->module_directory)
		return copy_module_directory(copier, config->module_directory, kernel);
	vec_for_each(module, &config->modules)
		if (is_module_name(*module))
			name = *module;

	AUTO_FREE char *found = name || config->on_disk ? module_directory_of(kernel) : NULL;

	if (name && !found)
		return error_remedy(
			error_failed(
				"%s: no such file, and no module directory of Linux %s was found",
				name, kernel->release),
			"give the module's file, or its directory with --modules");
	return found ? copy_module_directory(copier, found, kernel) : NULL;
}

static void add_checks(struct initramfs *root, const struct guest_config *config)
{
	AUTO_VEC byte_vec skips = { 0 };

	vec_for_each(step, &config->skips)
		list_add(&skips, *step);
	initramfs_add(root, GUEST_RUN_CHECKS, S_IFREG | 0644, NULL, 0);
	add_list(root, GUEST_SKIPS, &skips);
	add_list(root, GUEST_PROBES, &config->probes.list);
}

struct error *guest_config_write(const struct guest_config *config, uint64_t cpus,
				 const struct bzimage *kernel, struct initramfs *root)
{
	AUTO_FREE char *directory = getcwd(NULL, 0);
	CLEANUP(program_copier_deinit)
	struct program_copier copier = { .root = root, .directory = directory };

	if (!directory)
		return error_errno("cannot find the working directory");
	add_system(root);
	add_number(root, GUEST_CPUS, cpus);
	TRY(add_commands(&copier, config));
	copy_drivers(root, config->module_directory, kernel);
	TRY(add_module_directory(&copier, config, kernel));
	TRY(add_modules(root, config, kernel));
	if (config->boot_test)
		add_checks(root, config);
	if (config->on_disk)
		add_directory(root, GUEST_ROOT);
	add_defaults(root);
	initramfs_finish(root);
	return config->initrd ? initramfs_append(root, config->initrd) : NULL;
}

void guest_config_deinit(struct guest_config *config)
{
	vec_free(&config->files);
	vec_free(&config->modules);
	vec_free(&config->skips);
	probe_plan_deinit(&config->probes);
}
