// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/job.h"

#include <sys/stat.h>
#include <unistd.h>

#include "kprof/vm/embedded.h"
#include "kprof/vm/module.h"
#include "kprof/vm/programs.h"
#include "kprof/vm/protocol.h"

static void list_add(byte_vec *list, const char *text)
{
	vec_append(list, text, strlen(text) + 1);
}

static void add_list(struct initramfs *root, const char *path, const byte_vec *list)
{
	initramfs_add(root, path, S_IFREG | 0644, list->at, list->len);
}

static void add_folder(struct initramfs *root, const char *path)
{
	initramfs_add(root, path, S_IFDIR | 0755, NULL, 0);
}

static void add_system(struct initramfs *root)
{
	add_folder(root, "/proc");
	add_folder(root, "/sys");
	add_folder(root, "/dev");
	initramfs_add_device(root, "/dev/null", 1, 3);
	initramfs_add_device(root, "/dev/zero", 1, 5);
	initramfs_add_device(root, GUEST_LOG, 1, 11);
	initramfs_add_device(root, "/dev/console", 5, 1);
	initramfs_add_device(root, GUEST_REPORT_PORT, 4, 65);
	initramfs_add_device(root, GUEST_OUTPUT_PORT, 4, 66);
	add_folder(root, GUEST_FOLDER);
	initramfs_add(root, GUEST_INIT, S_IFREG | 0755, embedded_init.bytes, embedded_init.size);
	initramfs_add(root, GUEST_WORKLOAD, S_IFREG | 0755, embedded_workload.bytes,
		      embedded_workload.size);
}

/* Only what finds programs and libraries goes along. */
static void add_environment(struct initramfs *root)
{
	AUTO_VEC byte_vec list = { 0 };

	list_add(&list, "HOME=/tmp");
	for (char **setting = environ; *setting; setting++)
		if (starts_with(*setting, "PATH=") || starts_with(*setting, "LD_LIBRARY_PATH="))
			list_add(&list, *setting);
	add_list(root, GUEST_ENVIRONMENT, &list);
}

static struct error *add_user_command(struct program_copier *copier, const struct guest_job *job,
				      byte_vec *list)
{
	static const char own_environment[] =
		"HOME=/tmp\0PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
	AUTO_FREE char *program = NULL;

	if (job->initrd || job->on_disk) {
		initramfs_add(copier->root, GUEST_ENVIRONMENT, S_IFREG | 0644, own_environment,
			      sizeof(own_environment));
		list_add(list, "/");
		list_add(list, *job->command);
	} else {
		TRY(initramfs_mirror(copier->root, copier->folder));
		TRY(copy_command(copier, job->command, &program));
		add_environment(copier->root);
		list_add(list, copier->folder);
		list_add(list, program);
	}
	vec_for_each(name, &job->files)
		TRY(copy_named(copier, *name));
	for (char *const *argument = job->command; *argument; argument++)
		list_add(list, *argument);
	return NULL;
}

static struct error *add_command(struct program_copier *copier, const struct guest_job *job)
{
	AUTO_VEC byte_vec list = { 0 };

	if (job->command) {
		TRY(add_user_command(copier, job, &list));
	} else {
		list_add(&list, "/");
		list_add(&list, GUEST_WORKLOAD);
		list_add(&list, "the built-in workload");
	}
	add_list(copier->root, GUEST_COMMAND, &list);
	return NULL;
}

/* Each gets a folder of its own, so that it keeps its name. */
static struct error *add_module(struct initramfs *root, const char *path, byte_vec *list)
{
	CLEANUP(input_close) struct input module = { 0 };
	AUTO_FREE char *folder = xasprintf(GUEST_MODULES ".%zu", list->len);
	AUTO_FREE char *inside = xasprintf("%s/%s", folder, basename(path));

	TRY(input_open(&module, path, INT32_MAX));
	add_folder(root, folder);
	initramfs_add(root, inside, S_IFREG | 0644, module.data, module.size);
	list_add(list, inside);
	return NULL;
}

static bool is_module_name(const char *module)
{
	return !strchr(module, '/') && !strstr(module, ".ko") && access(module, F_OK) != 0;
}

static struct error *add_modules(struct initramfs *root, const struct guest_job *job,
				 const struct bzimage *kernel)
{
	AUTO_VEC byte_vec list = { 0 };
	AUTO_FREE char *found = job->boot_test && !job->modules.len ?
					module_for_boot_test(kernel, job->module_folder) :
					NULL;

	if (found)
		TRY(add_module(root, found, &list));
	vec_for_each(module, &job->modules) {
		if (is_module_name(*module))
			list_add(&list, *module);
		else
			TRY(add_module(root, *module, &list));
	}
	add_list(root, GUEST_MODULES, &list);
	return NULL;
}

/* A module's name needs the folder. A root image may, for the drivers of its disk. */
static struct error *offer_modules(struct program_copier *copier, const struct guest_job *job,
				   const struct bzimage *kernel)
{
	const char *name = NULL;

	if (job->module_folder)
		return module_folder_pack(copier, job->module_folder, kernel);
	vec_for_each(module, &job->modules)
		if (is_module_name(*module))
			name = *module;

	AUTO_FREE char *found = name || job->on_disk ? module_folder_find(kernel) : NULL;

	if (name && !found)
		return error_remedy(error_failed("%s: no such file, and no folder of modules for "
						 "Linux %s to look for that name in",
						 name, kernel->release),
				    "give the module's file, or its folder with --modules");
	return found ? module_folder_pack(copier, found, kernel) : NULL;
}

static void add_checks(struct initramfs *root, const struct guest_job *job)
{
	AUTO_VEC byte_vec skips = { 0 };

	vec_for_each(step, &job->skips)
		list_add(&skips, *step);
	initramfs_add(root, GUEST_RUN_CHECKS, S_IFREG | 0644, NULL, 0);
	add_list(root, GUEST_SKIPS, &skips);
	add_list(root, GUEST_PROBES, &job->probes.list);
}

struct error *guest_job_pack(const struct guest_job *job, const struct bzimage *kernel,
			     struct initramfs *root)
{
	AUTO_FREE char *folder = getcwd(NULL, 0);
	CLEANUP(program_copier_deinit)
	struct program_copier copier = { .root = root, .folder = folder };

	if (!folder)
		return error_errno("cannot find the working folder");
	add_system(root);
	TRY(add_command(&copier, job));
	TRY(offer_modules(&copier, job, kernel));
	TRY(add_modules(root, job, kernel));
	if (job->boot_test)
		add_checks(root, job);
	if (job->on_disk)
		add_folder(root, GUEST_ROOT);
	/* Last, since the user's files may have come through a /tmp that is a link. */
	initramfs_add(root, "/tmp", S_IFDIR | 01777, NULL, 0);
	initramfs_finish(root);
	return job->initrd ? initramfs_append(root, job->initrd) : NULL;
}
