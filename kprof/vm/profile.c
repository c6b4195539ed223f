// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/vm/profile.h"

#include "kprof/profile/target.h"
#include "kprof/vm/module.h"
#include "kprof/vm/samples.h"
#include "lib/base/output.h"
#include "lib/base/scratch.h"
#include "lib/base/walk.h"

#define DEBUG_DIRECTORY "/usr/lib/debug/"

static struct error *add_file(vmlinux_vec *files, const char *path, const struct bzimage *kernel)
{
	CLEANUP(object_close) struct object binary = { 0 };
	struct vmlinux_file file = { 0 };

	TRY(profile_open_target(&binary, path));

	AUTO_FREE char *release = image_kernel_release(&binary.image);

	if (!same_text(release, kernel->release))
		return error_remedy(error_failed("%s: is not Linux %s, as %s is", path,
						 kernel->release, kernel->path),
				    "give the vmlinux that this bzImage was made from");
	file.path = xstrdup(path);
	if (binary.image.build_id_size)
		vec_append(&file.build_id, binary.image.build_id, binary.image.build_id_size);
	vec_push(files, file);
	return NULL;
}

struct error *vm_find_vmlinux(vmlinux_vec *files, const char *given, const struct bzimage *kernel)
{
	/* The release goes between the two parts, unless the second is NULL. */
	static const char *const names[][2] = {
		{ "/vmlinux", NULL },
		{ "/linked.vmlinux", NULL },
		{ DEBUG_DIRECTORY "boot/vmlinux-", "" },
		{ DEBUG_DIRECTORY "lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	CLEANUP(texts_free) text_vec places = bzimage_places(kernel);

	if (given)
		return add_file(files, given, kernel);
	vec_for_each(place, &places) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			AUTO_FREE char *path =
				xasprintf("%s%s%s%s", *place, names[i][0],
					  names[i][1] ? kernel->release : "", names[i][1] ?: "");

			if (is_regular_file(path))
				error_free(add_file(files, path, kernel));
		}
	}
	if (files->len)
		return NULL;
	return error_remedy(
		error_failed("%s: --profile needs its vmlinux, and none was found", kernel->path),
		"give it with --vmlinux, or install the kernel's debug package");
}

const char *vm_choose_vmlinux(const vmlinux_vec *files, const struct mapped_code *running)
{
	vec_for_each(file, files)
		if (!running->id.size ||
		    recorded_id_matches(&running->id, file->build_id.at, file->build_id.len))
			return file->path;
	return NULL;
}

void vmlinux_files_free(vmlinux_vec *files)
{
	vec_for_each(file, files) {
		free(file->path);
		vec_free(&file->build_id);
	}
	vec_free(files);
}

/* convert reads where the kernel and its modules were from a recording that has no samples. */
static struct error *write_places(const struct vm_run *run, const char *path)
{
	CLEANUP(output_close) struct output output = { 0 };

	TRY(output_open(&output, path, 0600));
	vm_write_samples(run, output.stream, 0);
	return output_commit(&output);
}

struct error *vm_convert(struct conversion *conversion, struct convert_options options,
			 const struct vm_run *run, const struct guest_config *config)
{
	const struct input *branches = &run->output.streams[MACHINE_BRANCHES];
	const struct exact_counts exact = { (const struct histogram_slot *)branches->data,
					    branches->size / sizeof(struct histogram_slot) };
	CLEANUP(scratch_remove) struct scratch scratch = { 0 };

	TRY(scratch_create(&scratch));

	AUTO_FREE char *places = scratch_path(&scratch, "perf.data");
	AUTO_FREE char *modules = config->module_directory ? xstrdup(config->module_directory) :
							     modules_of(run->kernel);
	const char *debug = strstr(options.binary, DEBUG_DIRECTORY);
	AUTO_FREE char *root = xstrndup(options.binary, debug ? debug - options.binary : 0);

	TRY(write_places(run, places));
	options.exact = &exact;
	options.input_label = "the guest";
	options.root = root;
	vec_push(&options.inputs, places);
	vec_for_each(module, &config->modules)
		if (is_regular_file(*module))
			vec_push(&options.modules, *module);
	if (modules)
		vec_push(&options.modules, modules);

	struct error *error = convert(conversion, &options);

	vec_free(&options.inputs);
	vec_free(&options.modules);
	return error;
}
