// SPDX-License-Identifier: GPL-2.0-or-later
/* The inputs that kprof will not rewrite at all. */
#include "kprof/object/module.h"
#include "kprof/optimize/optimize.h"

/* These sections hold offsets into functions, which kprof cannot update. */
static struct error *require_no_offset_maps(const struct image *image)
{
	static const struct {
		const char *prefix, *remedy;
	} maps[] = {
		{ ".llvm_bb_addr_map",
		  "this kernel was built to be profiled for Propeller; set CLANG_PROPELLER_PROFILE_PREFIX, or switch off CONFIG_PROPELLER_CLANG" },
		{ ".BTF.", "switch off CONFIG_DEBUG_INFO_BTF_INLINE" },
		{ ".sframe", "assemble the kernel without --gsframe" },
	};

	vec_for_each(section, &image->sections)
		for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
			if (section->size && starts_with(section->name, maps[i].prefix))
				return error_remedy(
					error_refused(
						"%s: %s holds offsets into the code, which would go stale",
						image->path, section->name),
					"%s", maps[i].remedy);
	return NULL;
}

static struct error *require_rewritable(const struct object *kernel)
{
	const char *path = kernel->image.path;

	if (kernel_is_rewritten(kernel))
		return error_remedy(error_refused("%s: already optimised", path),
				    "link it again, and optimise that");
	if (!kernel_has_relocs(kernel))
		return error_remedy(
			error_refused("%s: no relocations; without them code cannot be moved "
				      "safely, and KASLR would be off",
				      path),
			RELOCATIONS_REMEDY);
	TRY(require_no_offset_maps(&kernel->image));
	return kernel_require_sound(kernel);
}

static struct error *require_splittable(const struct object *kernel)
{
	const char *path = kernel->image.path;

	if (!object_is_relocatable(kernel))
		return error_remedy(
			error_refused("%s: a linked kernel has no space for cold parts", path),
			"optimise vmlinux.o, as `make kernel-bolt` does, or leave out --split");
	if (kernel_has_livepatch(kernel))
		return error_remedy(
			error_refused("%s: livepatch would not see a task asleep in a cold part",
				      path),
			"leave out --split, or switch off CONFIG_LIVEPATCH");
	return NULL;
}

static struct error *require_rewritable_module(const struct image *image,
					       const struct optimize_options *options)
{
	const struct section *eh_frame = image_section(image, ".eh_frame");
	const char *output = options->output;

	if (ends_with(output, ".gz") || ends_with(output, ".xz") || ends_with(output, ".zst"))
		return error_remedy(
			error_failed("%s: kprof writes modules uncompressed", output),
			"write NAME.ko, sign it if the kernel needs that, and then compress it");
	if (module_is_livepatch(image))
		return error_remedy(
			error_refused(
				"%s: is a live patch, whose relocations the kernel applies late",
				image->path),
			"leave it as it is");
	if (eh_frame && eh_frame->size)
		return error_remedy(
			error_refused("%s: has an .eh_frame section, which would go stale",
				      image->path),
			"build it with -fno-asynchronous-unwind-tables, as the kernel's own rules do");
	if (module_is_signed(image) && !options->drop_signature)
		return error_remedy(
			error_refused(
				"%s: is signed, and the signature would not match the new code",
				image->path),
			"optimise it before it is signed, or give --drop-signature and sign the output with the kernel's scripts/sign-file");
	return NULL;
}

struct error *optimize_require_rewritable(const struct optimization *opt)
{
	TRY(require_rewritable(&opt->input));
	if (object_is_module(&opt->input))
		return require_rewritable_module(&opt->input.image, &opt->options);
	return opt->options.split == SPLIT_ALWAYS ? require_splittable(&opt->input) : NULL;
}
