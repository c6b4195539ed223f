// SPDX-License-Identifier: GPL-2.0-or-later
/* Loading modules: files directly, and names through modprobe. */
#include <errno.h>
#include <fcntl.h>
#include <linux/module.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"
#include "lib/base/vec.h"

/*
 * What init does when it is run as GUEST_MODPROBE. On a real machine a module is loaded once and
 * then works for months, so the loading is kept out of the profile.
 */
int modprobe_main(char **argv)
{
	SIGNAL_PLUGIN(MARKER_PAUSE);

	char **path = read_list(GUEST_MODPROBE_PATH);
	AUTO_VEC VEC(char *) arguments = { 0 };

	vec_push(&arguments, "modprobe");
	vec_push(&arguments, "--dirname=" GUEST_DIRECTORY);
	while (*++argv)
		vec_push(&arguments, *argv);
	vec_push(&arguments, NULL);

	struct guest_program program = { *path, arguments.at, environ, STDERR_FILENO,
					 .directory = "/" };
	struct error *error = run_program(&program);
	int status = error != NULL;

	error_free(error);
	/* The run may be stopped at any time, and the profile needs the module's address. */
	if (!status) {
		dup2(open_port(GUEST_REPORT_PORT), STDOUT_FILENO);
		report_modules();
	}
	SIGNAL_PLUGIN(MARKER_RESUME);
	return status;
}

struct error *modprobe(const char *name)
{
	char *const argv[] = { "modprobe", "--", (char *)name, NULL };
	struct guest_program program = { GUEST_MODPROBE, argv, environ, STDERR_FILENO,
					 .directory = "/" };

	return error_prefix(run_program(&program), "cannot load %s", name);
}

/* call_modprobe() in kernel/module/kmod.c runs the program that this setting names. */
void enable_modprobe(void)
{
	if (access(GUEST_MODPROBE, X_OK) == 0)
		error_free(write_setting("/proc/sys/kernel/modprobe", GUEST_MODPROBE));
}

/*
 * Loads the modules that match the CPU's features, such as crc32c-intel, as udev does. The alias is
 * from print_cpu_modalias() in drivers/base/cpu.c. Errors are ignored, as udev ignores them: some
 * of these modules find that the rest of their hardware is missing.
 */
static void load_cpu_modules(void)
{
	AUTO_FREE char *alias = read_file("/sys/devices/system/cpu/modalias", NULL);

	if (!alias || access(GUEST_MODPROBE, X_OK) != 0)
		return;
	alias[strcspn(alias, "\n")] = '\0';
	error_free(modprobe(alias));
}

static struct error *load_file(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int flags = ends_with(path, ".ko") ? 0 : MODULE_INIT_COMPRESSED_FILE;
	struct error *error = NULL;

	if (fd < 0 || syscall(SYS_finit_module, fd, "", flags) < 0) {
		if (errno == ENOSYS)
			error = error_refused("the kernel lacks CONFIG_MODULES");
		else if (errno == EOPNOTSUPP && flags)
			error = error_refused("the kernel lacks CONFIG_MODULE_DECOMPRESS, for %s",
					      basename(path));
		else
			error = error_errno("cannot load %s", basename(path));
	}
	if (fd >= 0)
		close(fd);
	return error;
}

/* A driver may be loaded already. If it fails otherwise, its device is reported as lacking. */
void load_drivers(void)
{
	for (char **driver = read_list(GUEST_DRIVERS); *driver; driver++)
		error_free(load_file(*driver));
}

void load_modules(void)
{
	char **modules = read_list(GUEST_MODULES);
	AUTO_FREE char *loaded = xstrdup("loaded");
	struct error *error = NULL;

	load_cpu_modules();
	if (!*modules && access("/proc/modules", F_OK) == 0)
		error = error_refused("no module was given with --module, and none was found");
	else if (!*modules)
		error = error_refused("the kernel lacks CONFIG_MODULES");
	for (char **module = modules; *module && !error; module++) {
		AUTO_FREE char *before = loaded;

		loaded = xasprintf("%s %s", before, basename(*module));
		error = **module == '/' ? load_file(*module) : modprobe(*module);
	}
	report_step_result(STEP_MODULE, error, loaded);
}
