// SPDX-License-Identifier: GPL-2.0-or-later
/* Loading modules: files directly, and names through modprobe. */
#include <errno.h>
#include <fcntl.h>
#include <linux/module.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kprof/vm/guest/guest.h"
#include "lib/base/vec.h"

int exec_modprobe(char **argv)
{
	char **program = read_list(GUEST_MODPROBE_PATH);
	AUTO_VEC VEC(char *) arguments = { 0 };

	vec_push(&arguments, "modprobe");
	vec_push(&arguments, "--dirname=" GUEST_DIRECTORY);
	while (*++argv)
		vec_push(&arguments, *argv);
	vec_push(&arguments, NULL);
	if (*program)
		execv(*program, arguments.at);
	return 127;
}

struct error *modprobe(const char *name)
{
	char *const argv[] = { "modprobe", "--", (char *)name, NULL };
	struct guest_program program = { GUEST_MODPROBE, argv, environ, STDERR_FILENO, NULL, "/" };

	return error_prefix(run_program(&program), "cannot load %s", name);
}

/* call_modprobe() in kernel/module/kmod.c runs the program that this setting names. */
void enable_modprobe(void)
{
	if (access(GUEST_MODPROBE, X_OK) == 0)
		error_free(write_setting("/proc/sys/kernel/modprobe", GUEST_MODPROBE));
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

void load_modules(void)
{
	char **modules = read_list(GUEST_MODULES);
	AUTO_FREE char *loaded = xstrdup("loaded");
	struct error *error = NULL;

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
