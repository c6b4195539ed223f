// SPDX-License-Identifier: GPL-2.0-or-later
#include "kprof/object/kernel.h"

#include "kprof/object/module.h"
#include "kprof/object/placement.h"

static struct error *wrong_file(const struct image *image, const char *rule, const char *cause,
				const char *remedy)
{
	return error_remedy(error_rule(rule, error_failed("%s: %s", image->path, cause)), "%s",
			    remedy);
}

/* A module may have no code at all, but one whose code has no contents is a debug file. */
static struct error *require_module_code(const struct image *image)
{
	if (image_section(image, THIS_MODULE_SECTION)->data)
		return NULL;
	return wrong_file(image, "input.no-code", "the file holds only debug information",
			  "give the module itself, not a file from `objcopy --only-keep-debug`");
}

struct error *kernel_require(const struct image *image)
{
	const struct section *text = image_section(image, ".text");

	if (image->type == ET_REL && !image_section(image, THIS_MODULE_SECTION) &&
	    !image_is_kernel_object(image))
		return wrong_file(image, "input.module",
				  "this is an object file, not a vmlinux or a module",
				  "give the vmlinux, vmlinux.o, or a module's finished .ko file");
	if (image->machine != EM_X86_64 || !image->is_64bit)
		return wrong_file(
			image, "input.architecture",
			image->machine == EM_AARCH64 ?
				"this is an arm64 file, and BOLT rewrites only x86-64 kernels" :
				"this is not an x86-64 file, and BOLT rewrites no other kernels",
			"build the kernel without BOLT on this architecture");
	if (!image->symbols.len)
		return wrong_file(image, "input.stripped", "the symbols were stripped",
				  VMLINUX_REMEDY);
	if (image_is_kernel_object(image))
		return NULL;
	if (image->type == ET_REL)
		return require_module_code(image);
	if (!image_is_kernel(image))
		return wrong_file(image, "input.not-a-kernel",
				  "not a Linux kernel: it has no _stext or no linux_banner",
				  VMLINUX_REMEDY);
	if (!text || !section_is_code(text))
		return wrong_file(
			image, "input.no-code", "the file holds no code",
			"give the whole vmlinux, not one from `objcopy --only-keep-debug`");
	return NULL;
}

static void find_core_text(struct object *kernel)
{
	struct range *text = &kernel->core_text;

	if (!object_is_relocatable(kernel)) {
		kernel->text = image_section(&kernel->image, ".text");
		*text = (struct range){ kernel->text->addr,
					kernel->text->addr + kernel->text->size };
		return;
	}
	*text = (struct range){ MODULE_BASE, MODULE_BASE };
	vec_for_each(section, &kernel->image.sections)
		if (module_section_is_core_text(section))
			text->end = section->addr + section->size;
}

struct error *kernel_load(struct object *kernel)
{
	TRY(kernel_require(&kernel->image));
	if (object_is_relocatable(kernel))
		TRY(module_place(&kernel->image, PLACE_APART));
	object_init(kernel);
	find_core_text(kernel);
	TRY(relocs_read(&kernel->relocs, &kernel->image));
	object_load_symtab(kernel);
	object_load_sites(kernel, ALL_TABLES);
	kernel->orc_error = orc_read(&kernel->orc, &kernel->image);
	if (object_is_relocatable(kernel))
		orc_sort(&kernel->orc.entries);
	return NULL;
}

struct error *kernel_open(struct object *kernel, const char *path)
{
	TRY(object_open(kernel, path));
	return kernel_load(kernel);
}

struct error *kernel_require_sound(const struct object *kernel)
{
	size_t unsorted = orc_first_unsorted(&kernel->orc.entries);

	TRY(error_remedy(tables_require_sound(&kernel->tables, &kernel->image),
			 "`kprof check` lists the entries"));
	if (kernel->orc_error)
		return error_refused("%s", kernel->orc_error->message);
	if (unsorted)
		return error_remedy(error_refused("%s: ORC entry %zu is out of order",
						  kernel->image.path, unsorted),
				    "use the vmlinux as it is after scripts/sorttable has run");
	return NULL;
}

bool kernel_has_relocs(const struct object *kernel)
{
	return object_is_relocatable(kernel) || section_has_relocs(&kernel->image, kernel->text);
}

/* kernel/livepatch/core.c exports this, so that even LTO leaves the symbol. */
bool kernel_has_livepatch(const struct object *kernel)
{
	return image_symbol(&kernel->image, "klp_enable_patch");
}

bool kernel_is_rewritten(const struct object *kernel)
{
	return code_map_section(&kernel->image) || image_section(&kernel->image, ".note.bolt_info");
}
